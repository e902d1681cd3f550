// Numbers as text, whatever locale the program has set.
#include "runtime/host/Host.h"

#include <dragonbox/dragonbox.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

namespace onnxrule::runtime {
namespace {

/// Has room for any number's text.
class Spelling {
public:
  Spelling &add(std::string_view text) {
    size += text.copy(characters + size, text.size());
    return *this;
  }
  template <std::integral Integer> Spelling &add(Integer value) {
    size = std::to_chars(characters + size, std::end(characters), value).ptr - characters;
    return *this;
  }
  [[nodiscard]] std::string_view text() const { return {characters, size}; }

  int64_t intern(CallHeader *header) const {
    Call &call = Call::of(header);
    auto *copy = call.allocateArray<char>(size);
    return copy ? call.intern({copy, std::ranges::copy(text(), copy).out}) : 0;
  }

private:
  char characters[32] = {};
  size_t size = 0;
};

/// The fewest digits that read back as `value`, laid out as printf's %g does with a precision of at least 15.
template <typename Float> Spelling spell(Float value) {
  Spelling result;
  if (std::isnan(value))
    return result.add("NaN");
  result.add(std::signbit(value) ? "-" : "");
  if (std::isinf(value) || value == 0)
    return result.add(value == 0 ? "0" : "INF");

  auto decimal = jkj::dragonbox::to_decimal(value);
  Spelling significand = Spelling().add(decimal.significand);
  std::string_view digits = significand.text();
  constexpr std::string_view zeros = "000000000000000";
  int count = static_cast<int>(digits.size());
  int power = count + decimal.exponent - 1;
  auto addWithPoint = [&](int whole) -> Spelling & {
    return result.add({digits.begin(), digits.begin() + whole})
        .add(whole < count ? "." : "")
        .add({digits.begin() + whole, digits.end()});
  };
  if (power < -4 || power >= std::max(count, 15))
    return addWithPoint(1).add(power < 0 ? "e-" : "e+").add(std::abs(power) < 10 ? "0" : "").add(std::abs(power));
  if (power < 0)
    return result.add("0.").add(zeros.substr(0, -power - 1)).add(digits);
  return addWithPoint(std::min(power + 1, count)).add(zeros.substr(0, std::max(decimal.exponent, 0)));
}

/// Without the white space around it, and without a plus sign.
std::string_view numberIn(CallHeader *call, int64_t id) {
  std::string_view text = Call::of(call).text(id);
  while (!text.empty() && isSpace(text.front()))
    text.remove_prefix(1);
  while (!text.empty() && isSpace(text.back()))
    text.remove_suffix(1);
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  return text;
}

template <typename Float> std::optional<Float> readFloat(std::string_view text) {
  Float value = 0;
  auto [end, error] = fast_float::from_chars(text.begin(), text.end(), value);
  return error != std::errc::invalid_argument && end == text.end() ? std::optional(value) : std::nullopt;
}

template <typename Integer> Integer readInteger(std::string_view text) {
  // Plain digits are read exactly, which a double cannot do for all 64-bit integers.
  Integer exact = 0;
  if (auto [end, error] = std::from_chars(text.begin(), text.end(), exact); error == std::errc() && end == text.end())
    return exact;
  double value = readFloat<double>(text).value_or(0);
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<double>(Limits::max()))
    return Limits::max();
  return std::isnan(value) ? 0 : static_cast<Integer>(std::max<double>(value, Limits::min()));
}

} // namespace

int64_t onnxrule_host_i64_to_string(CallHeader *call, int64_t value) { return Spelling().add(value).intern(call); }

int64_t onnxrule_host_u64_to_string(CallHeader *call, int64_t value) {
  return Spelling().add(static_cast<uint64_t>(value)).intern(call);
}

int64_t onnxrule_host_f32_to_string(CallHeader *call, int64_t value) {
  return spell(static_cast<float>(std::bit_cast<double>(value))).intern(call);
}

int64_t onnxrule_host_f64_to_string(CallHeader *call, int64_t value) {
  return spell(std::bit_cast<double>(value)).intern(call);
}

int64_t onnxrule_host_string_is_number(CallHeader *call, int64_t text) {
  return readFloat<float>(numberIn(call, text)).has_value();
}

int64_t onnxrule_host_string_to_i64(CallHeader *call, int64_t text) {
  return readInteger<int64_t>(numberIn(call, text));
}

int64_t onnxrule_host_string_to_u64(CallHeader *call, int64_t text) {
  return static_cast<int64_t>(readInteger<uint64_t>(numberIn(call, text)));
}

int64_t onnxrule_host_string_to_f32(CallHeader *call, int64_t text) {
  return std::bit_cast<int64_t>(static_cast<double>(readFloat<float>(numberIn(call, text)).value_or(0)));
}

int64_t onnxrule_host_string_to_f64(CallHeader *call, int64_t text) {
  return std::bit_cast<int64_t>(readFloat<double>(numberIn(call, text)).value_or(0));
}

} // namespace onnxrule::runtime
