// Windows and OS/2 bitmaps: with a palette or bit fields, plain or run-length encoded.
#include "runtime/host/image/Decoders.h"

#include <algorithm>
#include <bit>

namespace onnxrule::runtime {
namespace {

class BmpReader {
public:
  explicit BmpReader(Bytes bytes) : bytes(bytes) {}

  bool decode(Canvas &canvas) {
    pixels = readHeader() ? canvas.allocate(height, width) : nullptr;
    return pixels && (isRunLength() ? readRuns() : readRows());
  }

private:
  enum Compression : uint8_t { Plain, Runs8, Runs4, BitFields };
  static constexpr size_t fileHeaderSize = 14, os2HeaderSize = 12, windowsHeaderSize = 40;

  /// Little-endian, and zero past the end.
  [[nodiscard]] uint32_t field(size_t offset, size_t size) const {
    uint32_t value = 0;
    ByteStream{bytes, offset}.read(&value, size);
    return value;
  }

  /// Number `x` of the values of `depth` bits from `offset` on, which fill each byte from its top.
  [[nodiscard]] uint32_t packedAt(size_t offset, size_t x) const {
    if (depth >= 8)
      return field(offset + x * depth / 8, depth / 8);
    return field(offset + x * depth / 8, 1) >> (8 - depth - x * depth % 8) & ((1 << depth) - 1);
  }

  [[nodiscard]] bool isRunLength() const {
    return (compression == Runs8 && depth == 8) || (compression == Runs4 && depth == 4);
  }

  bool readHeader() {
    start = field(10, 4);
    size_t headerSize = field(14, 4);
    bool isOs2 = headerSize == os2HeaderSize;
    width = isOs2 ? field(18, 2) : int64_t{static_cast<int32_t>(field(18, 4))};
    height = isOs2 ? field(20, 2) : int64_t{static_cast<int32_t>(field(22, 4))};
    isTopDown = height < 0;
    height = std::abs(height);
    depth = field(isOs2 ? 24 : 28, 2);
    compression = isOs2 ? uint32_t{Plain} : field(30, 4);
    palette = fileHeaderSize + headerSize;
    paletteStride = isOs2 ? 3 : 4;
    for (size_t channel = 0; channel < 3; ++channel) {
      uint32_t usual = depth == 16 ? 0x7c00 >> 5 * channel : 0xff0000 >> 8 * channel;
      masks[channel] = compression == BitFields ? field(fileHeaderSize + windowsHeaderSize + 4 * channel, 4) : usual;
    }
    bool isDepthValid = depth == 24 || (std::has_single_bit(depth) && depth <= 32);
    return (isOs2 || headerSize >= windowsHeaderSize) && isDepthValid &&
           (compression == Plain || (compression == BitFields && depth >= 16) || isRunLength());
  }

  /// `row` counts in the file's order. Pixels outside the image are dropped.
  void put(int64_t row, int64_t x, uint32_t value) {
    if (row >= height || x >= width)
      return;
    uint32_t colour = depth <= 8 ? field(palette + value * paletteStride, 3) : value;
    uint8_t *pixel = pixels + ((isTopDown ? row : height - 1 - row) * width + x) * 3;
    for (uint32_t mask : masks) {
      int shift = std::countr_zero(mask) % 32;
      *pixel++ = scaleToByte((colour & mask) >> shift, mask >> shift);
    }
  }

  bool readRows() {
    size_t rowBytes = (width * depth + 7) / 8, stride = roundUp(rowBytes, 4);
    if (start + (height - 1) * stride + rowBytes > bytes.size())
      return false;
    for (int64_t row = 0; row < height; ++row)
      for (int64_t x = 0; x < width; ++x)
        put(row, x, packedAt(start + row * stride, x));
    return true;
  }

  bool readRuns() {
    enum Escape : uint8_t { EndOfRow, EndOfImage, Move };
    std::fill_n(pixels, height * width * 3, 0);
    int64_t row = 0, x = 0;
    for (size_t at = start; at + 2 <= bytes.size();) {
      uint32_t count = bytes[at], code = bytes[at + 1];
      at += 2;
      if (count) {
        for (size_t i = 0; i < count; ++i)
          put(row, x++, packedAt(at - 1, i % (8 / depth)));
      } else if (code == EndOfRow) {
        ++row;
        x = 0;
      } else if (code == EndOfImage) {
        return true;
      } else if (code == Move) {
        x += field(at++, 1);
        row += field(at++, 1);
      } else {
        for (size_t i = 0; i < code; ++i)
          put(row, x++, packedAt(at, i));
        at += roundUp(size_t{code} * depth, 16) / 8;
      }
    }
    return row >= height;
  }

  Bytes bytes;
  size_t start = 0, palette = 0, paletteStride = 0;
  int64_t width = 0, height = 0;
  bool isTopDown = false;
  uint32_t depth = 0, compression = Plain;
  /// Of red, green and blue.
  uint32_t masks[3] = {};
  uint8_t *pixels = nullptr;
};

} // namespace

bool decodeBmp(Bytes bytes, Canvas &canvas) { return BmpReader(bytes).decode(canvas); }

} // namespace onnxrule::runtime
