#include "runtime/run/Values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <sstream>

namespace onnxrule::runtime {
namespace {

constexpr size_t shownElements = 8;

template <typename T> T elementAt(const onnxrule_value &tensor, size_t index) {
  return static_cast<const T *>(tensor.data)[index];
}

std::string_view bytesAt(const onnxrule_value &tensor, size_t index) {
  if (tensor.type == ONNXRULE_STRING)
    return stringAt(tensor, index);
  size_t size = onnxrule_type_size(tensor.type);
  return {static_cast<const char *>(tensor.data) + index * size, size};
}

double halfToDouble(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                     : exponent     ? std::ldexp(1024 + fraction, exponent - 25)
                                    : std::ldexp(fraction, -24);
  return bits >> 15 ? -magnitude : magnitude;
}

std::optional<double> floatAt(const onnxrule_value &tensor, size_t index) {
  switch (tensor.type) {
  case ONNXRULE_F64:
    return elementAt<double>(tensor, index);
  case ONNXRULE_F32:
    return elementAt<float>(tensor, index);
  case ONNXRULE_F16:
    return halfToDouble(elementAt<uint16_t>(tensor, index));
  case ONNXRULE_BF16:
    return std::bit_cast<float>(uint32_t(elementAt<uint16_t>(tensor, index)) << 16);
  default:
    return std::nullopt;
  }
}

/// Floats of 8 bits and fewer are shown as their bits.
std::string formatElement(const onnxrule_value &tensor, size_t index) {
  std::string_view bytes = bytesAt(tensor, index);
  std::string_view type = onnxrule_type_name(tensor.type);
  std::ostringstream text;
  if (tensor.type == ONNXRULE_STRING) {
    text << std::quoted(bytes);
  } else if (std::optional<double> number = floatAt(tensor, index)) {
    text << *number;
  } else {
    uint64_t bits = 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    if (type.starts_with('i')) {
      int unused = 64 - std::stoi(std::string(type.substr(1)));
      text << (int64_t(bits << unused) >> unused);
    } else {
      text << std::showbase << (type.starts_with('f') ? std::hex : std::dec) << bits;
    }
  }
  return text.str();
}

/// All of a value but its contents.
std::string outline(const onnxrule_value &value) {
  if (value.kind == ONNXRULE_SEQUENCE)
    return "a sequence of " + std::to_string(value.item_count);
  if (value.kind == ONNXRULE_OPTIONAL)
    return value.item_count ? "an optional" : "an empty optional";
  if (value.kind == ONNXRULE_MAP)
    return "a map";
  std::string text = onnxrule_type_name(value.type) + std::string("[");
  for (size_t axis = 0; axis < value.rank; ++axis)
    text += (axis ? ", " : "") + std::to_string(value.dims[axis]);
  return text + "]";
}

bool agree(const onnxrule_value &actual, const onnxrule_value &expected, size_t index, Tolerance tolerance) {
  std::optional<double> got = floatAt(actual, index), wanted = floatAt(expected, index);
  if (!wanted)
    return bytesAt(actual, index) == bytesAt(expected, index);
  if (!std::isfinite(*wanted))
    return *got == *wanted || (std::isnan(*got) && std::isnan(*wanted));
  return std::abs(*got - *wanted) <= tolerance.absolute + tolerance.relative * std::abs(*wanted);
}

} // namespace

template <typename T> T *ValueStore::copy(std::span<const T> items) {
  auto *place = static_cast<T *>(memory.allocate(items.size_bytes() + 1, alignof(T)));
  std::ranges::copy(items, place);
  return place;
}

onnxrule_value ValueStore::makeTensor(onnxrule_type type, std::span<const int64_t> dims) {
  void *data = memory.allocate(elementCount(dims) * onnxrule_type_size(type) + 1, 64);
  return {.kind = ONNXRULE_TENSOR, .type = type, .rank = dims.size(), .dims = copy(dims), .data = data};
}

onnxrule_value ValueStore::makeGroup(onnxrule_kind kind, std::span<const onnxrule_value> items) {
  return {.kind = kind, .item_count = items.size(), .items = copy(items)};
}

onnxrule_string ValueStore::makeString(std::string_view text) { return {copy<char>(text), text.size()}; }

std::string readFile(const std::filesystem::path &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    throw std::runtime_error(std::strerror(file ? EISDIR : errno));
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

size_t elementCount(std::span<const int64_t> dims) {
  constexpr size_t limit = size_t(1) << 56;
  size_t count = 1;
  for (int64_t dim : dims)
    if (dim < 0 || __builtin_mul_overflow(count, dim, &count) || count > limit)
      throw std::runtime_error("its shape is negative or too large");
  return count;
}

std::string_view stringAt(const onnxrule_value &tensor, size_t index) {
  auto string = elementAt<onnxrule_string>(tensor, index);
  return {string.data, string.size};
}

std::string summarize(const onnxrule_value &value) {
  bool isTensor = value.kind == ONNXRULE_TENSOR;
  size_t count = isTensor ? elementCount(dimsOf(value)) : value.item_count;
  std::string text = outline(value);
  for (size_t k = 0; k < std::min(count, shownElements); ++k)
    text += isTensor ? " " + formatElement(value, k) : " (" + summarize(value.items[k]) + ")";
  return count > shownElements ? text + " ..." : text;
}

std::optional<std::string> compare(const onnxrule_value &actual, const onnxrule_value &expected, Tolerance tolerance) {
  if (outline(actual) != outline(expected))
    return "it is " + outline(actual) + ", expected " + outline(expected);
  for (size_t k = 0; k < expected.item_count; ++k)
    if (std::optional<std::string> difference = compare(actual.items[k], expected.items[k], tolerance))
      return "in item " + std::to_string(k) + ", " + *difference;
  if (expected.kind == ONNXRULE_TENSOR)
    for (size_t k = 0, count = elementCount(dimsOf(expected)); k < count; ++k)
      if (!agree(actual, expected, k, tolerance))
        return "element " + std::to_string(k) + " is " + formatElement(actual, k) + ", expected " +
               formatElement(expected, k);
  return std::nullopt;
}

} // namespace onnxrule::runtime
