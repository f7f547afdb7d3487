// Rules for Fourier transforms and audio features.

#include "Families/Rules.h"

#include <bit>

using namespace mlir;
using namespace dv;

static Expr transformAxis(Expr x, int64_t axis, bool inverse) {
  CoreBuilder &b = x.getBuilder();
  Builder &builder = b.getOpBuilder();
  x = moveAxis(x, axis, -1);
  DictionaryAttr options = builder.getDictionaryAttr(
      NamedAttribute("inverse", builder.getBoolAttr(inverse)));
  return moveAxis(
      b.call("FFT", x, options, {{x.getElementType(), x.dims()}})[0], -1, axis);
}

/// Cuts an axis to `extent`. TensorFlow's Python does any padding.
static Expr crop(Expr x, int64_t axis, Dim extent) {
  x.getBuilder().require(extent <= x.dim(axis),
                         "an extent of {} is too short for a transform of {}",
                         {x.dim(axis), extent});
  return narrow(x, axis, 0, extent);
}

static Dims readLengths(const Node &n, int64_t rank) {
  n.b.unify(n[1].dims(), {rank}, "fft_length and the transform");
  return readShape(n[1]);
}

static Results transformComplex(const Node &n, int64_t rank) {
  Expr x = n[0];
  for (int64_t axis = -rank; axis < 0; ++axis)
    x = transformAxis(x, axis, n.kind.starts_with("I"));
  return x;
}

static Results transformReal(const Node &n, int64_t rank) {
  Dims lengths = readLengths(n, rank);
  Expr x = crop(n[0], -1, lengths.back());
  Dims shape = x.dims();
  shape.back() = min(floorDiv(lengths.back(), 2) + 1, lengths.back());
  x = n.b.call("RFFT", x, {}, {{n.getResultElement(), shape}})[0];
  for (int64_t axis = -2; axis >= -rank; --axis)
    x = transformAxis(crop(x, axis, lengths[rank + axis]), axis,
                      /*inverse=*/false);
  return x;
}

static Results invertReal(const Node &n, int64_t rank) {
  Dims lengths = readLengths(n, rank);
  Dim length = lengths.back(), half = floorDiv(length, 2) + 1;
  Expr x = crop(n[0], -1, half);
  for (int64_t axis = -rank; axis < -1; ++axis)
    x = transformAxis(crop(x, axis, lengths[rank + axis]), axis,
                      /*inverse=*/true);
  // The upper half of a real signal's spectrum mirrors the lower.
  Expr at = countAlong(n.b, length),
       full = n.b.gather(x, min(at, length - at), -1);
  return realPart(transformAxis(select(at < half, full, conjugate(full)), -1,
                                /*inverse=*/true));
}

static Shapes makeSpectrogram(const Node &n) {
  int64_t window = n.getInt("window_size"), stride = n.getInt("stride");
  if (window < 2 || window > INT32_MAX || stride < 1)
    rt::fail("the window needs two samples, and the stride one");
  Dim frames = max(floorDiv(n[0].dim(0) - window, stride) + 1, 0);
  return {{n[0].dim(1), frames,
           static_cast<int64_t>(std::bit_ceil<uint64_t>(window) / 2 + 1)}};
}

static Shapes decodeWav(const Node &n) {
  auto getExtent = [&](StringRef name) {
    return n.getInt(name, -1) < 0 ? unknown() : n.getInt(name);
  };
  return {{getExtent("desired_samples"), getExtent("desired_channels")}, {}};
}

void dv::addSignalRules(RuleTable &rules) {
  for (const auto &[suffix, rank] :
       {std::pair<std::string, int64_t>{"", 1}, {"2D", 2}, {"3D", 3}}) {
    rules["FFT" + suffix] = rules["IFFT" + suffix] =
        onHost([rank](const Node &n) { return transformComplex(n, rank); });
    rules["IRFFT" + suffix] =
        onHost([rank](const Node &n) { return invertReal(n, rank); });
    rules["RFFT" + suffix] =
        onHost([rank](const Node &n) { return transformReal(n, rank); });
  }
  addHostOps(rules,
             {
                 {"AudioSpectrogram", makeSpectrogram},
                 {"DecodeWav", decodeWav},
                 {"Mfcc",
                  [](const Node &n) {
                    return Shapes{{n[0].dim(0), n[0].dim(1),
                                   n.getInt("dct_coefficient_count", 13)}};
                  }},
             });
}
