// The ops that decode and encode images. A file's first bytes say its format,
// and as in TensorFlow most decoding ops take more than the one in their name.

#include "BuiltinTable.h"
#include "Host/Images/Codecs.h"
#include "Numeric.h"
#include "Strided.h"

using namespace dv::rt;

namespace {
enum class ImageFormat : uint8_t { Bmp, Gif, Jpeg, Png };
} // namespace

static ImageFormat findImageFormat(std::string_view file) {
  if (file.starts_with("\xff\xd8\xff"))
    return ImageFormat::Jpeg;
  if (file.starts_with("\x89PNG"))
    return ImageFormat::Png;
  if (file.starts_with("GIF8"))
    return ImageFormat::Gif;
  if (file.starts_with("BM"))
    return ImageFormat::Bmp;
  fail("the image is not a JPEG, PNG, GIF or BMP file");
}

/// Gives [frames, height, width, channels].
static Tensor decodeFrames(const Call &call, int64_t channels) {
  const std::string &file = call.text(0);
  if (channels < 0 || channels == 2 || channels > 4)
    fail("the channels must be 0, 1, 3 or 4");
  Tensor image;
  switch (findImageFormat(file)) {
  case ImageFormat::Gif:
    if (channels != 0 && channels != 3)
      fail("a GIF file has 3 channels, not ", channels);
    return decodeGif(file, !call.get<int64_t>("expand_animations", 1));
  case ImageFormat::Bmp: image = decodeBmp(file, channels); break;
  case ImageFormat::Jpeg: image = decodeJpeg(call, file, channels, {}); break;
  case ImageFormat::Png:
    image = decodePng(file, channels, call.resultTypes[0].dtype != DType::U8);
  }
  return image.reshape({1, image.dim(0), image.dim(1), image.dim(2)});
}

/// Adds the frames as a result of the op's rank and type.
static void addFrames(Call &call, Tensor frames) {
  const TensorType &type = call.resultTypes[0];
  if (type.shape.size() == 3) {
    if (frames.dim(0) != 1)
      fail("the GIF file has ", frames.dim(0), " frames; use decode_gif");
    frames = frames.reshape({frames.dim(1), frames.dim(2), frames.dim(3)});
  }
  if (frames.getDType() == type.dtype) {
    call.results = {frames};
    return;
  }
  std::vector<double> values = widen<double>(frames);
  double white = frames.getDType() == DType::U16 ? 65535 : 255;
  for (double &value : values)
    value = type.dtype == DType::U16 ? value * 256 : value / white;
  call.addReals(values, frames.getShape());
}

static void decodeAnyImage(Call &call) {
  bool isGif = findImageFormat(call.text(0)) == ImageFormat::Gif;
  // The compiler has chosen one rank, where TensorFlow's follows the file.
  if (call.get<int64_t>("expand_animations", 1) &&
      !call.get<int64_t>("_any_rank", 0)) {
    bool wantsFrames = call.resultTypes[0].shape.size() == 4;
    if (isGif && !wantsFrames)
      fail("a GIF file gives a tensor of rank 4, and the model is compiled for "
           "rank 3; send another format, or export with "
           "expand_animations=False");
    if (!isGif && wantsFrames)
      fail("only a GIF file gives the tensor of rank 4 that the model expects");
  }
  addFrames(call, decodeFrames(call, call.get<int64_t>("channels", 0)));
}

static void decodeUnlessBmp(Call &call, int64_t channels) {
  if (findImageFormat(call.text(0)) == ImageFormat::Bmp)
    fail("the image is a BMP file; use decode_bmp or decode_image");
  addFrames(call, decodeFrames(call, channels));
}

static void decodeOnlyBmp(Call &call) {
  if (findImageFormat(call.text(0)) != ImageFormat::Bmp)
    fail("the image is not a BMP file; use decode_image");
  addFrames(call, decodeFrames(call, call.get<int64_t>("channels", 0)));
}

static void decodeJpegWindow(Call &call) {
  Shape window = call.integers(1, 1);
  if (window.size() != 4)
    fail("a crop window has 4 numbers, not ", window.size());
  call.results = {
      decodeJpeg(call, call.text(0), call.get<int64_t>("channels", 0), window)};
}

static void addJpegFile(Call &call, int64_t quality) {
  const Tensor &image = call.input(0, 3);
  if (image.getDType() != DType::U8)
    fail("a JPEG file holds uint8");
  call.addStrings({encodeJpeg(call, image, quality)}, Shape());
}

/// The axes before the last three are a batch.
static void encodePngBatch(Call &call) {
  const Tensor &images = call.input(0);
  if (images.getRank() < 3 ||
      (images.getDType() != DType::U8 && images.getDType() != DType::U16))
    fail("a PNG file holds uint8 or uint16, in three axes");
  const Shape &shape = images.getShape();
  Tensor files = call.addZeros({shape.begin(), shape.end() - 3});
  if (files.size() == 0)
    return;
  Tensor image =
      allocateImage(images.getDType(), {shape.end() - 3, shape.end()});
  for (int64_t i = 0; i < files.size(); ++i) {
    copyElements(images, i * image.size(), image, 0, image.size());
    files.strings()[i] = encodePng(image, call.get<int64_t>("compression", -1));
  }
}

void dv::rt::addImageBuiltins(BuiltinTable &table) {
  table["DecodeAndCropJpeg"] = decodeJpegWindow;
  table["DecodeBmp"] = decodeOnlyBmp;
  table["DecodeGif"] = [](Call &call) { decodeUnlessBmp(call, 3); };
  table["DecodeImage"] = decodeAnyImage;
  table["DecodeJpeg"] = table["DecodePng"] = [](Call &call) {
    decodeUnlessBmp(call, call.get<int64_t>("channels", 0));
  };
  table["EncodeJpeg"] = [](Call &call) {
    addJpegFile(call, call.get<int64_t>("quality", 95));
  };
  table["EncodeJpegVariableQuality"] = [](Call &call) {
    addJpegFile(call, call.integer(1));
  };
  table["EncodePng"] = encodePngBatch;
  table["ExtractJpegShape"] = [](Call &call) {
    call.addIntegers(readJpegShape(call.text(0)));
  };
}
