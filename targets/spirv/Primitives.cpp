#include "runtime/DeviceAbi.h"
#include "targets/spirv/Backend.h"

#include <mlir/Dialect/SPIRV/IR/SPIRVDialect.h>
#include <mlir/Dialect/SPIRV/IR/SPIRVOps.h>

namespace onnxrule::spirv {
namespace {

namespace spv = mlir::spirv;
using emit::Builder;
using mlir::Type;
using mlir::Value;
using spv::StorageClass;

class Shader : public gpu::Primitives {
public:
  Shader(mlir::ModuleOp parent, gpu::Workgroup workgroup)
      : workgroup(workgroup), globals(Builder::atBlockEnd(parent.getLoc(), parent.getBody())) {
    parent.getContext()->loadDialect<spv::SPIRVDialect>();
    module = spv::ModuleOp::create(globals, spv::AddressingModel::PhysicalStorageBuffer64, spv::MemoryModel::GLSL450);
    globals.setInsertionPointToEnd(module.getBody());
    function = spv::FuncOp::create(globals, "main", globals.getFunctionType({}, {}));
    function.addEntryBlock();
    globals.setInsertionPoint(function);
    Type words = spv::ArrayType::get(globals.getI64Type(), runtime::parameterWords, sizeof(int64_t));
    parameters = addGlobal("parameters", spv::StructType::get(words, {0}), StorageClass::PushConstant);
  }

  mlir::Block *getBody() override { return &function.front(); }

  void finish() override {
    Builder builder = Builder::atBlockEnd(module.getLoc(), getBody());
    spv::ReturnOp::create(builder);
    builder.setInsertionPointToEnd(module.getBody());
    spv::EntryPointOp::create(builder, spv::ExecutionModel::GLCompute, function, interface);
    spv::ExecutionModeOp::create(builder, function, spv::ExecutionMode::LocalSize,
                                 llvm::ArrayRef<int32_t>{static_cast<int32_t>(workgroup.size), 1, 1});
  }

  // Vulkan does not promise which invocations make up a subgroup.
  Value threadNumber(Builder &builder) override {
    if (!workgroup.shuffles)
      return readBuiltIn(builder, spv::BuiltIn::LocalInvocationIndex, builder.getI32Type());
    Value subgroup = readBuiltIn(builder, spv::BuiltIn::SubgroupId, builder.getI32Type());
    Value size = readBuiltIn(builder, spv::BuiltIn::SubgroupSize, builder.getI32Type());
    Value lane = readBuiltIn(builder, spv::BuiltIn::SubgroupLocalInvocationId, builder.getI32Type());
    return spv::IAddOp::create(builder, spv::IMulOp::create(builder, subgroup, size), lane);
  }

  Value groupNumber(Builder &builder) override {
    Value id = readBuiltIn(builder, spv::BuiltIn::WorkgroupId, mlir::VectorType::get({3}, builder.getI32Type()));
    return spv::CompositeExtractOp::create(builder, id, llvm::ArrayRef<int32_t>{0});
  }

  Value parameter(Builder &builder, int position) override {
    Value path[] = {constant(builder, 0), constant(builder, position)};
    return spv::LoadOp::create(builder, spv::AccessChainOp::create(builder, addressOf(builder, parameters), path));
  }

  Value load(Builder &builder, Type type, Value address, Value offset) override {
    return spv::LoadOp::create(builder, pointerAt(builder, type, address, offset), aligned(builder),
                               alignmentOf(builder, type));
  }

  void store(Builder &builder, Value value, Value address, Value offset) override {
    spv::StoreOp::create(builder, pointerAt(builder, value.getType(), address, offset), value, aligned(builder),
                         alignmentOf(builder, value.getType()));
  }

  Value claim(Builder &builder, Value address, Value value) override {
    Value expected = constant(builder, 0);
    return spv::AtomicCompareExchangeOp::create(
        builder, value.getType(), pointerAt(builder, value.getType(), address, expected), spv::Scope::Device,
        spv::MemorySemantics::None, spv::MemorySemantics::None, value, expected);
  }

