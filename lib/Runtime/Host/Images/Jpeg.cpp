// Reads and writes JPEG files with libjpeg-turbo. It reports errors through a
// function that must not return. The exceptions pass through its frames, which
// hold nothing to release.

#include "Host/Images/Codecs.h"

#include <array>
#include <cstdio>
#include <jpeglib.h>

using namespace dv::rt;

static jpeg_error_mgr *throwJpegErrors(jpeg_error_mgr &errors) {
  jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr common) {
    char message[JMSG_LENGTH_MAX];
    common->err->format_message(common, message);
    fail(common->is_decompressor ? "the JPEG file is damaged: "
                                 : "cannot write a JPEG file: ",
         message);
  };
  errors.emit_message = [](j_common_ptr, int) {};
  return &errors;
}

namespace {

/// Hands a file to libjpeg, and ends one that is cut short as TensorFlow does.
///
/// When the decoder runs out within a block, `bytes_in_buffer` still holds what
/// was left before that block. TensorFlow then suspends, or to recover, lets
/// the decoder read those bytes again. Only after that does it add the EOI
/// marker.
struct JpegSource : jpeg_source_mgr {
  JpegSource(std::string_view file, bool recovers)
      : jpeg_source_mgr{reinterpret_cast<const JOCTET *>(file.data()),
                        file.size(),
                        [](j_decompress_ptr) {},
                        refill,
                        skip,
                        jpeg_resync_to_restart,
                        [](j_decompress_ptr) {}},
        recovers(recovers) {}

  static boolean refill(j_decompress_ptr jpeg) {
    static constexpr JOCTET kEnd[] = {0xff, JPEG_EOI};
    // No block needs so many. A last byte of 0xff would be read for ever.
    constexpr int kMaxRepeats = 1 << 17;
    auto &source = static_cast<JpegSource &>(*jpeg->src);
    if (source.bytes_in_buffer > 0 && ++source.repeats < kMaxRepeats)
      return source.recovers;
    if (!source.recovers || source.hasEnded)
      fail("the JPEG file is cut short");
    source.hasEnded = true;
    source.next_input_byte = kEnd;
    source.bytes_in_buffer = sizeof kEnd;
    return TRUE;
  }

  static void skip(j_decompress_ptr jpeg, long count) {
    jpeg_source_mgr &source = *jpeg->src;
    if (std::cmp_greater(count, source.bytes_in_buffer)) {
      source.bytes_in_buffer = 0;
      refill(jpeg);
    } else if (count > 0) {
      source.next_input_byte += count;
      source.bytes_in_buffer -= count;
    }
  }

  bool recovers, hasEnded = false;
  int repeats = 0;
};

struct JpegReader {
  JpegReader(std::string_view file, bool recovers) : source(file, recovers) {
    jpeg_create_decompress(&jpeg);
    jpeg.src = &source;
  }
  JpegReader(const JpegReader &) = delete;
  JpegReader &operator=(const JpegReader &) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  jpeg_decompress_struct &readHeader() {
    if (jpeg_read_header(&jpeg, TRUE) != JPEG_HEADER_OK)
      fail("the JPEG file is cut short");
    return jpeg;
  }

  JpegSource source;
  jpeg_error_mgr errors{};
  jpeg_decompress_struct jpeg{.err = throwJpegErrors(errors)};
};

/// Gathers what libjpeg writes.
struct JpegSink : jpeg_destination_mgr {
  JpegSink()
      : jpeg_destination_mgr{nullptr, 0,
                             [](j_compress_ptr jpeg) { take(jpeg, 0); },
                             [](j_compress_ptr jpeg) -> boolean {
                               take(jpeg, kChunk);
                               return TRUE;
                             },
                             [](j_compress_ptr jpeg) {
                               take(jpeg, kChunk - jpeg->dest->free_in_buffer);
                             }} {}

  static void take(j_compress_ptr jpeg, size_t count) {
    auto &sink = static_cast<JpegSink &>(*jpeg->dest);
    sink.file.append(reinterpret_cast<char *>(sink.chunk.data()), count);
    sink.next_output_byte = sink.chunk.data();
    sink.free_in_buffer = kChunk;
  }

  static constexpr size_t kChunk = 4096;
  std::array<JOCTET, kChunk> chunk{};
  std::string file;
};

} // namespace

Shape dv::rt::readJpegShape(std::string_view file) {
  JpegReader reader(file, /*recovers=*/false);
  const jpeg_decompress_struct &jpeg = reader.readHeader();
  return {jpeg.image_height, jpeg.image_width, jpeg.num_components};
}

static void setJpegOptions(const Call &call, jpeg_decompress_struct &jpeg,
                           int64_t channels) {
  if (channels == 1)
    jpeg.out_color_space = JCS_GRAYSCALE;
  else if (channels == 3)
    jpeg.out_color_space = jpeg.num_components == 4 ? JCS_CMYK : JCS_RGB;
  else
    fail("a JPEG file can be read as 1 or 3 channels, not ", channels);
  auto ratio = call.get<int64_t>("ratio", 1);
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8)
    fail("the ratio must be 1, 2, 4 or 8");
  jpeg.scale_denom = ratio;
  jpeg.do_fancy_upsampling = call.get<int64_t>("fancy_upscaling", 1) != 0;
  jpeg.dct_method =
      call.get<std::string>("dct_method", "") == "INTEGER_ACCURATE"
          ? JDCT_ISLOW
          : JDCT_IFAST;
}

