// Decodes a BMP, GIF, JPEG or PNG file. The input's last byte picks the
// options.

#include "Fuzz.h"
#include "dv/Runtime/Builtin.h"

using namespace dv::rt;

void dv::fuzz::take(std::string_view input) {
  if (input.empty())
    return;
  int64_t choice = static_cast<uint8_t>(input.back());
  input.remove_suffix(1);
  bool crops = choice & 1, isDeep = choice & 2 && !crops;
  Attributes attributes = {{"_any_rank", int64_t{1}},
                           {"channels", Shape{0, 1, 3, 4}[choice >> 2 & 3]},
                           {"try_recover_truncated", choice >> 4 & 1},
                           {"acceptable_fraction", choice & 32 ? 0.25 : 1.0},
                           {"ratio", int64_t{1} << (choice >> 6)}};
  std::vector<TensorType> results = {
      {isDeep ? DType::U16 : DType::U8, Shape(crops ? 3 : 4, kDynamic)}};
  Call call{attributes,
            results,
            {Tensor::fromStrings({}, {std::string(input)}),
             Tensor::fromIntegers(DType::I32, {4}, Shape{9, 10, 5, 3})}};
  findBuiltin(crops ? "DecodeAndCropJpeg" : "DecodeImage")(call);
}
