#include "targets/rocm/Backend.h"

#include "gen/stage/Program.h"
#include "targets/emit/Linker.h"
#include "targets/emit/Llvm.h"
#include "targets/rocm/Architectures.h"

#include <llvm/Linker/Linker.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/SaveAndRestore.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h>

namespace onnxrule::rocm {
namespace {

/// Version 6, which is LLVM's default, would need ROCm 6.3.
constexpr uint32_t codeObjectVersion = 500;

/// The loops are already tiled. Unrolling a panel whole would double its registers, the vectoriser finds CDNA's pairs
/// of multiply-adds, and the last pass spares the launch from setting up what no kernel reads.
constexpr llvm::StringLiteral pipeline =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),simplifycfg,"
    "loop-unroll<O2;full-unroll-max=8>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "slp-vectorizer,instcombine<no-verify-fixpoint>),amdgpu-attributor";

/// Each kernel is named for its number, which is how the runtime finds it.
std::unique_ptr<llvm::Module> gather(llvm::ArrayRef<gpu::Source> kernels, llvm::LLVMContext &context) {
  mlir::registerROCDLDialectTranslation(*kernels.front().module->getContext());
  auto all = std::make_unique<llvm::Module>("kernels", context);
  llvm::Linker linker(*all);
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    std::unique_ptr<llvm::Module> one = emit::translateToLlvm(kernel.module, context);
    one->getFunction(functionName)->setName(functionName + llvm::Twine(number));
    if (linker.linkInModule(std::move(one)))
      throw std::logic_error("the kernels do not fit in one module");
  }
  all->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", codeObjectVersion);
  return all;
}

std::string emitCodeObject(llvm::Module &module, const Architecture &architecture) {
  std::string features = "+wavefrontsize" + std::to_string(architecture.description.subgroupSize);
  std::unique_ptr<llvm::TargetMachine> machine =
      emit::createMachine("amdgcn-amd-amdhsa", architecture.processor, features);
  emit::setTarget(module, *machine);
  emit::Analyses analyses(*machine);
  llvm::ModulePassManager passes;
  llvm::cantFail(analyses.builder.parsePassPipeline(passes, pipeline));
  passes.run(module, analyses.modules);
  // LLVM 22 would sink matrix instructions and permutes into branches that only some lanes take.
  auto &keepsInPlace = *static_cast<llvm::cl::opt<bool> *>(llvm::cl::getRegisteredOptions()["disable-machine-sink"]);
  llvm::SaveAndRestore restorer(keepsInPlace.getValue(), true);
  std::string object = emit::emitFile(module, *machine, llvm::CodeGenFileType::ObjectFile);
  llvm::SmallString<128> path;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("onnxrule", "hsaco", path))
    throw stage::CompileError("cannot create a temporary file: " + error.message());
  llvm::FileRemover remover(path);
  return emit::runLinker({"-shared", "--no-undefined", emit::fileHolding(object)}, path.str().str());
}

class Backend : public gpu::Backend {
public:
  explicit Backend(std::vector<Architecture> list)
      : architectures(std::move(list)), common(describeAll(architectures)) {}

  [[nodiscard]] const gpu::Description &getDescription() const override { return common; }

  [[nodiscard]] std::unique_ptr<gpu::Primitives> beginKernel(mlir::ModuleOp module,
                                                             gpu::Workgroup workgroup) const override {
    return createPrimitives(module, workgroup);
  }

  [[nodiscard]] std::vector<gpu::Image> compile(llvm::ArrayRef<gpu::Source> kernels) const override {
    if (kernels.empty())
      return {};
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> module = gather(kernels, context);
    std::vector<gpu::Image> images;
    for (const Architecture &architecture : architectures)
      images.push_back({architecture.processor, emitCodeObject(*llvm::CloneModule(*module), architecture)});
    return images;
  }

private:
  std::vector<Architecture> architectures;
  gpu::Description common;
};

} // namespace

std::unique_ptr<gpu::Backend> createBackend(const std::string &architectures) {
  return std::make_unique<Backend>(parseArchitectures(architectures.empty() ? "gfx1100" : architectures));
}

} // namespace onnxrule::rocm
