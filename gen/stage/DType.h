// Element types of tensors and scalars.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace onnxrule::stage {

/// Numbered as in ONNX's TensorProto. In memory, a type below 8 bits takes the low bits of one byte, and a string is a
/// 64-bit id, equal for equal text.
enum class DType : uint8_t {
  F32 = 1,
  U8,
  I8,
  U16,
  I16,
  I32,
  I64,
  String,
  Bool,
  F16,
  F64,
  U32,
  U64,
  BF16 = 16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  U4,
  I4,
  F4E2M1,
  F8E8M0,
  U2,
  I2,
  F6E2M3,
  F6E3M2,
};

/// The name that rules use, such as "f32".
std::string_view nameOf(DType type);
std::optional<DType> dtypeNamed(std::string_view name);
std::optional<DType> dtypeFromCode(int64_t code);
int bitWidth(DType type);
inline int byteSize(DType type) { return (bitWidth(type) + 7) / 8; }

/// The types that have arithmetic.
inline bool isFloat(DType type) { return type == DType::F32 || type == DType::F64; }
inline bool isSigned(DType type) {
  return type == DType::I8 || type == DType::I16 || type == DType::I32 || type == DType::I64;
}
inline bool isUnsigned(DType type) {
  return type == DType::U8 || type == DType::U16 || type == DType::U32 || type == DType::U64;
}
inline bool isInteger(DType type) { return isSigned(type) || isUnsigned(type); }

/// Types that `cast` converts, but that compute as f32.
inline bool isHalf(DType type) { return type == DType::F16 || type == DType::BF16; }

} // namespace onnxrule::stage
