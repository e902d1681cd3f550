// The formats that a library decodes.
#include "runtime/host/image/Decoders.h"

#include <algorithm>
#include <csetjmp>

#include <jpeglib.h>
#include <openjpeg.h>
#include <png.h>
#include <tiffio.h>
#include <webp/decode.h>

#include <jerror.h>

namespace onnxrule::runtime {
namespace {

// libjpeg and libpng report errors only by longjmp. No frame that it skips has a destructor.
// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)

[[noreturn]] void abandonJpeg(j_common_ptr decoder) { longjmp(*static_cast<jmp_buf *>(decoder->client_data), 1); }

bool readJpeg(jpeg_decompress_struct &decoder, Bytes bytes, Canvas &canvas) {
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, bytes.data(), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  bool isCmyk = decoder.num_components == 4;
  decoder.out_color_space = isCmyk ? JCS_CMYK : JCS_RGB;
  size_t width = decoder.image_width;
  uint8_t *pixels = canvas.allocate(decoder.image_height, decoder.image_width);
  auto *inks = canvas.call.allocateArray<uint8_t>(isCmyk ? 4 * width : 0);
  if (!pixels || !inks)
    return false;
  jpeg_start_decompress(&decoder);
  for (; decoder.output_scanline < decoder.output_height; pixels += 3 * width) {
    jpeg_read_scanlines(&decoder, isCmyk ? &inks : &pixels, 1);
    // Files store inks inverted, as Adobe's do.
    for (size_t x = 0; isCmyk && x < width; ++x)
      for (size_t channel = 0; channel < 3; ++channel)
        pixels[3 * x + channel] = (inks[4 * x + channel] * inks[4 * x + 3] + 127) / 255;
  }
  return true;
}

bool readPng(png_structp decoder, png_infop info, Canvas &canvas) {
  if (setjmp(png_jmpbuf(decoder)))
    return false;
  png_read_info(decoder, info);
  png_set_expand(decoder);
  png_set_scale_16(decoder);
  png_set_strip_alpha(decoder);
  png_set_gray_to_rgb(decoder);
  int passes = png_set_interlace_handling(decoder);
  png_read_update_info(decoder, info);
  int64_t height = png_get_image_height(decoder, info), width = png_get_image_width(decoder, info);
  uint8_t *pixels = canvas.allocate(height, width);
  if (!pixels)
    return false;
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t y = 0; y < height; ++y)
      png_read_row(decoder, pixels + y * width * 3, nullptr);
  return true;
}

bool readTiff(TIFF *file, Canvas &canvas) {
  uint32_t height = 0, width = 0;
  TIFFGetField(file, TIFFTAG_IMAGELENGTH, &height);
  TIFFGetField(file, TIFFTAG_IMAGEWIDTH, &width);
  uint8_t *pixels = canvas.allocate(height, width);
  if (!pixels)
    return false;
  // Declaring alpha as already applied keeps libtiff from multiplying the colours by it.
  uint16_t extraCount = 0, *extras = nullptr, applied = EXTRASAMPLE_ASSOCALPHA;
  if (TIFFGetField(file, TIFFTAG_EXTRASAMPLES, &extraCount, &extras) && extraCount == 1)
    TIFFSetField(file, TIFFTAG_EXTRASAMPLES, 1, &applied);

  size_t count = size_t{height} * width;
  auto *packed = static_cast<uint32_t *>(calloc(count, sizeof(uint32_t)));
  bool isRead = packed && TIFFReadRGBAImageOriented(file, width, height, packed, ORIENTATION_TOPLEFT, /*stop=*/1);
  for (size_t i = 0; isRead && i < count; ++i) {
    *pixels++ = TIFFGetR(packed[i]);
    *pixels++ = TIFFGetG(packed[i]);
    *pixels++ = TIFFGetB(packed[i]);
  }
  free(packed);
  return isRead;
}

/// A component may have fewer samples than the first one, which sets the image's size.
uint8_t sampleAt(const opj_image_t &image, unsigned number, uint64_t y, uint64_t x) {
  const opj_image_comp_t &first = image.comps[0], &component = image.comps[number];
  y = std::min<uint64_t>(y * first.dy / component.dy, component.h - 1);
  x = std::min<uint64_t>(x * first.dx / component.dx, component.w - 1);
  int64_t levels = int64_t{1} << component.prec;
  int64_t sample = component.data[y * component.w + x] + (component.sgnd ? levels / 2 : 0);
  return scaleToByte(std::max<int64_t>(sample, 0), levels - 1);
}

void convertYccToRgb(uint8_t *pixel) {
  double luma = pixel[0], blue = pixel[1] - 128, red = pixel[2] - 128;
  for (double level : {luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue})
    *pixel++ = static_cast<uint8_t>(std::clamp(level + 0.5, 0.0, 255.0));
}

bool convertJpeg2000(const opj_image_t &image, Canvas &canvas) {
  auto isUsable = [](const opj_image_comp_t &part) { return part.data && part.w && part.h && part.prec <= 32; };
  if (image.numcomps == 0 || !std::all_of(image.comps, image.comps + image.numcomps, isUsable))
    return false;
  bool isColour = image.numcomps >= 3;
  uint8_t *pixel = canvas.allocate(image.comps[0].h, image.comps[0].w);
  for (uint64_t y = 0; pixel && y < image.comps[0].h; ++y) {
    for (uint64_t x = 0; x < image.comps[0].w; ++x, pixel += 3) {
      for (unsigned channel = 0; channel < 3; ++channel)
        pixel[channel] = sampleAt(image, isColour ? channel : 0, y, x);
      if (isColour && image.color_space == OPJ_CLRSPC_SYCC)
        convertYccToRgb(pixel);
    }
  }
  return pixel != nullptr;
}

opj_stream_t *openJpeg2000(ByteStream &source) {
  opj_stream_t *stream = opj_stream_default_create(OPJ_TRUE);
  opj_stream_set_user_data(stream, &source, nullptr);
  opj_stream_set_user_data_length(stream, source.bytes.size());
  opj_stream_set_read_function(stream, [](void *target, OPJ_SIZE_T count, void *self) {
    size_t read = ByteStream::of(self).read(target, count);
    return read ? read : static_cast<OPJ_SIZE_T>(-1);
  });
  opj_stream_set_skip_function(stream, [](OPJ_OFF_T count, void *self) {
    ByteStream::of(self).position += count;
    return count;
  });
  opj_stream_set_seek_function(stream, [](OPJ_OFF_T position, void *self) {
    ByteStream::of(self).position = position;
    return OPJ_TRUE;
  });
  return stream;
}

} // namespace

