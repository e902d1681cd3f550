#include "targets/graph/onnx/Constants.h"

#include "targets/graph/onnx/Dialect.h"
#include "targets/graph/onnx/Types.h"

#include <mlir/IR/AsmState.h>
#include <mlir/IR/DialectResourceBlobManager.h>

#include <cstring>

namespace onnxrule::graph {

using stage::CompileError;
using stage::DType;

namespace {

/// Larger constants are resources, which MLIR neither hashes nor copies.
constexpr int64_t maxInlineElements = 64;

llvm::StringRef stringAt(const std::byte *element) {
  uint64_t id = 0;
  std::memcpy(&id, element, sizeof id);
  return stage::stringTable()[id];
}

mlir::TypedAttr elementAt(mlir::Type type, const std::byte *element, int bytes) {
  if (llvm::isa<onnx::StringType>(type))
    return mlir::StringAttr::get(stringAt(element), type);
  uint64_t word = 0;
  std::memcpy(&word, element, bytes);
  llvm::APInt bits = llvm::APInt(64, word).trunc(type.getIntOrFloatBitWidth());
  if (auto floatType = llvm::dyn_cast<mlir::FloatType>(type))
    return mlir::FloatAttr::get(type, llvm::APFloat(floatType.getFloatSemantics(), bits));
  return mlir::IntegerAttr::get(type, bits);
}

void storeElement(mlir::Attribute attribute, std::byte *element, int bytes) {
  if (auto text = llvm::dyn_cast<mlir::StringAttr>(attribute))
    return stage::constToMemory(stage::stringConst(text.getValue()), element);
  auto real = llvm::dyn_cast<mlir::FloatAttr>(attribute);
  llvm::APInt bits = real ? real.getValue().bitcastToAPInt() : llvm::cast<mlir::IntegerAttr>(attribute).getValue();
  uint64_t word = bits.getZExtValue();
  std::memcpy(element, &word, bytes);
}

const std::byte *dataOf(mlir::ElementsAttr elements, DType type) {
  int bytes = stage::byteSize(type);
  size_t size = elements.getNumElements() * bytes;
  if (size == 0)
    return stage::allocateConstant(1);
  if (auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(elements)) {
    if (type == DType::String || resource.getData().size() != size)
      throw CompileError("the contents of " + textOf(resource) + " are missing");
    return reinterpret_cast<const std::byte *>(resource.getData().data());
  }
  auto dense = llvm::dyn_cast<mlir::DenseElementsAttr>(elements);
  if (!dense)
    throw CompileError("a constant must be dense or a dense resource");
  std::byte *data = stage::allocateConstant(size);
  for (auto [position, element] : llvm::enumerate(dense.getValues<mlir::Attribute>()))
    storeElement(element, data + position * bytes, bytes);
  return data;
}

} // namespace

mlir::ElementsAttr elementsOf(mlir::MLIRContext *context, DType type, llvm::ArrayRef<int64_t> shape,
                              const std::byte *data, llvm::StringRef name) {
  auto tensorType = mlir::RankedTensorType::get(shape, typeOf(context, type));
  int64_t count = tensorType.getNumElements();
  int bytes = stage::byteSize(type);
  if (type == DType::String) {
    llvm::SmallVector<llvm::StringRef> strings;
    for (int64_t position = 0; position < count; ++position)
      strings.push_back(stringAt(data + position * bytes));
    return mlir::DenseElementsAttr::get(tensorType, strings);
  }
  if (count > maxInlineElements) {
    llvm::ArrayRef<char> contents(reinterpret_cast<const char *>(data), count * bytes);
    return mlir::DenseResourceElementsAttr::get(tensorType, name.empty() ? "weight" : name,
                                                mlir::UnmanagedAsmResourceBlob::allocateWithAlign(contents, 1));
  }
  llvm::SmallVector<mlir::Attribute> elements;
  for (int64_t position = 0; position < count; ++position)
    elements.push_back(elementAt(tensorType.getElementType(), data + position * bytes, bytes));
  return mlir::DenseElementsAttr::get(tensorType, elements);
}

stage::Tensor *constantTensor(mlir::ElementsAttr elements) {
  DType type = dtypeOf(elements.getElementType());
  return stage::newConstant(type, elements.getShapedType().getShape(), dataOf(elements, type));
}

mlir::TypedAttr attributeOf(mlir::MLIRContext *context, stage::Expr constant) {
  std::array<std::byte, 8> element{};
  stage::constToMemory(constant, element.data());
  return elementAt(typeOf(context, constant->type), element.data(), stage::byteSize(constant->type));
}

stage::Expr constantScalar(mlir::Attribute attribute) {
  if (!llvm::isa<mlir::IntegerAttr, mlir::FloatAttr, mlir::StringAttr>(attribute))
    throw CompileError(textOf(attribute) + " is not a scalar");
  DType type = dtypeOf(llvm::cast<mlir::TypedAttr>(attribute).getType());
  if (llvm::isa<mlir::StringAttr>(attribute) != (type == DType::String))
    throw CompileError(textOf(attribute) + " does not have the type of its value");
  std::array<std::byte, 8> element{};
  storeElement(attribute, element.data(), stage::byteSize(type));
  return stage::constFromMemory(type, element.data());
}

} // namespace onnxrule::graph
