#include "runtime/run/Npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <vector>

namespace onnxrule::runtime {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t headerAlignment = 64;

constexpr std::pair<onnxrule_type, std::string_view> typeCodes[] = {
    {ONNXRULE_F16, "f2"}, {ONNXRULE_F32, "f4"}, {ONNXRULE_F64, "f8"}, {ONNXRULE_I8, "i1"},
    {ONNXRULE_I16, "i2"}, {ONNXRULE_I32, "i4"}, {ONNXRULE_I64, "i8"}, {ONNXRULE_U8, "u1"},
    {ONNXRULE_U16, "u2"}, {ONNXRULE_U32, "u4"}, {ONNXRULE_U64, "u8"}, {ONNXRULE_BOOL, "b1"}};

std::string codeOf(onnxrule_type type) {
  for (auto [known, code] : typeCodes)
    if (known == type)
      return std::string(code);
  return "V" + std::to_string(onnxrule_type_size(type));
}

onnxrule_type typeOf(std::string_view code, onnxrule_type expected) {
  if (code.starts_with('U') || code.starts_with('S'))
    return ONNXRULE_STRING;
  if (code == "f1") // How ml_dtypes writes this one type.
    return ONNXRULE_F8E5M2;
  for (auto [type, known] : typeCodes)
    if (known == code)
      return type;
  if (expected != ONNXRULE_STRING && code == codeOf(expected))
    return expected;
  throw std::runtime_error("its elements have NumPy's type '" + std::string(code) + "', which is not " +
                           onnxrule_type_name(expected));
}

std::string_view take(std::string_view &file, size_t count, size_t size = 1) {
  if (count > file.size() / size)
    throw std::runtime_error("it is cut short");
  std::string_view taken = file.substr(0, count * size);
  file.remove_prefix(taken.size());
  return taken;
}

/// The header is a Python dict. This is the text of an entry, between `open` and `close`.
std::string_view entryOf(std::string_view header, const std::string &key, char open, char close) {
  size_t begin = header.find(open, header.find(':', header.find("'" + key + "'")));
  size_t end = begin == header.npos ? begin : header.find(close, begin + 1);
  if (end == header.npos)
    throw std::runtime_error("its header has no " + key);
  return header.substr(begin + 1, end - begin - 1);
}

std::vector<int64_t> numbersIn(std::string_view text) {
  std::vector<int64_t> numbers;
  for (size_t at = 0; (at = text.find_first_of("-0123456789", at)) != text.npos;) {
    auto [end, error] = std::from_chars(&text[at], text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc())
      throw std::runtime_error("its header has a malformed number");
    at = end - text.data();
  }
  return numbers;
}

/// Where the element with this row-major index lies in column-major order.
size_t columnMajorIndex(size_t index, std::span<const int64_t> dims) {
  size_t result = 0;
  for (size_t axis = dims.size(); axis--; index /= dims[axis])
    result = result * dims[axis] + index % dims[axis];
  return result;
}

std::string toUtf8(std::string_view utf32) {
  std::string text;
  for (size_t at = 0; at < utf32.size(); at += sizeof(char32_t)) {
    char32_t point = 0;
    std::memcpy(&point, &utf32[at], sizeof point);
    int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    text += char(trailing ? 0xff80 >> trailing | point >> 6 * trailing : point);
    while (trailing--)
      text += char(0x80 | (point >> 6 * trailing & 0x3f));
  }
  return text;
}

std::u32string toUtf32(std::string_view utf8) {
  std::u32string points;
  for (unsigned char byte : utf8) {
    int leadingOnes = std::countl_one(byte);
    if (leadingOnes == 1 && !points.empty())
      points.back() = points.back() << 6 | (byte & 0x3f);
    else
      points += char32_t(byte & 0x7f >> leadingOnes);
  }
  return points;
}

} // namespace

onnxrule_value parseNpy(std::string_view file, onnxrule_type expected, ValueStore &store) {
  if (!file.starts_with(magic))
    throw std::runtime_error("it is not a .npy file");
  size_t lengthSize = take(file, magic.size() + 2)[magic.size()] == 1 ? 2 : 4, headerSize = 0;
  std::memcpy(&headerSize, take(file, lengthSize).data(), lengthSize);
  std::string_view header = take(file, headerSize);

  std::string_view code = entryOf(header, "descr", '\'', '\'');
  bool bigEndian = take(code, 1) == ">";
  bool columnMajor = entryOf(header, "fortran_order", ' ', ',') == "True";
  std::vector<int64_t> dims = numbersIn(entryOf(header, "shape", '(', ')'));
  onnxrule_type type = typeOf(code, expected);
  bool wide = code.starts_with('U');
  size_t unit = type != ONNXRULE_STRING ? onnxrule_type_size(type) : wide ? sizeof(char32_t) : 1;
  size_t size = type != ONNXRULE_STRING ? unit : unit * elementCount(numbersIn(code));
  // NumPy gives empty strings a width of 1. With none, a few bytes would stand for any number of them.
  if (size == 0)
    throw std::runtime_error("its strings have a width of 0");
  size_t count = elementCount(dims);
  std::string_view data = take(file, count, size);

  onnxrule_value tensor = store.makeTensor(type, dims);
  std::string element;
  for (size_t k = 0; k < count; ++k) {
    element = data.substr((columnMajor ? columnMajorIndex(k, dims) : k) * size, size);
    for (auto at = element.begin(); bigEndian && at != element.end(); at += unit)
      std::reverse(at, at + unit);
    if (type == ONNXRULE_STRING) {
      std::string text = wide ? toUtf8(element) : element;
      text.erase(text.find_last_not_of('\0') + 1);
      static_cast<onnxrule_string *>(tensor.data)[k] = store.makeString(text);
    } else {
      element.copy(static_cast<char *>(tensor.data) + k * size, size);
    }
  }
  return tensor;
}

void writeNpy(const std::filesystem::path &path, const onnxrule_value &tensor) {
  size_t count = elementCount(dimsOf(tensor));
  std::string code = codeOf(tensor.type);
  std::string_view data(static_cast<const char *>(tensor.data), count * onnxrule_type_size(tensor.type));
  std::u32string padded;
  if (tensor.type == ONNXRULE_STRING) {
    size_t width = 1;
    for (size_t k = 0; k < count; ++k)
      width = std::max(width, toUtf32(stringAt(tensor, k)).size());
    for (size_t k = 0; k < count; ++k)
      padded.append(toUtf32(stringAt(tensor, k))).resize((k + 1) * width);
    code = "U" + std::to_string(width);
    data = {reinterpret_cast<const char *>(padded.data()), padded.size() * sizeof(char32_t)};
  }

  std::string header = "{'descr': '<" + code + "', 'fortran_order': False, 'shape': (";
  for (int64_t dim : dimsOf(tensor))
    header += std::to_string(dim) + ",";
  header += "), }";
  size_t used = magic.size() + 4 + header.size() + 1;
  header += std::string(-used % headerAlignment, ' ') + "\n";

  std::ofstream file(path, std::ios::binary);
  file << magic << '\1' << '\0' << char(header.size()) << char(header.size() >> 8) << header << data << std::flush;
  if (!file)
    throw std::runtime_error("cannot write " + path.string() + ": " + std::strerror(errno));
}

} // namespace onnxrule::runtime
