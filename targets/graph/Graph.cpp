// Contexts and printing.
#include "targets/graph/Graph.h"

#include "targets/graph/kernel/Convert.h"
#include "targets/graph/onnx/Dialect.h"

namespace onnxrule::graph {

std::unique_ptr<mlir::MLIRContext> createContext() {
  auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<onnx::ONNXDialect, mlir::func::FuncDialect>();
  return context;
}

std::string printModule(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().elideLargeResourceString(0).assumeVerified());
  return text;
}

std::string printProgram(mlir::MLIRContext &context, const stage::Program &program) {
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  module->push_back(kernel::writeProgram(context, program, "main").release());
  return printModule(*module);
}

} // namespace onnxrule::graph