/// Adobe's programs store each ink inverted, and mark the file.
static void convertCmykToRgb(const uint8_t *inks, uint8_t *colors,
                             int64_t width, bool isInverted) {
  auto light = [&](uint8_t ink) { return isInverted ? ink : 255 - ink; };
  for (int64_t i = 0; i < width; ++i, inks += 4)
    for (int color = 0; color < 3; ++color)
      *colors++ = light(inks[color]) * light(inks[3]) / 255;
}

/// Fills `image` from the next scanlines, and returns how many the file had. A
/// cropped scanline may start too far left, so its right end is taken.
static int64_t readJpegRows(jpeg_decompress_struct &jpeg, const Tensor &image) {
  int64_t width = image.dim(1), stride = width * image.dim(2);
  std::vector<JSAMPLE> line(size_t{jpeg.output_width} * jpeg.output_components);
  const JSAMPLE *wanted = &line[line.size() - width * jpeg.output_components];
  for (int64_t row = 0; row < image.dim(0); ++row) {
    JSAMPROW start = line.data();
    if (jpeg_read_scanlines(&jpeg, &start, 1) == 0)
      return row;
    uint8_t *target = &image.values<uint8_t>()[row * stride];
    if (jpeg.out_color_space == JCS_CMYK)
      convertCmykToRgb(wanted, target, width, jpeg.saw_Adobe_marker);
    else
      std::copy_n(wanted, stride, target);
  }
  return image.dim(0);
}

Tensor dv::rt::decodeJpeg(const Call &call, std::string_view file,
                          int64_t channels, const Shape &window) {
  JpegReader reader(file, call.get<int64_t>("try_recover_truncated", 0) != 0);
  jpeg_decompress_struct &jpeg = reader.readHeader();
  if (channels == 0)
    channels = std::min(jpeg.num_components, 3);
  setJpegOptions(call, jpeg, channels);
  jpeg_calc_output_dimensions(&jpeg);
  Shape shape = {jpeg.output_height, jpeg.output_width, channels};
  checkImageSize(shape);
  if (!window.empty()) {
    for (int axis = 0; axis < 2; ++axis) {
      int64_t start = window[axis], extent = window[axis + 2];
      if (start < 0 || extent < 1 || extent > shape[axis] - start)
        fail("the crop window ", toString(window), " is not within the image");
      shape[axis] = extent;
    }
  }
  Tensor image = allocateImage(DType::U8, shape);
  if (!jpeg_start_decompress(&jpeg))
    fail("the JPEG file is cut short");
  if (!window.empty()) {
    // This moves the left edge out to the start of a block.
    JDIMENSION left = window[1], width = window[3];
    jpeg_crop_scanline(&jpeg, &left, &width);
    jpeg_skip_scanlines(&jpeg, window[0]);
  }
  int64_t rows = readJpegRows(jpeg, image);
  float fraction = static_cast<float>(rows) / static_cast<float>(shape[0]);
  if (fraction < std::min(call.get<double>("acceptable_fraction", 1.0), 1.0))
    fail("the JPEG file is cut short after ", rows, " of ", shape[0], " rows");
  if (jpeg.output_scanline == jpeg.output_height)
    jpeg_finish_decompress(&jpeg);
  return image;
}

static void setJpegOptions(const Call &call, jpeg_compress_struct &jpeg) {
  jpeg.optimize_coding = call.get<int64_t>("optimize_size", 0) != 0;
  jpeg.density_unit =
      call.get<std::string>("density_unit", "in") == "cm" ? 2 : 1;
  jpeg.X_density = call.get<int64_t>("x_density", 300);
  jpeg.Y_density = call.get<int64_t>("y_density", 300);
  if (call.get<int64_t>("progressive", 0))
    jpeg_simple_progression(&jpeg);
  // Only the first component is ever sampled more finely than the others.
  if (!call.get<int64_t>("chroma_downsampling", 1))
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
}

std::string dv::rt::encodeJpeg(const Call &call, const Tensor &image,
                               int64_t quality) {
  int64_t channels = image.dim(2);
  auto format = call.get<std::string>("format", "");
  bool isGrey = channels == 1 && format != "rgb",
       isColor = channels == 3 && format != "grayscale";
  if (!isGrey && !isColor)
    fail("a JPEG file is 1 channel of grey or 3 of RGB, and this has ",
         channels);
  if (quality < 0 || quality > 100)
    fail("the quality must be from 0 to 100, not ", quality);
  checkImageSize(image.getShape());

  JpegSink sink;
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{.err = throwJpegErrors(errors)};
  jpeg_create_compress(&jpeg);
  std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> guard(
      &jpeg, jpeg_destroy_compress);
  jpeg.dest = &sink;
  jpeg.image_height = image.dim(0);
  jpeg.image_width = image.dim(1);
  jpeg.input_components = static_cast<int>(channels);
  jpeg.in_color_space = isGrey ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, static_cast<int>(quality), TRUE);
  setJpegOptions(call, jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  if (auto xmp = call.get<std::string>("xmp_metadata", ""); !xmp.empty()) {
    xmp = join("http://ns.adobe.com/xap/1.0/", '\0', xmp);
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1,
                      reinterpret_cast<const JOCTET *>(xmp.data()), xmp.size());
  }
  for (int64_t row = 0; row < image.dim(0); ++row) {
    JSAMPROW start = &image.values<uint8_t>()[row * image.dim(1) * channels];
    jpeg_write_scanlines(&jpeg, &start, 1);
  }
  jpeg_finish_compress(&jpeg);
  return std::move(sink.file);
}
