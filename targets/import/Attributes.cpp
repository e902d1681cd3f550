#include "targets/import/Attributes.h"

#include "targets/graph/onnx/Constants.h"
#include "targets/graph/onnx/Types.h"

#include <mlir/IR/Builders.h>

namespace onnxrule::importer {

using proto::AttributeProto;
using stage::CompileError;
using stage::DType;

namespace {

template <typename Values, typename Convert>
TensorData tensorOf(DType type, llvm::SmallVector<int64_t> shape, const Values &values, Convert toScalar) {
  std::byte *data = stage::allocateConstant((values.size() + 1) * stage::byteSize(type));
  for (auto [position, value] : llvm::enumerate(values))
    stage::constToMemory(toScalar(value), data + position * stage::byteSize(type));
  return {type, std::move(shape), data};
}

TensorData constantData(ModelFile &file, const AttributeProto &attribute) {
  auto real = [](float value) { return stage::floatConst(value, DType::F32); };
  auto integer = [](int64_t value) { return stage::intConst(value); };
  switch (attribute.type()) {
  case AttributeProto::TENSOR:
    return readTensor(file, attribute.t());
  case AttributeProto::SPARSE_TENSOR:
    return readTensor(file, attribute.sparse_tensor());
  case AttributeProto::FLOAT:
    return tensorOf(DType::F32, {}, std::array{attribute.f()}, real);
  case AttributeProto::FLOATS:
    return tensorOf(DType::F32, {attribute.floats_size()}, attribute.floats(), real);
  case AttributeProto::INT:
    return tensorOf(DType::I64, {}, std::array{attribute.i()}, integer);
  case AttributeProto::INTS:
    return tensorOf(DType::I64, {attribute.ints_size()}, attribute.ints(), integer);
  case AttributeProto::STRING:
    return tensorOf(DType::String, {}, std::array{attribute.s()}, stage::stringConst);
  case AttributeProto::STRINGS:
    return tensorOf(DType::String, {attribute.strings_size()}, attribute.strings(), stage::stringConst);
  default:
    throw CompileError("an attribute of type " + AttributeProto::AttributeType_Name(attribute.type()) +
                       " cannot stand here");
  }
}

} // namespace

mlir::ElementsAttr elementsOf(mlir::MLIRContext *context, const TensorData &tensor, llvm::StringRef name) {
  return graph::elementsOf(context, tensor.type, tensor.shape, tensor.data, name);
}

mlir::Attribute readAttribute(mlir::MLIRContext *context, ModelFile &file, const AttributeProto &attribute) {
  mlir::Builder builder(context);
  switch (attribute.type()) {
  case AttributeProto::FLOAT:
    return builder.getF32FloatAttr(attribute.f());
  case AttributeProto::INT:
    return builder.getI64IntegerAttr(attribute.i());
  case AttributeProto::STRING:
    return builder.getStringAttr(attribute.s());
  case AttributeProto::FLOATS:
    return builder.getDenseF32ArrayAttr(llvm::ArrayRef(attribute.floats().data(), attribute.floats_size()));
  case AttributeProto::INTS:
    return builder.getDenseI64ArrayAttr(llvm::ArrayRef(attribute.ints().data(), attribute.ints_size()));
  case AttributeProto::STRINGS:
    return builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(attribute.strings()));
  case AttributeProto::TYPE_PROTO:
    if (std::optional<stage::Port> port = readType(attribute.tp()))
      return mlir::TypeAttr::get(graph::typeOf(context, *port));
    throw CompileError("the type is incomplete");
  default:
    return readConstant(context, file, attribute, attribute.name());
  }
}

mlir::ElementsAttr readConstant(mlir::MLIRContext *context, ModelFile &file, const AttributeProto &attribute,
                                llvm::StringRef name) {
  return elementsOf(context, constantData(file, attribute), name);
}

} // namespace onnxrule::importer
