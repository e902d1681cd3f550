#include "targets/import/Tensors.h"

#include "gen/stage/Limits.h"
#include "targets/import/Unsupported.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Support/MathExtras.h>

#include <bit>
#include <cstring>

namespace onnxrule::importer {

using stage::CompileError;
using stage::DType;
using stage::Port;

static_assert(std::endian::native == std::endian::little, "raw data is used as it lies in the file");

namespace {

/// A few bytes of a file can describe a sparse tensor of any size.
constexpr int64_t freeDenseBytes = int64_t{256} << 20;
constexpr int64_t maxSparseGrowth = 1000;

DType elementType(int32_t code) {
  if (std::optional<DType> type = stage::dtypeFromCode(code))
    return *type;
  std::string name =
      proto::TensorProto::DataType_IsValid(code) ? proto::TensorProto::DataType_Name(code) : std::to_string(code);
  throw Unsupported("element type " + name + " is not supported");
}

int64_t elementCount(llvm::ArrayRef<int64_t> shape) {
  if (shape.size() > stage::maxRank)
    throw CompileError("it has rank " + std::to_string(shape.size()) + ", and the limit is " +
                       std::to_string(stage::maxRank));
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0)
      throw CompileError("it has a dim of " + std::to_string(size));
    if (llvm::MulOverflow(count, std::max<int64_t>(size, 1), count) || count > stage::maxDim)
      throw CompileError("its dims are too large: they multiply to more than 2^47");
  }
  return llvm::is_contained(shape, 0) ? 0 : count;
}

void expectCount(size_t found, size_t needed, const char *unit) {
  if (found != needed)
    throw CompileError("it holds " + std::to_string(found) + " " + unit + ", but its shape needs " +
                       std::to_string(needed));
}

std::byte *allocate(size_t bytes) { return stage::allocateConstant(std::max<size_t>(bytes, 1)); }

/// The low `width` bytes of each value, which is what raw data would hold.
template <typename Field> const std::byte *narrow(const Field &values, size_t width, size_t size) {
  expectCount(values.size(), size / width, "values");
  if (size != 0 && width == sizeof(values[0]))
    return reinterpret_cast<const std::byte *>(values.data());
  std::byte *bytes = allocate(size);
  for (int position = 0; position < values.size(); ++position)
    std::memcpy(bytes + position * width, &values[position], width);
  return bytes;
}

/// The `size` bytes of a tensor that is not of strings, with narrow types still packed.
const std::byte *packedBytes(ModelFile &file, const proto::TensorProto &tensor, DType type, size_t size) {
  if (std::optional<llvm::StringRef> raw = file.rawData(tensor, size)) {
    expectCount(raw->size(), size, "bytes");
    return size == 0 ? allocate(0) : reinterpret_cast<const std::byte *>(raw->data());
  }
  size_t width = stage::byteSize(type);
  switch (type) {
  case DType::F32:
    return narrow(tensor.float_data(), width, size);
  case DType::F64:
    return narrow(tensor.double_data(), width, size);
  case DType::I64:
    return narrow(tensor.int64_data(), width, size);
  case DType::U32:
  case DType::U64:
    return narrow(tensor.uint64_data(), width, size);
  default:
    return narrow(tensor.int32_data(), width, size);
  }
}

const std::byte *readElements(ModelFile &file, const proto::TensorProto &tensor, DType type, int64_t count) {
  if (type == DType::String) {
    expectCount(tensor.string_data_size(), count, "strings");
    std::byte *ids = allocate(count * stage::byteSize(type));
    for (auto [position, text] : llvm::enumerate(tensor.string_data()))
      stage::constToMemory(stage::stringConst(text), ids + position * stage::byteSize(type));
    return ids;
  }
  // Only raw data packs the 6-bit types.
  int bits = stage::bitWidth(type) == 6 && tensor.int32_data_size() != 0 ? 8 : stage::bitWidth(type);
  const std::byte *packed = packedBytes(file, tensor, type, (count * bits + 7) / 8);
  if (bits >= 8 && type != DType::Bool)
    return packed;
  std::byte *elements = allocate(count);
  for (int64_t position = 0; position < count; ++position) {
    int64_t first = position * bits;
    int pair = std::to_integer<int>(packed[first / 8]) | (std::to_integer<int>(packed[(first + bits - 1) / 8]) << 8);
    int element = (pair >> (first % 8)) & ((1 << bits) - 1);
    elements[position] = static_cast<std::byte>(type == DType::Bool ? std::min(element, 1) : element);
  }
  return elements;
}

