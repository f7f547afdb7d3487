// Reads the BMP files that TensorFlow does: uncompressed, with 8, 24 or 32 bits
// to a pixel. Like TensorFlow, it takes 8 bits as grey and ignores any palette.

#include "Host/Images/Codecs.h"

#include <cstring>

using namespace dv::rt;

template <typename T>
static int64_t readBmpField(std::string_view file, size_t offset) {
  T value;
  std::memcpy(&value, file.data() + offset, sizeof value);
  return value;
}

Tensor dv::rt::decodeBmp(std::string_view file, int64_t channels) {
  constexpr size_t kHeaderSize = 32;
  if (file.size() < kHeaderSize)
    fail("the BMP file is cut short");
  int64_t start = readBmpField<int32_t>(file, 10),
          width = readBmpField<int32_t>(file, 18),
          height = readBmpField<int32_t>(file, 22),
          stored = readBmpField<int16_t>(file, 28) / 8;
  if (stored != 1 && stored != 3 && stored != 4)
    fail("a BMP file must have 8, 24 or 32 bits to a pixel");
  if (channels == 1)
    fail("a BMP file can be read as 3 or 4 channels, or as its own with 0");
  bool isTopDown = height < 0;
  height = std::abs(height);
  Shape shape = {height, width, channels == 0 ? stored : channels};
  checkImageSize(shape);
  int64_t stride = (width * stored + 3) / 4 * 4;
  if (start < 0 || start + stride * height != std::ssize(file))
    fail("the BMP file's size does not fit its header");

  Tensor image = allocateImage(DType::U8, shape);
  char *target = image.getBytes();
  for (int64_t row = 0; row < height; ++row) {
    const char *pixel =
        file.data() + start + (isTopDown ? row : height - 1 - row) * stride;
    for (int64_t column = 0; column < width; ++column, pixel += stored) {
      // The file's order is blue, green, red.
      for (int64_t color = 0; color < std::min<int64_t>(shape[2], 3); ++color)
        *target++ = pixel[stored == 1 ? 0 : 2 - color];
      if (shape[2] == 4)
        *target++ = stored == 4 ? pixel[3] : '\xff';
    }
  }
  return image;
}
