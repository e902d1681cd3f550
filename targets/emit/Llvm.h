// The steps from MLIR through LLVM that the targets share.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <mlir/IR/BuiltinOps.h>

namespace onnxrule::emit {

/// Consumes the module's contents.
std::unique_ptr<llvm::Module> translateToLlvm(mlir::ModuleOp module, llvm::LLVMContext &context);

/// `name` is a triple, whose target must be registered.
std::unique_ptr<llvm::TargetMachine> createMachine(llvm::StringRef name, llvm::StringRef processor,
                                                   llvm::StringRef features);
void setTarget(llvm::Module &module, const llvm::TargetMachine &machine);

/// What LLVM's passes need in order to run for a machine.
struct Analyses {
  explicit Analyses(llvm::TargetMachine &machine);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder;
};

std::string emitFile(llvm::Module &module, llvm::TargetMachine &machine, llvm::CodeGenFileType type);

} // namespace onnxrule::emit
