// One decoder for each image format. Each gives 8-bit RGB, drops any alpha, and returns false if it cannot.
#pragma once

#include "runtime/core/Call.h"

#include <span>

namespace onnxrule::runtime {

using Bytes = std::span<const uint8_t>;

/// Where a decoder puts its pixels.
struct Canvas {
  /// A few bytes can claim any size, so larger images count as undecodable.
  static constexpr int64_t maxPixels = int64_t{1} << 28;
  static bool allows(int64_t height, int64_t width) { return height > 0 && width > 0 && width <= maxPixels / height; }

  /// Rows from the top, with no gaps. Null if that size is not allowed or cannot be had.
  uint8_t *allocate(int64_t height, int64_t width);

  Call &call;
  BoxedTensor *image = nullptr;
};

/// Spreads the range from 0 to `highest` over a byte's.
inline uint8_t scaleToByte(uint64_t sample, uint64_t highest) {
  return highest ? ((sample < highest ? sample : highest) * 255 + highest / 2) / highest : 0;
}

bool decodeBmp(Bytes bytes, Canvas &canvas);
bool decodeJpeg(Bytes bytes, Canvas &canvas);
bool decodeJpeg2000(Bytes bytes, Canvas &canvas);
bool decodePng(Bytes bytes, Canvas &canvas);
bool decodePnm(Bytes bytes, Canvas &canvas);
bool decodeTiff(Bytes bytes, Canvas &canvas);
bool decodeWebp(Bytes bytes, Canvas &canvas);

/// A position in bytes, for the libraries that read through callbacks.
struct ByteStream {
  static ByteStream &of(void *stream) { return *static_cast<ByteStream *>(stream); }

  /// Gives how many bytes there were.
  size_t read(void *target, size_t count) {
    if (position >= bytes.size())
      return 0;
    count = count < bytes.size() - position ? count : bytes.size() - position;
    memcpy(target, bytes.data() + position, count);
    position += count;
    return count;
  }

  Bytes bytes;
  size_t position = 0;
};

} // namespace onnxrule::runtime