/// Some exporters write one of these for every dim that they don't know, which does not make those dims equal.
bool isPlaceholder(const std::string &dimName) {
  return dimName == "?" || dimName == "*" || dimName == "-1" || dimName == "None";
}

template <typename TensorType> std::optional<Port> readTensorType(const TensorType &tensor) {
  if (tensor.elem_type() == proto::TensorProto::UNDEFINED)
    return std::nullopt;
  Port port{.type = elementType(tensor.elem_type())};
  if (!tensor.has_shape())
    return port;
  port.shape.emplace();
  for (const proto::TensorShapeProto::Dimension &dim : tensor.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0)
      port.shape->push_back({.size = dim.dim_value()});
    else
      port.shape->push_back({.name = isPlaceholder(dim.dim_param()) ? "" : dim.dim_param()});
  }
  elementCount(llvm::map_to_vector(*port.shape, [](const Port::Dim &dim) { return std::max<int64_t>(dim.size, 1); }));
  return port;
}

std::optional<Port> inside(Port::Kind kind, std::optional<Port> content) {
  if (content)
    content->nesting.insert(content->nesting.begin(), kind);
  return content;
}

} // namespace

TensorData readTensor(ModelFile &file, const proto::TensorProto &tensor) {
  if (tensor.has_segment())
    throw Unsupported("tensors stored in segments are not supported");
  TensorData result{elementType(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}};
  result.data = readElements(file, tensor, result.type, elementCount(result.shape));
  return result;
}

TensorData readTensor(ModelFile &file, const proto::SparseTensorProto &sparse) {
  TensorData values = readTensor(file, sparse.values());
  TensorData dense{values.type, {sparse.dims().begin(), sparse.dims().end()}};
  int64_t count = elementCount(dense.shape), valueCount = elementCount(values.shape);
  int bytes = stage::byteSize(dense.type);
  if (file.addSparseExcess((count - maxSparseGrowth * valueCount) * bytes) > freeDenseBytes)
    throw CompileError("made dense, the sparse tensors may take at most 256 MiB and 1,000 times their values");
  std::byte *data = allocate(count * bytes);
  dense.data = data;
  if (valueCount == 0)
    return dense;

  // Each value has either one position in the flattened tensor, or one coordinate for each axis.
  TensorData indices = readTensor(file, sparse.indices());
  llvm::ArrayRef<int64_t> extents = indices.shape.size() == 1 ? llvm::ArrayRef(count) : llvm::ArrayRef(dense.shape);
  if (indices.type != DType::I64 || elementCount(indices.shape) != valueCount * static_cast<int64_t>(extents.size()))
    throw CompileError("its sparse indices must be i64, with a position or coordinates for each value");
  const std::byte *next = indices.data;
  for (int64_t value = 0; value < valueCount; ++value) {
    int64_t position = 0;
    for (int64_t extent : extents) {
      int64_t index = 0;
      std::memcpy(&index, next, sizeof index);
      next += sizeof index;
      if (index < 0 || index >= extent)
        throw CompileError("its sparse index " + std::to_string(index) + " is outside the tensor");
      position = position * extent + index;
    }
    std::memcpy(data + position * bytes, values.data + value * bytes, bytes);
  }
  return dense;
}

std::optional<Port> readType(const proto::TypeProto &type) {
  switch (type.value_case()) {
  case proto::TypeProto::kTensorType:
    return readTensorType(type.tensor_type());
  case proto::TypeProto::kSparseTensorType:
    return readTensorType(type.sparse_tensor_type());
  case proto::TypeProto::kSequenceType:
    return inside(Port::Kind::Sequence, readType(type.sequence_type().elem_type()));
  case proto::TypeProto::kOptionalType:
    return inside(Port::Kind::Optional, readType(type.optional_type().elem_type()));
  case proto::TypeProto::kMapType: {
    std::optional<Port> values = readType(type.map_type().value_type());
    if (!values)
      return std::nullopt;
    if (values->nesting.front() != Port::Kind::Tensor)
      throw CompileError("a map's values must be scalars");
    return Port{.nesting = {Port::Kind::Map}, .type = values->type, .keyType = elementType(type.map_type().key_type())};
  }
  case proto::TypeProto::kOpaqueType:
    throw Unsupported("opaque types are not supported");
  case proto::TypeProto::VALUE_NOT_SET:
    break;
  }
  return std::nullopt;
}

} // namespace onnxrule::importer
