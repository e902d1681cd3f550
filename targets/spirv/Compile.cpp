#include "targets/spirv/Compile.h"

#include "targets/gpu/Kernels.h"

#include <mlir/Conversion/GPUToSPIRV/GPUToSPIRVPass.h>
#include <mlir/Conversion/MathToSPIRV/MathToSPIRVPass.h>
#include <mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVDialect.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVOps.h>
#include <mlir/Dialect/SPIRV/IR/TargetAndABI.h>
#include <mlir/Dialect/SPIRV/Transforms/Passes.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Target/SPIRV/Serialization.h>

#include <set>

namespace onnxrule::spirv {

namespace spv = mlir::spirv;

namespace {

/// What a kernel may use. Its module declares only the part that it does use.
spv::TargetEnvAttr describeTarget(mlir::MLIRContext *context) {
  using enum spv::Capability;
  using enum spv::Extension;
  auto features = spv::VerCapExtAttr::get(
      spv::Version::V_1_3,
      {Shader, Int8, Int16, Int64, Float16, Float64, StorageBuffer8BitAccess, StorageBuffer16BitAccess,
       SignedZeroInfNanPreserve},
      {SPV_KHR_storage_buffer_storage_class, SPV_KHR_8bit_storage, SPV_KHR_16bit_storage, SPV_KHR_float_controls},
      context);
  return spv::TargetEnvAttr::get(features, spv::getDefaultResourceLimits(context), spv::ClientAPI::Vulkan);
}

/// By default a driver may reassociate sums and assume that no value is NaN or infinite. The math of rules/std rounds
/// by adding and subtracting a large number, and relies on both.
void keepFloatSemantics(spv::ModuleOp module) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  std::set<int32_t> widths;
  module.walk([&](mlir::Operation *op) {
    if (mlir::isa<spv::FAddOp, spv::FSubOp>(op))
      op->setAttr("no_contraction", builder.getUnitAttr());
    for (mlir::Type type : op->getResultTypes())
      if (type.isFloat())
        widths.insert(static_cast<int32_t>(type.getIntOrFloatBitWidth()));
  });
  for (int32_t width : widths)
    spv::ExecutionModeOp::create(builder, module.getLoc(), *module.getOps<spv::FuncOp>().begin(),
                                 spv::ExecutionMode::SignedZeroInfNanPreserve, llvm::ArrayRef(width));
}

} // namespace

std::string compile(mlir::ModuleOp module) {
  mlir::MLIRContext *context = module.getContext();
  context->loadDialect<spv::SPIRVDialect>();
  std::string diagnostics;
  mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic &each) { diagnostics += ": " + each.str(); });
  auto expect = [&](mlir::LogicalResult result) {
    if (failed(result))
      throw std::logic_error("a kernel does not convert to SPIR-V" + diagnostics);
  };

  module->setAttr(spv::getTargetEnvAttrName(), describeTarget(context));
  module.walk([&](mlir::FunctionOpInterface function) {
    function->setAttr(spv::getEntryPointABIAttrName(), spv::getEntryPointABIAttr(context, {gpu::workgroupSize, 1, 1}));
  });
  mlir::PassManager conversion(context);
  conversion.nest("gpu.module").addPass(mlir::createConvertMathToSPIRVPass());
  conversion.addPass(mlir::createConvertGPUToSPIRVPass());
  conversion.addPass(mlir::createReconcileUnrealizedCastsPass());
  conversion.addNestedPass<spv::ModuleOp>(spv::createSPIRVLowerABIAttributesPass());
  expect(conversion.run(module));

  spv::ModuleOp converted = *module.getOps<spv::ModuleOp>().begin();
  keepFloatSemantics(converted);
  auto declaration = mlir::PassManager::on<spv::ModuleOp>(context);
  declaration.addPass(spv::createSPIRVUpdateVCEPass());
  expect(declaration.run(converted));

  llvm::SmallVector<uint32_t> words;
  expect(spv::serialize(converted, words));
  return {reinterpret_cast<const char *>(words.data()), words.size_in_bytes()};
}

} // namespace onnxrule::spirv
