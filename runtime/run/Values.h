// Makes, prints and compares the values that onnx-run handles. Faults are thrown as std::runtime_error.
#pragma once

#include "runtime/include/onnxrule.h"

#include <filesystem>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>

namespace onnxrule::runtime {

/// Owns everything that the values made from it point at.
class ValueStore {
public:
  /// Its elements are left to be filled.
  onnxrule_value makeTensor(onnxrule_type type, std::span<const int64_t> dims);
  onnxrule_value makeGroup(onnxrule_kind kind, std::span<const onnxrule_value> items);
  onnxrule_string makeString(std::string_view text);

private:
  template <typename T> T *copy(std::span<const T> items);

  std::pmr::monotonic_buffer_resource memory;
};

std::string readFile(const std::filesystem::path &path);

/// Refuses dims that are negative or overflow.
size_t elementCount(std::span<const int64_t> dims);
inline std::span<const int64_t> dimsOf(const onnxrule_value &tensor) { return {tensor.dims, tensor.rank}; }
inline std::span<const onnxrule_value> itemsOf(const onnxrule_value &value) { return {value.items, value.item_count}; }
std::string_view stringAt(const onnxrule_value &tensor, size_t index);

/// Such as "f32[2, 3] 1 2 3 4 5 6", cut short if it is long.
std::string summarize(const onnxrule_value &value);

struct Tolerance {
  double relative = 1e-3, absolute = 1e-7;
};

/// How the values differ, if they do. The tolerance applies to floats of 16 bits and more; the rest must be equal.
std::optional<std::string> compare(const onnxrule_value &actual, const onnxrule_value &expected, Tolerance tolerance);

} // namespace onnxrule::runtime
