#include "targets/spirv/Backend.h"

#include "gen/stage/Program.h"
#include "runtime/DeviceAbi.h"

#include <mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h>
#include <mlir/Conversion/MathToSPIRV/MathToSPIRV.h>
#include <mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h>
#include <mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVDialect.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVOps.h>
#include <mlir/Dialect/SPIRV/IR/TargetAndABI.h>
#include <mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h>
#include <mlir/Target/SPIRV/Serialization.h>

namespace onnxrule::spirv {
namespace {

namespace spv = mlir::spirv;
using runtime::DeviceNeeds;

/// What the desktop GPUs of AMD, Intel and NVIDIA all have. Intel's subgroups can be as small as 8.
constexpr gpu::Description desktop = {.subgroupSize = 8,
                                      .groupSize = 256,
                                      .sharedBytes = 32 << 10,
                                      .busyThreads = 8192,
                                      .sharedReadCost = 2,
                                      .stagingCost = 8};
/// The least that Vulkan promises, which suits the GPUs of phones and single-board computers.
constexpr gpu::Description small = {.subgroupSize = 4,
                                    .groupSize = 128,
                                    .sharedBytes = 16 << 10,
                                    .busyThreads = 1024,
                                    .sharedReadCost = 2,
                                    .stagingCost = 8};

spv::VerCapExtAttr requirementsOf(spv::ModuleOp module, int64_t features) {
  using enum spv::Capability;
  llvm::SmallVector<spv::Capability> capabilities = {Shader, Int64, PhysicalStorageBufferAddresses,
                                                     SignedZeroInfNanPreserve};
  if ((features & DeviceNeeds::Int8) != 0)
    capabilities.append({Int8, StorageBuffer8BitAccess});
  if ((features & DeviceNeeds::Int16) != 0)
    capabilities.push_back(Int16);
  if ((features & DeviceNeeds::Float16) != 0)
    capabilities.append({Float16, RoundingModeRTE});
  if ((features & (DeviceNeeds::Int16 | DeviceNeeds::Float16)) != 0)
    capabilities.push_back(StorageBuffer16BitAccess);
  if ((features & DeviceNeeds::Float64) != 0)
    capabilities.push_back(Float64);
  if (module.lookupSymbol(spv::stringifyBuiltIn(spv::BuiltIn::SubgroupId)) != nullptr)
    capabilities.append({GroupNonUniform, GroupNonUniformShuffle});
  return spv::VerCapExtAttr::get(spv::Version::V_1_5, capabilities, {}, module.getContext());
}

/// Lavapipe takes any f64 above 2^24 for a whole number when it rounds to even, so an addition does the rounding.
void expandRounding(spv::ModuleOp module) {
  namespace arith = mlir::arith;
  module.walk([](mlir::math::RoundEvenOp op) {
    if (!op.getType().isF64())
      return;
    emit::Builder builder(op.getLoc(), op);
    mlir::Value limit = arith::ConstantOp::create(builder, builder.getF64FloatAttr(0x1p52));
    mlir::Value size = mlir::math::AbsFOp::create(builder, op.getOperand());
    mlir::Value whole = arith::SubFOp::create(builder, arith::AddFOp::create(builder, size, limit), limit);
    mlir::Value hasFraction = arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, size, limit);
    whole = mlir::math::CopySignOp::create(builder, whole, op.getOperand());
    op.replaceAllUsesWith(arith::SelectOp::create(builder, hasFraction, whole, op.getOperand()).getResult());
    op.erase();
  });
}

/// MLIR's conversion keeps a counted loop's results in variables that only its body writes.
void coverEmptyLoops(spv::ModuleOp module) {
  namespace arith = mlir::arith;
  module.walk([](mlir::scf::ForOp loop) {
    std::optional<llvm::APInt> steps = loop.getStaticTripCount();
    if (steps && !steps->isZero())
      return;
    emit::Builder builder(loop.getLoc(), loop->getNextNode());
    for (auto [result, initial] : llvm::zip_equal(loop.getResults(), loop.getInitArgs())) {
      auto runs = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, loop.getLowerBound(), loop.getUpperBound());
      auto choice = arith::SelectOp::create(builder, runs, result, initial);
      result.replaceAllUsesExcept(choice, choice);
    }
  });
}

