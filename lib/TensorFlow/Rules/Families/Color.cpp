// Rules for colour spaces and adjustments.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

static std::array<Expr, 3> splitChannels(Expr x) {
  x.getBuilder().unify(x.dim(-1), 3, "the number of channels and 3");
  x = widenHalf(x);
  return {pick(x, -1, 0), pick(x, -1, 1), pick(x, -1, 2)};
}

namespace {

/// A colour as its hue, its largest channel, and how far the least is below.
struct Color {
  static Color fromRgb(Expr rgb) {
    auto [red, green, blue] = splitChannels(rgb);
    Expr value = max(max(red, green), blue),
         range = value - min(min(red, green), blue);
    Expr sixths = select(equal(red, value), (green - blue) / range,
                         select(equal(green, value), (blue - red) / range + 2,
                                (red - green) / range + 4));
    Expr hue = keepIf(range > 0, sixths / 6);
    return {select(hue < 0, hue + 1, hue), value, range};
  }

  Expr getSaturation() const { return keepIf(value > 0, range / value); }

  Expr toRgb(const Node &n) const {
    Expr sixths = 6 * hue;
    auto mix = [&](Expr fraction) {
      return value - range * (1 - clamp(fraction, 0, 1));
    };
    return convert(stack({mix(abs(sixths - 3) - 1), mix(2 - abs(sixths - 2)),
                          mix(2 - abs(sixths - 4))},
                         -1),
                   n.getResultElement());
  }

  Expr hue, value, range;
};

} // namespace

void dv::addColorRules(RuleTable &rules) {
  rules["AdjustContrastv2"].emit = [](const Node &n) {
    Expr x = widenHalf(n[0]), center = mean(x, {-3, -2}, /*keepDims=*/true);
    return convert((x - center) * n.getScalar(1) + center,
                   n.getResultElement());
  };
  rules["AdjustHue"].emit = [](const Node &n) {
    Color color = Color::fromRgb(n[0]);
    Expr turned = color.hue + n.getScalar(1);
    color.hue = turned - floor(turned);
    return color.toRgb(n);
  };
  rules["AdjustSaturation"].emit = [](const Node &n) {
    Color color = Color::fromRgb(n[0]);
    color.range =
        clamp(color.getSaturation() * n.getScalar(1), 0, 1) * color.value;
    return color.toRgb(n);
  };
  rules["HSVToRGB"].emit = [](const Node &n) {
    auto [hue, saturation, value] = splitChannels(n[0]);
    return Color{hue, value, saturation * value}.toRgb(n);
  };
  rules["RGBToHSV"].emit = [](const Node &n) {
    Color color = Color::fromRgb(n[0]);
    return convert(stack({color.hue, color.getSaturation(), color.value}, -1),
                   n.getResultElement());
  };
}
