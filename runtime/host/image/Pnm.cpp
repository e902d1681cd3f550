// Netpbm's bitmaps, graymaps and pixmaps: P1 to P3 in decimal, and P4 to P6 in binary.
#include "runtime/host/image/Decoders.h"

#include <algorithm>

namespace onnxrule::runtime {
namespace {

/// Each function gives -1 if the file ends or holds something else.
class PnmReader {
public:
  explicit PnmReader(Bytes bytes) : rest(bytes) {}

  int64_t byte() {
    int value = peek();
    rest = rest.subspan(value >= 0);
    return value;
  }

  int64_t binary(bool isWide) {
    int64_t high = isWide ? byte() : 0, low = byte();
    return low < 0 ? -1 : high << 8 | low;
  }

  int64_t decimal(int mostDigits = 18) {
    for (bool inComment = false; peek() >= 0 && (inComment || peek() == '#' || peek() <= ' '); byte())
      inComment = peek() == '#' || (inComment && peek() != '\n' && peek() != '\r');
    int64_t value = -1;
    for (; mostDigits > 0 && peek() >= '0' && peek() <= '9'; --mostDigits)
      value = std::max<int64_t>(value, 0) * 10 + byte() - '0';
    return value;
  }

  /// Rows start on a byte.
  int64_t bit(int64_t x) {
    if (x % 8 == 0)
      bits = byte();
    return bits < 0 ? -1 : bits >> (7 - x % 8) & 1;
  }

private:
  [[nodiscard]] int peek() const { return rest.empty() ? -1 : rest.front(); }

  Bytes rest;
  int64_t bits = 0;
};

} // namespace

bool decodePnm(Bytes bytes, Canvas &canvas) {
  PnmReader reader(bytes.subspan(1));
  int64_t variant = reader.byte() - '0';
  if (variant < 1 || variant > 6)
    return false;
  bool isBinary = variant > 3, isBitmap = variant % 3 == 1, isColour = variant % 3 == 0;
  int64_t width = reader.decimal(), height = reader.decimal(), highest = isBitmap ? 1 : reader.decimal();
  if (highest < 1 || highest > 65535 || reader.byte() > ' ')
    return false;

  auto readSample = [&](int64_t x) {
    if (isBitmap)
      return isBinary ? reader.bit(x) : reader.decimal(1);
    return isBinary ? reader.binary(highest > 255) : reader.decimal();
  };
  uint8_t *target = canvas.allocate(height, width);
  for (int64_t y = 0; target && y < height; ++y) {
    for (int64_t x = 0, sample = 0; x < width; ++x) {
      for (int channel = 0; channel < 3; ++channel) {
        if (channel == 0 || isColour)
          sample = readSample(x);
        if (sample < 0)
          return false;
        // In a bitmap, 1 is black.
        *target++ = scaleToByte(isBitmap ? sample == 0 : sample, highest);
      }
    }
  }
  return target != nullptr;
}

} // namespace onnxrule::runtime
