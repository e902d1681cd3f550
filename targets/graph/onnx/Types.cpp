#include "targets/graph/onnx/Types.h"

#include "targets/graph/onnx/Dialect.h"

namespace onnxrule::graph {

using stage::CompileError;
using stage::DType;
using stage::Port;

namespace {

constexpr llvm::StringLiteral nameKey = "onnx.name", typeKey = "onnx.type", dimNamesKey = "onnx.dim_names";

Port readPort(mlir::Type type, mlir::DictionaryAttr attributes, std::string defaultName) {
  if (!attributes)
    attributes = mlir::DictionaryAttr::get(type.getContext());
  if (auto declared = attributes.getAs<mlir::TypeAttr>(typeKey))
    type = declared.getValue();
  Port port = llvm::isa<onnx::UnknownType>(type) ? Port{} : portOf(type);
  auto name = attributes.getAs<mlir::StringAttr>(nameKey);
  port.name = name ? name.str() : std::move(defaultName);
  if (auto dimNames = attributes.getAs<mlir::ArrayAttr>(dimNamesKey); dimNames && port.shape)
    for (auto [dim, dimName] : llvm::zip(*port.shape, dimNames))
      if (auto text = llvm::dyn_cast<mlir::StringAttr>(dimName))
        dim.name = text.str();
  return port;
}

} // namespace

mlir::Type typeOf(mlir::MLIRContext *context, DType type) {
  switch (type) {
  case DType::F16:
    return mlir::Float16Type::get(context);
  case DType::BF16:
    return mlir::BFloat16Type::get(context);
  case DType::F32:
    return mlir::Float32Type::get(context);
  case DType::F64:
    return mlir::Float64Type::get(context);
  case DType::F8E4M3FN:
    return mlir::Float8E4M3FNType::get(context);
  case DType::F8E4M3FNUZ:
    return mlir::Float8E4M3FNUZType::get(context);
  case DType::F8E5M2:
    return mlir::Float8E5M2Type::get(context);
  case DType::F8E5M2FNUZ:
    return mlir::Float8E5M2FNUZType::get(context);
  case DType::F8E8M0:
    return mlir::Float8E8M0FNUType::get(context);
  case DType::F6E2M3:
    return mlir::Float6E2M3FNType::get(context);
  case DType::F6E3M2:
    return mlir::Float6E3M2FNType::get(context);
  case DType::F4E2M1:
    return mlir::Float4E2M1FNType::get(context);
  case DType::String:
    return onnx::StringType::get(context);
  case DType::Bool:
    return mlir::IntegerType::get(context, 1);
  case DType::I2:
  case DType::I4:
  case DType::I8:
  case DType::I16:
  case DType::I32:
  case DType::I64:
    return mlir::IntegerType::get(context, stage::bitWidth(type));
  case DType::U2:
  case DType::U4:
  case DType::U8:
  case DType::U16:
  case DType::U32:
  case DType::U64:
    return mlir::IntegerType::get(context, stage::bitWidth(type), mlir::IntegerType::Unsigned);
  }
  llvm_unreachable("every element type is listed");
}

DType dtypeOf(mlir::Type type) {
  for (int code = 1; code <= static_cast<int>(DType::F6E3M2); ++code)
    if (std::optional<DType> candidate = stage::dtypeFromCode(code))
      if (typeOf(type.getContext(), *candidate) == type)
        return *candidate;
  throw CompileError(textOf(type) + " is not an element type of ONNX");
}

mlir::Type typeOf(mlir::MLIRContext *context, const Port &port) {
  mlir::Type type = typeOf(context, port.type);
  for (Port::Kind kind : llvm::reverse(port.nesting)) {
    switch (kind) {
    case Port::Kind::Tensor:
      if (port.shape) {
        auto sizeOf = [](const Port::Dim &dim) { return dim.size < 0 ? mlir::ShapedType::kDynamic : dim.size; };
        type = mlir::RankedTensorType::get(llvm::map_to_vector(*port.shape, sizeOf), type);
      } else {
        type = mlir::UnrankedTensorType::get(type);
      }
      break;
    case Port::Kind::Sequence:
      type = onnx::SequenceType::get(context, type);
      break;
    case Port::Kind::Optional:
      type = onnx::OptionalValueType::get(context, type);
      break;
    case Port::Kind::Map:
      type = onnx::MapType::get(context, typeOf(context, port.keyType), type);
      break;
    }
  }
  return type;
}

Port portOf(mlir::Type type) {
  auto inside = [](Port::Kind kind, mlir::Type content) {
    Port port = portOf(content);
    port.nesting.insert(port.nesting.begin(), kind);
    return port;
  };
  if (auto sequence = llvm::dyn_cast<onnx::SequenceType>(type))
    return inside(Port::Kind::Sequence, sequence.getItem());
  if (auto optional = llvm::dyn_cast<onnx::OptionalValueType>(type))
    return inside(Port::Kind::Optional, optional.getContent());
  if (auto map = llvm::dyn_cast<onnx::MapType>(type))
    return {.nesting = {Port::Kind::Map}, .type = dtypeOf(map.getValueType()), .keyType = dtypeOf(map.getKeyType())};

  auto tensor = llvm::dyn_cast<mlir::TensorType>(type);
  if (!tensor)
    throw CompileError(textOf(type) + " is not a tensor, sequence, optional or map");
  Port port{.type = dtypeOf(tensor.getElementType())};
  if (tensor.hasRank()) {
    port.shape.emplace();
    for (int64_t size : tensor.getShape())
      port.shape->push_back({.size = mlir::ShapedType::isDynamic(size) ? -1 : size});
  }
  return port;
}

mlir::DictionaryAttr portAttributes(const Port &port, mlir::Type actual) {
  mlir::Builder builder(actual.getContext());
  mlir::NamedAttrList attributes;
  attributes.set(nameKey, builder.getStringAttr(port.name));
  if (mlir::Type declared = typeOf(builder.getContext(), port); declared != actual)
    attributes.set(typeKey, mlir::TypeAttr::get(declared));
  if (port.shape && llvm::any_of(*port.shape, [](const Port::Dim &dim) { return !dim.name.empty(); })) {
    auto names = llvm::map_to_vector(*port.shape, [](const Port::Dim &dim) { return llvm::StringRef(dim.name); });
    attributes.set(dimNamesKey, builder.getStrArrayAttr(names));
  }
  return attributes.getDictionary(builder.getContext());
}

Port inputPort(mlir::func::FuncOp function, unsigned index) {
  mlir::Type type = function.getArgumentTypes()[index];
  if (llvm::isa<onnx::UnknownType>(type))
    throw CompileError("input " + std::to_string(index) + " needs a type");
  return readPort(type, function.getArgAttrDict(index), "input" + std::to_string(index));
}

Port outputPort(mlir::func::FuncOp function, unsigned index) {
  return readPort(function.getResultTypes()[index], function.getResultAttrDict(index),
                  "output" + std::to_string(index));
}

} // namespace onnxrule::graph