mlir::LogicalResult convert(spv::ModuleOp module) {
  mlir::MLIRContext *context = module.getContext();
  mlir::SPIRVTypeConverter types(
      spv::TargetEnvAttr::get(*module.getVceTriple(), spv::getDefaultResourceLimits(context)));
  mlir::RewritePatternSet patterns(context);
  mlir::ScfToSPIRVContext loops;
  mlir::arith::populateArithToSPIRVPatterns(types, patterns);
  mlir::populateMathToSPIRVPatterns(types, patterns);
  mlir::populateSCFToSPIRVPatterns(types, loops, patterns);
  mlir::populateVectorToSPIRVPatterns(types, patterns);
  mlir::ConversionTarget target(*context);
  // The same patterns also offer OpenCL's instructions, which shaders lack.
  target.addDynamicallyLegalDialect<spv::SPIRVDialect>([](mlir::Operation *op) {
    return !op->getName().stripDialect().starts_with("CL.") && !mlir::isa<spv::UnorderedOp>(op);
  });
  mlir::ConversionConfig config;
  config.foldingMode = mlir::DialectConversionFoldingMode::Never;
  return mlir::applyFullConversion(module, target, std::move(patterns), config);
}

/// By default a driver may reassociate sums and assume that no value is NaN or infinite. The math of rules/std rounds
/// by adding and subtracting a large number, and relies on both.
void keepFloatSemantics(spv::ModuleOp module, int64_t features) {
  auto builder = mlir::OpBuilder::atBlockEnd(module.getBody());
  module.walk([&](mlir::Operation *op) {
    if (mlir::isa<spv::FAddOp, spv::FSubOp, spv::FMulOp, spv::FDivOp>(op))
      op->setAttr("no_contraction", builder.getUnitAttr());
  });
  auto require = [&](spv::ExecutionMode mode, int32_t width) {
    spv::ExecutionModeOp::create(builder, module.getLoc(), *module.getOps<spv::FuncOp>().begin(), mode,
                                 llvm::ArrayRef(width));
  };
  require(spv::ExecutionMode::SignedZeroInfNanPreserve, 32);
  if ((features & DeviceNeeds::Float64) != 0)
    require(spv::ExecutionMode::SignedZeroInfNanPreserve, 64);
  if ((features & DeviceNeeds::Float16) != 0) {
    require(spv::ExecutionMode::SignedZeroInfNanPreserve, 16);
    require(spv::ExecutionMode::RoundingModeRTE, 16);
  }
}

std::string serialize(mlir::ModuleOp parent, int64_t features) {
  std::string diagnostics;
  mlir::ScopedDiagnosticHandler handler(parent.getContext(),
                                        [&](mlir::Diagnostic &each) { diagnostics += ": " + each.str(); });
  spv::ModuleOp module = *parent.getOps<spv::ModuleOp>().begin();
  module.setVceTripleAttr(requirementsOf(module, features));
  expandRounding(module);
  coverEmptyLoops(module);
  llvm::SmallVector<uint32_t> words;
  if (succeeded(convert(module))) {
    keepFloatSemantics(module, features);
    if (succeeded(spv::serialize(module, words, {.emitSymbolName = false})))
      return {reinterpret_cast<const char *>(words.data()), words.size_in_bytes()};
  }
  throw std::logic_error("a kernel does not convert to SPIR-V" + diagnostics);
}

class Backend : public gpu::Backend {
public:
  explicit Backend(const gpu::Description &description) : description(description) {}

  [[nodiscard]] const gpu::Description &getDescription() const override { return description; }

  [[nodiscard]] std::unique_ptr<gpu::Primitives> beginKernel(mlir::ModuleOp module,
                                                             gpu::Workgroup workgroup) const override {
    return createPrimitives(module, workgroup);
  }

  [[nodiscard]] std::vector<gpu::Image> compile(llvm::ArrayRef<gpu::Source> kernels) const override {
    std::vector<gpu::Image> images;
    for (auto [number, kernel] : llvm::enumerate(kernels))
      images.push_back({"kernel" + std::to_string(number), serialize(kernel.module, kernel.features)});
    return images;
  }

private:
  gpu::Description description;
};

} // namespace

std::unique_ptr<gpu::Backend> createBackend(const std::string &architecture) {
  if (architecture.empty() || architecture == "desktop")
    return std::make_unique<Backend>(desktop);
  if (architecture == "small")
    return std::make_unique<Backend>(small);
  throw stage::CompileError("unknown architecture '" + architecture + "' for the spirv target: use desktop or small");
}

} // namespace onnxrule::spirv
