// Tensors as text: AsString, StringFormat, printing and Assert.

#include "BuiltinTable.h"
#include "Numeric.h"

#include <array>
#include <cinttypes>
#include <cstdio>

using namespace dv::rt;

template <typename... Values>
static std::string printFormatted(const std::string &format, Values... values) {
  std::array<char, 64> buffer{};
  int length =
      std::snprintf(buffer.data(), buffer.size(), format.c_str(), values...);
  if (length < 0)
    fail("the width or precision is too large");
  if (std::cmp_less(length, buffer.size()))
    return {buffer.data(), static_cast<size_t>(length)};
  std::string text(length, '\0');
  std::snprintf(text.data(), length + 1, format.c_str(), values...);
  return text;
}

/// The printf conversion that AsString's attributes ask for.
static std::string getConversion(const Call &call, DType dtype) {
  auto precision = call.get<int64_t>("precision", -1);
  auto width = call.get<int64_t>("width", -1);
  auto fill = call.get<std::string>("fill", "");
  bool scientific = call.get<int64_t>("scientific", 0);
  bool shortest = call.get<int64_t>("shortest", 0);
  bool real = isFloat(dtype) || isComplex(dtype);
  if (!real && (scientific || shortest || precision >= 0))
    fail("'scientific', 'shortest' and 'precision' need floats");
  if (scientific && shortest)
    fail("'scientific' and 'shortest' exclude each other");
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string::npos)
    fail("the fill '", fill, "' is not one of space, +, -, 0 and #");

  std::string format = "%" + fill;
  if (width >= 0)
    format += std::to_string(width);
  if (precision >= 0)
    format += "." + std::to_string(precision);
  if (shortest)
    return format + "g";
  if (real)
    return format + (scientific ? "e" : "f");
  if (dtype == DType::String)
    return format + "s";
  return format + (isUnsigned(dtype) ? PRIu64 : PRId64);
}

static void asString(Call &call) {
  const Tensor &input = call.input(0);
  DType dtype = input.getDType();
  std::string format = getConversion(call, dtype);
  std::vector<std::string> texts;
  if (dtype == DType::String) {
    bool padded = call.get<int64_t>("width", -1) > 0;
    for (const std::string &text : input.strings())
      texts.push_back(padded ? printFormatted(format, text.c_str()) : text);
  } else if (dtype == DType::Bool) {
    for (int64_t value : input.toIntegers())
      texts.emplace_back(value ? "true" : "false");
  } else {
    visitWide(dtype, [&]<typename T>(T) {
      for (T value : widen<T>(input)) {
        if constexpr (std::is_same_v<T, Complex>)
          texts.push_back(printFormatted(join("(", format, ",", format, ")"),
                                         value.real(), value.imag()));
        else
          texts.push_back(printFormatted(format, value));
      }
    });
  }
  call.results = {Tensor::fromStrings(input.getShape(), std::move(texts))};
}

/// One element as TensorFlow prints it.
static std::string show(const Tensor &tensor, int64_t position, bool quoted) {
  if (tensor.getDType() == DType::String) {
    std::string text;
    for (unsigned char c : tensor.strings()[position]) {
      size_t special =
          std::string_view("\n\r\t\"'\\").find(static_cast<char>(c));
      if (special != std::string_view::npos)
        text += {'\\', "nrt\"'\\"[special]};
      else if (c < ' ' || c == 0x7f)
        text += printFormatted("\\%03o", c);
      else
        text += static_cast<char>(c);
    }
    return quoted ? '"' + text + '"' : text;
  }
  if (getWidth(tensor.getDType()) == 0)
    return join("<", getName(tensor.getDType()), ">");
  std::string text;
  visitWide(tensor.getDType(), [&]<typename T>(T value) {
    widen<T>(tensor, {&value, 1}, position);
    text = join(value);
    if constexpr (std::is_same_v<T, double>) {
      // The short form, if it reads back as the same number.
      bool wide = tensor.getDType() == DType::F64;
      text = std::isnan(value) ? "nan"
                               : printFormatted("%.*g", wide ? 15 : 6, value);
      double back = wide ? std::strtod(text.c_str(), nullptr)
                         : std::strtof(text.c_str(), nullptr);
      if (back != value && !std::isnan(value))
        text = printFormatted("%.*g", wide ? 17 : 9, value);
    }
  });
  return text;
}