  // An array of vectors tells the driver that a quad is aligned.
  int addShared(Type element, int64_t size) override {
    Type array = spv::ArrayType::get(mlir::VectorType::get({4}, element), size / 4);
    shared.push_back(addGlobal("shared" + std::to_string(shared.size()), array, StorageClass::Workgroup));
    return static_cast<int>(shared.size()) - 1;
  }

  Value loadShared(Builder &builder, int array, Type type, Value index) override {
    return spv::LoadOp::create(builder, sharedAt(builder, array, type, index));
  }

  void storeShared(Builder &builder, int array, Value value, Value index) override {
    spv::StoreOp::create(builder, sharedAt(builder, array, value.getType(), index), value);
  }

  void barrier(Builder &builder) override {
    spv::ControlBarrierOp::create(builder, spv::Scope::Workgroup, spv::Scope::Workgroup,
                                  spv::MemorySemantics::AcquireRelease | spv::MemorySemantics::WorkgroupMemory);
  }

  Value shuffleXor(Builder &builder, Value value, int mask) override {
    return spv::GroupNonUniformShuffleXorOp::create(builder, value.getType(), spv::Scope::Subgroup, value,
                                                    constant(builder, mask));
  }

private:
  static Value constant(Builder &builder, int32_t value) {
    return spv::ConstantOp::create(builder, builder.getI32Type(), builder.getI32IntegerAttr(value));
  }

  static Value addressOf(Builder &builder, spv::GlobalVariableOp global) {
    return spv::AddressOfOp::create(builder, global);
  }

  static spv::MemoryAccessAttr aligned(Builder &builder) {
    return builder.getAttr<spv::MemoryAccessAttr>(spv::MemoryAccess::Aligned);
  }

  static mlir::IntegerAttr alignmentOf(Builder &builder, Type type) {
    auto bytes = static_cast<int32_t>(*mlir::cast<spv::SPIRVType>(type).getSizeInBytes());
    return builder.getI32IntegerAttr(std::min(bytes, 16));
  }

  static Value pointerAt(Builder &builder, Type type, Value address, Value offset) {
    Value sum = spv::IAddOp::create(builder, address, spv::UConvertOp::create(builder, address.getType(), offset));
    return spv::ConvertUToPtrOp::create(builder, spv::PointerType::get(type, StorageClass::PhysicalStorageBuffer), sum);
  }

  Value sharedAt(Builder &builder, int array, Type type, Value index) {
    llvm::SmallVector<Value> path = {spv::ShiftRightLogicalOp::create(builder, index, constant(builder, 2))};
    if (!mlir::isa<mlir::VectorType>(type))
      path.push_back(spv::BitwiseAndOp::create(builder, index, constant(builder, 3)));
    return spv::AccessChainOp::create(builder, addressOf(builder, shared[array]), path);
  }

  spv::GlobalVariableOp addGlobal(const std::string &name, Type type, StorageClass storage) {
    interface.push_back(mlir::FlatSymbolRefAttr::get(globals.getStringAttr(name)));
    return spv::GlobalVariableOp::create(globals, spv::PointerType::get(type, storage), name,
                                         mlir::FlatSymbolRefAttr());
  }

  Value readBuiltIn(Builder &builder, spv::BuiltIn builtIn, Type type) {
    llvm::StringRef name = spv::stringifyBuiltIn(builtIn);
    spv::GlobalVariableOp global = addGlobal(name.str(), type, StorageClass::Input);
    global->setAttr("built_in", builder.getStringAttr(name));
    return spv::LoadOp::create(builder, addressOf(builder, global));
  }

  gpu::Workgroup workgroup;
  Builder globals;
  spv::ModuleOp module;
  spv::FuncOp function;
  spv::GlobalVariableOp parameters;
  std::vector<spv::GlobalVariableOp> shared;
  llvm::SmallVector<mlir::Attribute> interface;
};

} // namespace

std::unique_ptr<gpu::Primitives> createPrimitives(mlir::ModuleOp module, gpu::Workgroup workgroup) {
  return std::make_unique<Shader>(module, workgroup);
}

} // namespace onnxrule::spirv
