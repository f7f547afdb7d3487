// The image formats. An image is [height, width, channels], and 0 for the
// wanted channels means those of the file.

#ifndef DV_LIB_RUNTIME_HOST_IMAGES_CODECS_H
#define DV_LIB_RUNTIME_HOST_IMAGES_CODECS_H

#include "dv/Runtime/Builtin.h"

namespace dv::rt {

/// A small file can claim any size. The limit is TensorFlow's.
inline void checkImageSize(const Shape &shape) {
  constexpr int64_t kMaxValues = int64_t{1} << 29;
  int64_t count = countElements(shape);
  if (count == 0 || count >= kMaxValues)
    fail("an image of shape ", toString(shape), " is empty or too large");
}

inline Tensor allocateImage(DType dtype, const Shape &shape) {
  checkImageSize(shape);
  return Tensor::zeros(dtype, shape);
}

Tensor decodeBmp(std::string_view file, int64_t channels);
/// Gives [frames, height, width, 3].
Tensor decodeGif(std::string_view file, bool onlyFirstFrame);
/// Has the attributes of `call`. `window` is empty, or the top, the left, the
/// height and the width of the part to decode.
Tensor decodeJpeg(const Call &call, std::string_view file, int64_t channels,
                  const Shape &window);
Tensor decodePng(std::string_view file, int64_t channels, bool is16Bit);

Shape readJpegShape(std::string_view file);

/// Has the other attributes of `call`.
std::string encodeJpeg(const Call &call, const Tensor &image, int64_t quality);
std::string encodePng(const Tensor &image, int64_t compression);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_IMAGES_CODECS_H
