// onnx-opt: runs the compiler's passes one at a time on MLIR text.
#include "targets/graph/Lower.h"
#include "targets/graph/OpError.h"
#include "targets/graph/kernel/Convert.h"
#include "targets/graph/kernel/Dialect.h"
#include "targets/graph/onnx/Dialect.h"
#include "targets/kernels/Passes.h"

#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

namespace onnxrule::opt {

using mlir::func::FuncOp;

namespace {

/// Runs on a module, never on its functions in parallel, since staged expressions live in one pool. Turns CompileErrors
/// into diagnostics.
template <typename Derived> class ModulePass : public mlir::PassWrapper<Derived, mlir::OperationPass<mlir::ModuleOp>> {
public:
  ModulePass(llvm::StringRef argument, llvm::StringRef description) : argument(argument), description(description) {}

  llvm::StringRef getArgument() const override { return argument; }
  llvm::StringRef getName() const override { return argument; }
  llvm::StringRef getDescription() const override { return description; }

protected:
  void forEachFunction(llvm::function_ref<void(FuncOp)> action) {
    for (FuncOp function : llvm::make_early_inc_range(this->getOperation().template getOps<FuncOp>())) {
      try {
        if (!function.isExternal())
          action(function);
      } catch (const stage::CompileError &error) {
        const auto *located = dynamic_cast<const graph::OpError *>(&error);
        mlir::emitError(located ? located->location : function.getLoc(), error.what());
        this->signalPassFailure();
      }
    }
  }

private:
  llvm::StringRef argument, description;
};

void replace(FuncOp function, const stage::Program &program) {
  FuncOp lowered = graph::kernel::writeProgram(*function.getContext(), program, function.getName()).release();
  mlir::OpBuilder(function).insert(lowered);
  function.erase();
}

struct InferShapes : ModulePass<InferShapes> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InferShapes)
  InferShapes() : ModulePass("infer-shapes", "Verify each operation by its rule, and refine its result types") {}

  void runOnOperation() override {
    forEachFunction([](FuncOp function) { graph::inferShapes(function); });
  }
};

struct AttributePromotion : ModulePass<AttributePromotion> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AttributePromotion)
  AttributePromotion() : ModulePass("attribute-promotion", "Turn constant operands marked `promote` into attributes") {}

  void runOnOperation() override { graph::promoteAttributes(getOperation()); }
};

struct LowerToKernels : ModulePass<LowerToKernels> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToKernels)
  LowerToKernels() : ModulePass("lower-to-kernels", "Lower the onnx dialect to the kernel dialect") {}
  LowerToKernels(const LowerToKernels &other) : ModulePass(other) {}

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<graph::kernel::KernelDialect>();
  }

  void runOnOperation() override {
    forEachFunction([&](FuncOp function) {
      graph::LowerOptions options{.applyRewrites = rewrites};
      if (!cpuName.empty())
        options.cpu = cpu::describe(cpuName.getValue());
      replace(function, graph::lowerFunction(function, options));
    });
  }

  Option<bool> rewrites{*this, "rewrites", llvm::cl::desc("Apply the rules' rewrites"), llvm::cl::init(true)};
  Option<std::string> cpuName{*this, "cpu", llvm::cl::desc("The CPU that rewrites see (by default, none)")};
};

/// Reads each function of the kernel dialect, changes it as a program, and writes it back.
template <void (*change)(stage::Program &)> struct KernelPass : ModulePass<KernelPass<change>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KernelPass)
  using ModulePass<KernelPass>::ModulePass;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<graph::kernel::KernelDialect>();
  }

  void runOnOperation() override {
    this->forEachFunction([](FuncOp function) {
      stage::Program program = graph::kernel::readProgram(function);
      change(program);
      replace(function, program);
    });
  }
};

template <void (*change)(stage::Program &)> void registerKernelPass(const char *argument, const char *description) {
  mlir::registerPass([=] { return std::make_unique<KernelPass<change>>(argument, description); });
}

void leaveUnchanged(stage::Program &) {}

int run(int argc, char **argv) {
  llvm::cl::list<std::string> rules("rules", llvm::cl::desc("A file or folder of rules to add"));
  mlir::PassRegistration<InferShapes>();
  mlir::PassRegistration<AttributePromotion>();
  mlir::PassRegistration<LowerToKernels>();
  registerKernelPass<leaveUnchanged>("simplify-kernels", "Read and write kernels, which simplifies their expressions");
  registerKernelPass<kernels::foldEmptyReductions>("fold-empty-reductions",
                                                   "Replace a reduction over nothing by its initial value");
  registerKernelPass<kernels::removeDeadCode>("remove-dead-kernels", "Remove what no output or check needs");
  registerKernelPass<kernels::fuse>("fuse-kernels", "Compute maps inside the kernels that read them");

  mlir::DialectRegistry registry;
  registry.insert<graph::onnx::ONNXDialect, graph::kernel::KernelDialect, mlir::arith::ArithDialect,
                  mlir::func::FuncDialect, mlir::math::MathDialect>();
  auto [input, output] =
      mlir::registerAndParseCLIOptions(argc, argv, "Runs onnxrule's passes on MLIR text\n", registry);
  try {
    graph::addRules(rules);
  } catch (const stage::CompileError &error) {
    llvm::errs() << "onnx-opt: error: " << error.what() << '\n';
    return 1;
  }
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, input, output, registry));
}

} // namespace
} // namespace onnxrule::opt

int main(int argc, char **argv) { return onnxrule::opt::run(argc, argv); }
