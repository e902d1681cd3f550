#include "targets/cpu/Backend.h"

#include "targets/cpu/Masks.h"
#include "targets/emit/Llvm.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/LoopPassManager.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/LowerExpectIntrinsic.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

namespace onnxrule::cpu {
namespace {

std::unique_ptr<llvm::TargetMachine> createMachine(const Description &cpu) {
  if (cpu.isX86()) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
  } else {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
  // This step of coalescing takes quadratic time in a long function, such as a part of the entry.
  static_cast<llvm::cl::opt<bool> *>(llvm::cl::getRegisteredOptions().lookup("terminal-rule"))->setValue(false);
  return emit::createMachine(cpu.triple, cpu.name, cpu.features);
}

/// x86's back end would turn some into branches, which tensors' values make hard to predict.
void keepSelects(llvm::Function &function) {
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (llvm::isa<llvm::SelectInst>(instruction))
      instruction.setMetadata(llvm::LLVMContext::MD_unpredictable, llvm::MDNode::get(function.getContext(), {}));
}

/// The loops are already tiled, unrolled and vectorised, so only cheap cleaning is left.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, const Description &cpu) {
  emit::Analyses analyses(machine);
  llvm::LoopPassManager loopPasses;
  loopPasses.addPass(llvm::LoopRotatePass());
  loopPasses.addPass(llvm::LICMPass(llvm::LICMOptions()));
  llvm::FunctionPassManager passes;
  passes.addPass(llvm::LowerExpectIntrinsicPass());
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::SimplifyCFGPass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(loopPasses), /*UseMemorySSA=*/true));
  passes.addPass(llvm::SimplifyCFGPass());
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    // The entry and its parts only launch kernels, and are as long as the model.
    if (function.getName().starts_with("onnxrule_entry")) {
      function.addFnAttr(llvm::Attribute::OptimizeNone);
      function.addFnAttr(llvm::Attribute::NoInline);
    } else {
      passes.run(function, analyses.functions);
      keepSelects(function);
      protectMasks(function, cpu);
    }
  }
}

} // namespace

std::string generateCode(Module &module, Options::Stop stop) {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream out(code);
  if (stop == Options::Stop::Loops) {
    module.getOp().print(out);
    return std::string(code);
  }

  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(module.getCpu());
  std::unique_ptr<llvm::Module> translated = emit::translateToLlvm(module.getOp(), context);
  emit::setTarget(*translated, *machine);
  optimize(*translated, *machine, module.getCpu());
  if (stop == Options::Stop::Llvm) {
    translated->print(out, nullptr);
    return std::string(code);
  }
  return emit::emitFile(*translated, *machine,
                        stop == Options::Stop::Assembly ? llvm::CodeGenFileType::AssemblyFile
                                                        : llvm::CodeGenFileType::ObjectFile);
}

} // namespace onnxrule::cpu