/// Nested brackets, with only `edge` items at each end of a long axis.
static std::string showBlock(const Tensor &tensor, int64_t edge, int64_t axis,
                             int64_t offset) {
  if (axis == tensor.getRank())
    return show(tensor, offset, /*quoted=*/true);
  int64_t extent = tensor.dim(axis), inner = tensor.getRank() - axis - 1;
  std::string gap =
      inner == 0 ? " " : std::string(inner, '\n') + std::string(axis + 1, ' ');
  std::string text = "[";
  for (int64_t i = 0; i < extent; ++i) {
    if (i == edge && extent - edge > edge) {
      text += gap + "...";
      i = extent - edge - 1;
      continue;
    }
    if (i > 0)
      text += gap;
    text += showBlock(tensor, edge, axis + 1, offset * extent + i);
  }
  return text + "]";
}

static std::string showTensor(const Tensor &tensor, int64_t edge) {
  if (edge < 0 || edge > tensor.size())
    edge = tensor.size();
  // TensorFlow prints nothing at all for no booleans.
  if (edge == 0 && tensor.getDType() == DType::Bool)
    return "";
  if (edge == 0 && tensor.getRank() == 0)
    return "...";
  return showBlock(tensor, edge, 0, 0);
}

static void format(Call &call) {
  auto pattern = call.get<std::string>("template", "%s");
  auto placeholder = call.get<std::string>("placeholder", "%s");
  auto edge = call.get<int64_t>("summarize", 3);
  std::string text;
  size_t start = 0;
  for (const Tensor &tensor : call.inputs) {
    size_t hole = pattern.find(placeholder, start);
    if (hole == std::string::npos)
      fail("the template has fewer placeholders than there are inputs");
    text += pattern.substr(start, hole - start) + showTensor(tensor, edge);
    start = hole + placeholder.size();
  }
  call.addStrings({text + pattern.substr(start)}, Shape());
}

/// The first elements of each input but the first.
static std::string summarize(const Call &call) {
  auto shown = call.get<int64_t>("summarize", 3);
  std::string text;
  for (const Tensor &data : std::span(call.inputs).subspan(1)) {
    text += " [";
    for (int64_t i = 0; i < data.size() && (i < shown || shown < 0); ++i)
      text += (i == 0 ? "" : " ") + show(data, i, /*quoted=*/false);
    text += shown >= 0 && shown < data.size() ? "...]" : "]";
  }
  return text;
}

/// Every stream is stderr, since stdout carries the answers.
static void write(const std::string &text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

static void printAndPass(Call &call) {
  call.results = {call.input(0)};
  auto limit = call.get<int64_t>("first_n", -1);
  NodeState &state = call.getNodeState();
  std::lock_guard lock(state.mutex);
  if (limit < 0 || std::cmp_less(state.position++, limit))
    write(call.get<std::string>("message", "") + summarize(call) + "\n");
}

void dv::rt::addFormattingBuiltins(BuiltinTable &table) {
  table["Assert"] = [](Call &call) {
    if (!call.input(0).reshape({}).toIntegers()[0])
      fail("assertion failed:", summarize(call));
  };
  table["AsString"] = asString;
  table["Print"] = printAndPass;
  table["PrintV2"] = [](Call &call) {
    write(call.text(0) + call.get<std::string>("end", "\n"));
  };
  table["StringFormat"] = format;
  table["AsString"].isElementwise = true;
  table["Print"].keepsNodeState = true;
}
