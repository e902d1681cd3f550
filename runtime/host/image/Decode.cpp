#include "runtime/host/Host.h"
#include "runtime/host/image/Decoders.h"

namespace onnxrule::runtime {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view signature;
  bool (*decode)(Bytes bytes, Canvas &canvas);
};

constexpr Format formats[] = {
    {"\xff\xd8\xff"sv, decodeJpeg},
    {"\x89PNG"sv, decodePng},
    {"RIFF"sv, decodeWebp},
    {"II"sv, decodeTiff},
    {"MM"sv, decodeTiff},
    {"\0\0\0\x0cjP  "sv, decodeJpeg2000},
    {"\xff\x4f\xff\x51"sv, decodeJpeg2000},
    {"BM"sv, decodeBmp},
    {"P"sv, decodePnm},
};

BoxedTensor *newImage(Call &call, int64_t height, int64_t width) {
  const int64_t dims[] = {height, width, 3};
  return call.newTensor(ONNXRULE_U8, 3, dims);
}

} // namespace

uint8_t *Canvas::allocate(int64_t height, int64_t width) {
  image = allows(height, width) ? newImage(call, height, width) : nullptr;
  return image ? static_cast<uint8_t *>(image->data) : nullptr;
}

int64_t onnxrule_host_image_decode(CallHeader *header, int64_t bytes) {
  Call &call = Call::of(header);
  const auto &encoded = viewHandle<BoxedTensor>(bytes);
  size_t size = call.failed ? 0 : countElements(encoded.dims, encoded.rank);
  Canvas canvas = {call};
  for (const Format &format : formats)
    if (std::string_view(static_cast<const char *>(encoded.data), size).starts_with(format.signature) &&
        format.decode({static_cast<const uint8_t *>(encoded.data), size}, canvas))
      return handleOf(canvas.image);
  BoxedTensor *empty = newImage(call, 0, 0);
  return empty ? handleOf(empty) : failedHandle();
}

} // namespace onnxrule::runtime
