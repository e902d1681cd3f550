// Reads a .npy or .pb file as onnx-run does, and then every element. The first byte chooses the type of the port.
#include "runtime/run/Npy.h"
#include "runtime/run/TestData.h"

#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace onnxrule::runtime;
  static const std::vector<onnxrule_kind> nestings[] = {{ONNXRULE_TENSOR},
                                                        {ONNXRULE_SEQUENCE, ONNXRULE_TENSOR},
                                                        {ONNXRULE_OPTIONAL, ONNXRULE_SEQUENCE, ONNXRULE_TENSOR},
                                                        {ONNXRULE_MAP},
                                                        {ONNXRULE_SEQUENCE, ONNXRULE_MAP}};
  if (size == 0)
    return 0;
  const std::vector<onnxrule_kind> &nesting = nestings[data[0] / 32 % std::size(nestings)];
  onnxrule_port port{"x", nesting.size(), nesting.data(), static_cast<onnxrule_type>(1 + data[0] % 32 % 28)};
  std::string_view file(reinterpret_cast<const char *>(data) + 1, size - 1);
  try {
    ValueStore store;
    onnxrule_value value = file.starts_with('\x93') ? parseNpy(file, port.type, store) : parseProto(file, port, store);
    summarize(value);
    compare(value, value, {});
  } catch (const std::runtime_error &) { // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
