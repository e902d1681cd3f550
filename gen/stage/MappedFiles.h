// Constants that lie in mapped files, whose pages need not stay in memory once they have been read.
#pragma once

#include <cstddef>
#include <span>

namespace onnxrule::stage {

/// Records a read-only mapping of a file that lasts until the process ends.
void addMappedFile(std::span<const std::byte> mapping);

/// If `bytes` are in such a mapping, takes their pages out of this process's memory. They can still be read.
void releasePages(std::span<const std::byte> bytes);

/// How much of a large constant to work through between two calls of that.
constexpr size_t releaseInterval = size_t{64} << 20;

} // namespace onnxrule::stage
