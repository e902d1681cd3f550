// Numbers as text, whatever locale the program has set.
#include "runtime/host/Host.h"

#include <algorithm>
#include <bit>
#include <clocale>
#include <cmath>
#include <limits>

namespace onnxrule::runtime {
namespace {

/// While it lives, this thread writes and reads a decimal point.
class PlainLocale {
public:
  PlainLocale() : plain(newlocale(LC_ALL_MASK, "C", nullptr)), saved(uselocale(plain)) {}
  PlainLocale(const PlainLocale &) = delete;
  PlainLocale &operator=(const PlainLocale &) = delete;
  ~PlainLocale() {
    uselocale(saved);
    freelocale(plain);
  }

private:
  locale_t plain, saved;
};

/// Room for any number's text.
using Digits = char[32];

int64_t keep(CallHeader *header, std::string_view text) {
  Call &call = Call::of(header);
  auto *copy = call.allocateArray<char>(text.size());
  return copy ? call.intern({copy, std::ranges::copy(text, copy).out}) : 0;
}

template <typename Float> Float readFloat(const char *text) {
  if constexpr (sizeof(Float) == sizeof(float))
    return strtof(text, nullptr);
  else
    return strtod(text, nullptr);
}

template <typename Float> int64_t floatToString(CallHeader *call, int64_t bits) {
  auto value = std::bit_cast<double>(bits);
  if (!std::isfinite(value))
    return keep(call, std::isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF");
  PlainLocale locale;
  Digits digits;
  using Limits = std::numeric_limits<Float>;
  for (int count = std::abs(value) < Limits::min() ? 1 : Limits::digits10; count <= Limits::max_digits10; ++count) {
    snprintf(digits, sizeof digits, "%.*g", count, value);
    if (readFloat<Float>(digits) == value)
      break;
  }
  // The same digits at a higher precision come without an exponent up to 1e15.
  if constexpr (sizeof(Float) == sizeof(float))
    snprintf(digits, sizeof digits, "%.15g", readFloat<double>(digits));
  return keep(call, digits);
}

/// The text of a number, ended by a zero byte, or null if it is not one. The caller holds a PlainLocale.
const char *numberIn(Call &call, int64_t id) {
  std::string_view text = call.text(id);
  size_t size = text.find_last_not_of(" \t\n\v\f\r") + 1;
  auto *copy = call.allocateArray<char>(size + 1);
  if (!copy || size == 0)
    return nullptr;
  *std::copy_n(text.begin(), size, copy) = 0;
  char *end = nullptr;
  strtod(copy, &end);
  return end == copy + size ? copy : nullptr;
}

template <typename Float> int64_t stringToFloat(CallHeader *call, int64_t id) {
  PlainLocale locale;
  const char *text = numberIn(Call::of(call), id);
  return text ? std::bit_cast<int64_t>(static_cast<double>(readFloat<Float>(text))) : 0;
}

template <typename Integer> int64_t stringToInteger(CallHeader *call, int64_t id) {
  PlainLocale locale;
  const char *text = numberIn(Call::of(call), id);
  double value = text ? readFloat<double>(text) : 0;
  if (std::isnan(value) || std::abs(value) < 1 || (std::is_unsigned_v<Integer> && value < 0))
    return 0;
  // Plain digits are read exactly, which a double cannot do for all 64-bit integers. These functions saturate.
  char *end = nullptr;
  int64_t exact = std::is_signed_v<Integer> ? strtol(text, &end, 10) : static_cast<int64_t>(strtoul(text, &end, 10));
  if (*end == 0)
    return exact;
  using Limits = std::numeric_limits<Integer>;
  if (value >= static_cast<double>(Limits::max()))
    return static_cast<int64_t>(Limits::max());
  return static_cast<int64_t>(static_cast<Integer>(std::max<double>(value, Limits::min())));
}

} // namespace

int64_t onnxrule_host_i64_to_string(CallHeader *call, int64_t value) {
  Digits digits;
  snprintf(digits, sizeof digits, "%ld", value);
  return keep(call, digits);
}

int64_t onnxrule_host_u64_to_string(CallHeader *call, int64_t value) {
  Digits digits;
  snprintf(digits, sizeof digits, "%lu", static_cast<uint64_t>(value));
  return keep(call, digits);
}

int64_t onnxrule_host_f32_to_string(CallHeader *call, int64_t value) { return floatToString<float>(call, value); }
int64_t onnxrule_host_f64_to_string(CallHeader *call, int64_t value) { return floatToString<double>(call, value); }

int64_t onnxrule_host_string_is_number(CallHeader *call, int64_t text) {
  PlainLocale locale;
  return numberIn(Call::of(call), text) != nullptr;
}

int64_t onnxrule_host_string_to_i64(CallHeader *call, int64_t text) { return stringToInteger<int64_t>(call, text); }
int64_t onnxrule_host_string_to_u64(CallHeader *call, int64_t text) { return stringToInteger<uint64_t>(call, text); }
int64_t onnxrule_host_string_to_f32(CallHeader *call, int64_t text) { return stringToFloat<float>(call, text); }
int64_t onnxrule_host_string_to_f64(CallHeader *call, int64_t text) { return stringToFloat<double>(call, text); }

} // namespace onnxrule::runtime
