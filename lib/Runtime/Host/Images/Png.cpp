// Reads and writes PNG files with libpng. It reports errors through a function
// that must not return. The exceptions pass through its frames, which hold
// nothing to release.

#include "Host/Images/Codecs.h"

#include <png.h>
#include <zlib.h>

using namespace dv::rt;

namespace {
struct PngReader {
  PngReader() = default;
  PngReader(const PngReader &) = delete;
  PngReader &operator=(const PngReader &) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp message) {
        fail("the PNG file is damaged: ", message);
      },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
};

struct PngWriter {
  PngWriter() = default;
  PngWriter(const PngWriter &) = delete;
  PngWriter &operator=(const PngWriter &) = delete;
  ~PngWriter() { png_destroy_write_struct(&png, &info); }

  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, png_const_charp message) {
        fail("cannot write a PNG file: ", message);
      },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
};
} // namespace

Tensor dv::rt::decodePng(std::string_view file, int64_t channels,
                         bool is16Bit) {
  PngReader reader;
  png_structp png = reader.png;
  png_set_read_fn(
      png, &file, [](png_structp png, png_bytep target, size_t size) {
        auto &rest = *static_cast<std::string_view *>(png_get_io_ptr(png));
        if (rest.copy(reinterpret_cast<char *>(target), size) != size)
          png_error(png, "it is cut short");
        rest.remove_prefix(size);
      });
  png_read_info(png, reader.info);
  int colors = png_get_color_type(png, reader.info);
  if (channels == 0 && colors == PNG_COLOR_TYPE_PALETTE)
    channels = png_get_valid(png, reader.info, PNG_INFO_tRNS) ? 4 : 3;
  else if (channels == 0)
    channels = png_get_channels(png, reader.info);
  png_set_expand(png);
  if (channels % 2 == 0)
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  else
    png_set_strip_alpha(png);
  if (channels > 2)
    png_set_gray_to_rgb(png);
  else if (colors & PNG_COLOR_MASK_COLOR)
    png_set_rgb_to_gray(png, 1, 0.299, 0.587);
  if (is16Bit) {
    png_set_expand_16(png);
    png_set_swap(png);
  } else {
    png_set_strip_16(png);
  }
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  Tensor image =
      allocateImage(is16Bit ? DType::U16 : DType::U8,
                    {png_get_image_height(png, reader.info),
                     png_get_image_width(png, reader.info), channels});
  size_t stride = png_get_rowbytes(png, reader.info);
  if (stride * image.dim(0) != image.getByteSize())
    fail("cannot read a PNG file as ", channels, " channels");
  auto *pixels = reinterpret_cast<png_bytep>(image.getBytes());
  for (int pass = 0; pass < passes; ++pass)
    for (int64_t row = 0; row < image.dim(0); ++row)
      png_read_row(png, pixels + row * stride, nullptr);
  return image;
}

std::string dv::rt::encodePng(const Tensor &image, int64_t compression) {
  constexpr int kColorTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                 PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  if (image.dim(2) < 1 || image.dim(2) > 4)
    fail("a PNG file has 1 to 4 channels, not ", image.dim(2));
  if (compression < Z_DEFAULT_COMPRESSION || compression > Z_BEST_COMPRESSION)
    fail("the compression must be from -1 to 9");
  checkImageSize(image.getShape());
  std::string file;
  PngWriter writer;
  png_structp png = writer.png;
  png_set_write_fn(
      png, &file,
      [](png_structp png, png_bytep bytes, size_t size) {
        static_cast<std::string *>(png_get_io_ptr(png))
            ->append(reinterpret_cast<char *>(bytes), size);
      },
      [](png_structp) {});
  png_set_compression_level(png, static_cast<int>(compression));
  png_set_compression_mem_level(png, MAX_MEM_LEVEL);
  png_set_IHDR(png, writer.info, image.dim(1), image.dim(0),
               image.getDType() == DType::U16 ? 16 : 8,
               kColorTypes[image.dim(2) - 1], PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, writer.info);
  png_set_swap(png);
  size_t stride = image.getByteSize() / image.dim(0);
  for (int64_t row = 0; row < image.dim(0); ++row)
    png_write_row(png,
                  reinterpret_cast<png_bytep>(image.getBytes() + row * stride));
  png_write_end(png, nullptr);
  return file;
}
