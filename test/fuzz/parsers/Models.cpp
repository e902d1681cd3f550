// Imports an ONNX file.
#include "gen/stage/Program.h"
#include "targets/graph/Graph.h"
#include "targets/import/Import.h"

#include <fstream>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace onnxrule;
  static mlir::MLIRContext &context = *graph::createContext().release();
  std::ofstream("fuzzed.onnx", std::ios::binary).write(reinterpret_cast<const char *>(data), std::streamsize(size));
  try {
    importer::importModel(context, "fuzzed.onnx");
  } catch (const stage::CompileError &) { // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
