#include "gen/stage/DType.h"

#include <algorithm>
#include <array>

namespace onnxrule::stage {
namespace {

struct Entry {
  DType type;
  std::string_view name;
  int bits;
};

constexpr auto entries = std::to_array<Entry>({
    {DType::F32, "f32", 32},
    {DType::U8, "u8", 8},
    {DType::I8, "i8", 8},
    {DType::U16, "u16", 16},
    {DType::I16, "i16", 16},
    {DType::I32, "i32", 32},
    {DType::I64, "i64", 64},
    {DType::String, "string", 64},
    {DType::Bool, "bool", 8},
    {DType::F16, "f16", 16},
    {DType::F64, "f64", 64},
    {DType::U32, "u32", 32},
    {DType::U64, "u64", 64},
    {DType::BF16, "bf16", 16},
    {DType::F8E4M3FN, "f8e4m3fn", 8},
    {DType::F8E4M3FNUZ, "f8e4m3fnuz", 8},
    {DType::F8E5M2, "f8e5m2", 8},
    {DType::F8E5M2FNUZ, "f8e5m2fnuz", 8},
    {DType::U4, "u4", 4},
    {DType::I4, "i4", 4},
    {DType::F4E2M1, "f4e2m1", 4},
    {DType::F8E8M0, "f8e8m0", 8},
    {DType::U2, "u2", 2},
    {DType::I2, "i2", 2},
    {DType::F6E2M3, "f6e2m3", 6},
    {DType::F6E3M2, "f6e3m2", 6},
});

const Entry &entryOf(DType type) { return *std::ranges::find(entries, type, &Entry::type); }

} // namespace

std::string_view nameOf(DType type) { return entryOf(type).name; }

int bitWidth(DType type) { return entryOf(type).bits; }

std::optional<DType> dtypeNamed(std::string_view name) {
  const auto *found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? std::nullopt : std::optional(found->type);
}

std::optional<DType> dtypeFromCode(int64_t code) {
  for (const Entry &entry : entries)
    if (static_cast<int64_t>(entry.type) == code)
      return entry.type;
  return std::nullopt;
}

} // namespace onnxrule::stage
