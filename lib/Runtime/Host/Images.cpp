// Decodes JPEG and PNG files. As in TensorFlow, each op takes either format.

#include "BuiltinTable.h"
#include "Numeric.h"

#include <cstdio>
#include <jpeglib.h>
// After jpeglib.h, whose settings it reads.
#include <jerror.h>
#include <png.h>

using namespace dv::rt;

/// A small file can claim any size.
static Tensor allocateImage(DType dtype, int64_t height, int64_t width,
                            int64_t channels) {
  constexpr int64_t kMaxValues = int64_t{1} << 29;
  if (countElements(Shape{height, width, channels}) >= kMaxValues)
    fail("an image of ", width, " by ", height, " pixels is too large");
  return Tensor::zeros(dtype, {height, width, channels});
}

// Both libraries report errors through a function that must not return. The
// exceptions pass through their frames, which hold nothing to release.

static Tensor decodeJpeg(const Call &call, std::string_view file,
                         int64_t channels) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors)};
  errors.error_exit = [](j_common_ptr common) {
    char message[JMSG_LENGTH_MAX];
    common->err->format_message(common, message);
    fail("the JPEG file is damaged: ", message);
  };
  errors.emit_message = [](j_common_ptr common, int) {
    if (common->err->msg_code == JWRN_JPEG_EOF)
      common->err->error_exit(common);
  };
  jpeg_create_decompress(&jpeg);
  std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> guard(
      &jpeg, jpeg_destroy_decompress);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char *>(file.data()),
               file.size());
  jpeg_read_header(&jpeg, TRUE);
  if (channels == 0)
    channels = std::min(jpeg.num_components, 3);
  if ((channels != 1 && channels != 3) || jpeg.num_components > 3)
    fail("a JPEG file must be grey or RGB, and be read as 1 or 3 channels");
  jpeg.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg.scale_denom = call.get<int64_t>("ratio", 1);
  jpeg.do_fancy_upsampling = call.get<int64_t>("fancy_upscaling", 1) != 0;
  jpeg.dct_method =
      call.get<std::string>("dct_method", "") == "INTEGER_ACCURATE"
          ? JDCT_ISLOW
          : JDCT_IFAST;
  jpeg_calc_output_dimensions(&jpeg);
  Tensor image =
      allocateImage(DType::U8, jpeg.output_height, jpeg.output_width, channels);
  jpeg_start_decompress(&jpeg);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row =
        &image
             .values<uint8_t>()[jpeg.output_scanline * image.dim(1) * channels];
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  return image;
}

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
} // namespace

static Tensor decodePng(std::string_view file, int64_t channels, bool isDeep) {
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
  if (channels == 0)
    channels = colors == PNG_COLOR_TYPE_PALETTE
                   ? 3 + (png_get_valid(png, reader.info, PNG_INFO_tRNS) != 0)
                   : png_get_channels(png, reader.info);
  png_set_expand(png);
  if (channels % 2 == 0)
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  else
    png_set_strip_alpha(png);
  if (channels > 2)
    png_set_gray_to_rgb(png);
  else if (colors & PNG_COLOR_MASK_COLOR)
    png_set_rgb_to_gray(png, 1, 0.299, 0.587);
  if (isDeep) {
    png_set_expand_16(png);
    png_set_swap(png);
  } else {
    png_set_strip_16(png);
  }
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, reader.info);
  Tensor image = allocateImage(isDeep ? DType::U16 : DType::U8,
                               png_get_image_height(png, reader.info),
                               png_get_image_width(png, reader.info), channels);
  size_t stride = png_get_rowbytes(png, reader.info);
  if (stride * image.dim(0) != image.getByteSize())
    fail("cannot read a PNG file as ", channels, " channels");
  for (int64_t row = 0; row < passes * image.dim(0); ++row)
    png_read_row(png,
                 reinterpret_cast<png_bytep>(image.getBytes() +
                                             row % image.dim(0) * stride),
                 nullptr);
  return image;
}

static void decodeImage(Call &call) {
  const std::string &file = call.text(0);
  auto channels = call.get<int64_t>("channels", 0);
  DType dtype = call.resultTypes[0].dtype;
  bool isPng = file.starts_with("\x89PNG");
  if (!isPng && !file.starts_with("\xff\xd8\xff"))
    fail("the image is neither a JPEG nor a PNG file");
  Tensor image = isPng ? decodePng(file, channels, dtype != DType::U8)
                       : decodeJpeg(call, file, channels);
  if (image.getDType() == dtype) {
    call.results = {image};
    return;
  }
  std::vector<double> values = widen<double>(image);
  double white = isPng ? 65535 : 255;
  for (double &value : values)
    value = dtype == DType::U16 ? value * 256 : value / white;
  call.addReals(values, image.getShape());
}

void dv::rt::addImageBuiltins(BuiltinTable &table) {
  table["DecodeImage"] = table["DecodeJpeg"] = table["DecodePng"] = decodeImage;
}