bool decodeJpeg(Bytes bytes, Canvas &canvas) {
  jpeg_decompress_struct decoder{};
  jpeg_error_mgr errors;
  jmp_buf escape;
  decoder.err = jpeg_std_error(&errors);
  decoder.client_data = &escape;
  errors.error_exit = abandonJpeg;
  // libjpeg only warns of a truncated file, and makes up the rest.
  errors.emit_message = [](j_common_ptr self, int) {
    if (self->err->msg_code == JWRN_JPEG_EOF)
      abandonJpeg(self);
  };
  volatile bool isRead = false;
  if (!setjmp(escape))
    isRead = readJpeg(decoder, bytes, canvas);
  jpeg_destroy_decompress(&decoder);
  return isRead;
}

// NOLINTEND(modernize-avoid-setjmp-longjmp)

bool decodePng(Bytes bytes, Canvas &canvas) {
  png_structp decoder = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp self, png_const_charp) { png_longjmp(self, 1); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(decoder);
  ByteStream source = {bytes};
  png_set_read_fn(decoder, &source, [](png_structp self, png_bytep target, size_t count) {
    if (ByteStream::of(png_get_io_ptr(self)).read(target, count) != count)
      png_error(self, "truncated");
  });
  bool isRead = info && readPng(decoder, info, canvas);
  png_destroy_read_struct(&decoder, &info, nullptr);
  return isRead;
}

bool decodeWebp(Bytes bytes, Canvas &canvas) {
  int width = 0, height = 0;
  uint8_t *pixels = WebPGetInfo(bytes.data(), bytes.size(), &width, &height) ? canvas.allocate(height, width) : nullptr;
  return pixels && WebPDecodeRGBInto(bytes.data(), bytes.size(), pixels, size_t{3} * width * height, 3 * width);
}

bool decodeTiff(Bytes bytes, Canvas &canvas) {
  TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
  if (!options)
    return false;
  auto ignore = [](TIFF *, void *, const char *, const char *, va_list) { return 1; };
  TIFFOpenOptionsSetErrorHandlerExtR(options, ignore, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options, ignore, nullptr);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options, 4 * Canvas::maxPixels);

  ByteStream source = {bytes};
  auto read = [](thandle_t self, void *target, tmsize_t count) {
    return static_cast<tmsize_t>(ByteStream::of(self).read(target, count));
  };
  auto write = [](thandle_t, void *, tmsize_t) -> tmsize_t { return -1; };
  auto seek = [](thandle_t self, toff_t offset, int origin) -> toff_t {
    ByteStream &stream = ByteStream::of(self);
    stream.position = offset + (origin == SEEK_CUR ? stream.position : origin == SEEK_END ? stream.bytes.size() : 0);
    return stream.position;
  };
  auto close = [](thandle_t) { return 0; };
  auto size = [](thandle_t self) -> toff_t { return ByteStream::of(self).bytes.size(); };
  TIFF *file = TIFFClientOpenExt("", "rm", &source, read, write, seek, close, size, nullptr, nullptr, options);
  TIFFOpenOptionsFree(options);
  if (!file)
    return false;
  bool isRead = readTiff(file, canvas);
  TIFFClose(file);
  return isRead;
}

bool decodeJpeg2000(Bytes bytes, Canvas &canvas) {
  ByteStream source = {bytes};
  opj_stream_t *stream = openJpeg2000(source);
  opj_codec_t *codec = opj_create_decompress(bytes.front() == 0xff ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  opj_image_t *image = nullptr;
  bool isRead = stream && opj_setup_decoder(codec, &parameters) && opj_read_header(stream, codec, &image) &&
                Canvas::allows(image->y1 - image->y0, image->x1 - image->x0) && image->numcomps <= 4 &&
                opj_decode(codec, stream, image) && convertJpeg2000(*image, canvas);
  opj_image_destroy(image);
  opj_destroy_codec(codec);
  opj_stream_destroy(stream);
  return isRead;
}

} // namespace onnxrule::runtime
