// Parses, checks and formats a rule file.
#include "dsl/Database.h"
#include "dsl/Format.h"

#include <cstdint>
#include <sstream>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace onnxrule::dsl;
  Database database({{"fuzzed.onnxrule", std::string(data, data + size)}});
  database.addWarnings();
  std::ostringstream messages;
  database.diagnostics.print(messages);
  Diagnostics again;
  format(database.files.front().source, again);
  return 0;
}
