#include "runtime/run/TestData.h"

#include <cstring>
#include <vector>

namespace onnxrule::runtime {
namespace {

// Field numbers in onnx.proto and onnx-data.proto.
enum TensorField {
  Dims = 1,
  DataType = 2,
  Floats = 4,
  Int32s = 5,
  Strings = 6,
  Int64s = 7,
  Raw = 9,
  Doubles = 10,
  UInt64s = 11
};
enum MapField { KeyType = 2, IntegerKeys = 3, StringKeys = 4, MapValues = 5 };
/// Where SequenceProto and OptionalProto keep items, by their onnxrule_kind.
constexpr int itemFields[] = {3, 5, 7, 6};

enum WireType { Varint = 0, Fixed64 = 1, LengthDelimited = 2, Fixed32 = 5 };

[[noreturn]] void malformed() { throw std::runtime_error("it is not the protobuf message that the model calls for"); }

uint64_t takeVarint(std::string_view &bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    unsigned char byte = bytes.front();
    bytes.remove_prefix(1);
    value |= uint64_t(byte & 0x7f) << shift;
    if (byte < 0x80)
      return value;
  }
  malformed();
}

/// The bytes of each occurrence of a field.
std::vector<std::string_view> fieldOf(std::string_view message, uint64_t number) {
  std::vector<std::string_view> found;
  while (!message.empty()) {
    uint64_t tag = takeVarint(message), wire = tag & 7, size = wire == Fixed64 ? 8 : 4;
    if (wire == Varint) {
      std::string_view rest = message;
      takeVarint(rest);
      size = message.size() - rest.size();
    } else if (wire == LengthDelimited) {
      size = takeVarint(message);
    } else if (wire != Fixed64 && wire != Fixed32) {
      malformed();
    }
    if (size > message.size())
      malformed();
    if (tag >> 3 == number)
      found.push_back(message.substr(0, size));
    message.remove_prefix(size);
  }
  return found;
}

/// A repeated field's values are the same bytes whether or not they are packed.
std::string joined(std::string_view message, int number) {
  std::string bytes;
  for (std::string_view part : fieldOf(message, number))
    bytes += part;
  return bytes;
}

std::vector<int64_t> integersOf(std::string_view message, int number) {
  std::vector<int64_t> values;
  std::string bytes = joined(message, number);
  for (std::string_view rest = bytes; !rest.empty();)
    values.push_back(takeVarint(rest));
  return values;
}

onnxrule_type typeIn(std::string_view message, int number) {
  std::vector<int64_t> codes = integersOf(message, number);
  if (codes.empty() || codes.back() < ONNXRULE_F32 || codes.back() > ONNXRULE_F6E3M2)
    malformed();
  return onnxrule_type(codes.back());
}

std::string lowBytesOf(const std::vector<int64_t> &values, size_t size) {
  std::string bytes;
  for (const int64_t &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), size);
  return bytes;
}

void checkCount(size_t found, size_t expected) {
  if (found != expected)
    throw std::runtime_error("its data does not match its shape");
}

onnxrule_value makeStrings(const std::vector<std::string_view> &strings, std::span<const int64_t> dims,
                           ValueStore &store) {
  checkCount(strings.size(), elementCount(dims));
  onnxrule_value tensor = store.makeTensor(ONNXRULE_STRING, dims);
  for (size_t k = 0; k < strings.size(); ++k)
    static_cast<onnxrule_string *>(tensor.data)[k] = store.makeString(strings[k]);
  return tensor;
}

/// The bits that an element takes in a TensorProto, which packs the types below 8 bits.
size_t packedBits(onnxrule_type type, bool isRaw) {
  if (type == ONNXRULE_U2 || type == ONNXRULE_I2)
    return 2;
  if (type == ONNXRULE_U4 || type == ONNXRULE_I4 || type == ONNXRULE_F4E2M1)
    return 4;
  return isRaw && (type == ONNXRULE_F6E2M3 || type == ONNXRULE_F6E3M2) ? 6 : 8 * onnxrule_type_size(type);
}

onnxrule_value makeNumbers(std::string_view bytes, onnxrule_type type, std::span<const int64_t> dims, ValueStore &store,
                           bool isRaw = false) {
  size_t bits = packedBits(type, isRaw);
  size_t count = elementCount(dims);
  checkCount(bytes.size(), (count * bits + 7) / 8);
  onnxrule_value tensor = store.makeTensor(type, dims);
  auto *data = static_cast<char *>(tensor.data);
  if (bits >= 8)
    bytes.copy(data, bytes.size());
  else
    for (size_t k = 0; k < count; ++k) {
      uint16_t pair = 0;
      bytes.copy(reinterpret_cast<char *>(&pair), sizeof(pair), k * bits / 8);
      data[k] = static_cast<char>(pair >> k * bits % 8 & ((1 << bits) - 1));
    }
  return tensor;
}

onnxrule_value parseTensor(std::string_view message, ValueStore &store) {
  std::vector<int64_t> dims = integersOf(message, Dims);
  onnxrule_type type = typeIn(message, DataType);
  if (type == ONNXRULE_STRING)
    return makeStrings(fieldOf(message, Strings), dims, store);
  std::string bytes;
  for (int field : {Raw, Floats, Doubles})
    bytes += joined(message, field);
  bool isRaw = !bytes.empty();
  for (int field : {Int32s, Int64s, UInt64s})
    bytes += lowBytesOf(integersOf(message, field), onnxrule_type_size(type));
  return makeNumbers(bytes, type, dims, store, isRaw);
}

onnxrule_value parseMap(std::string_view message, onnxrule_type valueType, ValueStore &store) {
  std::string sequence = joined(message, MapValues), bytes;
  std::vector<std::string_view> strings, values = fieldOf(sequence, itemFields[ONNXRULE_TENSOR]);
  for (std::string_view value : values) {
    onnxrule_value scalar = parseTensor(value, store);
    if (scalar.type != valueType || elementCount(dimsOf(scalar)) != 1)
      malformed();
    if (valueType == ONNXRULE_STRING)
      strings.push_back(stringAt(scalar, 0));
    else
      bytes.append(static_cast<const char *>(scalar.data), onnxrule_type_size(valueType));
  }
  const int64_t dims[] = {int64_t(values.size())};
  onnxrule_type keyType = typeIn(message, KeyType);
  const onnxrule_value items[] = {
      keyType == ONNXRULE_STRING
          ? makeStrings(fieldOf(message, StringKeys), dims, store)
          : makeNumbers(lowBytesOf(integersOf(message, IntegerKeys), onnxrule_type_size(keyType)), keyType, dims,
                        store),
      valueType == ONNXRULE_STRING ? makeStrings(strings, dims, store) : makeNumbers(bytes, valueType, dims, store)};
  return store.makeGroup(ONNXRULE_MAP, items);
}

onnxrule_value parseNested(std::string_view message, const onnxrule_port &port, size_t level, ValueStore &store) {
  onnxrule_kind kind = port.nesting[level];
  if (kind == ONNXRULE_TENSOR)
    return parseTensor(message, store);
  if (kind == ONNXRULE_MAP)
    return parseMap(message, port.type, store);
  std::vector<onnxrule_value> items;
  for (std::string_view item : fieldOf(message, itemFields[port.nesting[level + 1]]))
    items.push_back(parseNested(item, port, level + 1, store));
  return store.makeGroup(kind, items);
}

} // namespace

onnxrule_value parseProto(std::string_view file, const onnxrule_port &port, ValueStore &store) {
  return parseNested(file, port, 0, store);
}

} // namespace onnxrule::runtime
