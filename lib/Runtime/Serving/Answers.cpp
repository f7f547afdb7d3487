// Writes answers as JSON.

#include "Numeric.h"
#include "Serving/Json.h"
#include "Text.h"
#include "dv/Runtime/Serving.h"

#include <algorithm>
#include <charconv>

using namespace dv::rt;

/// The shortest digits that read back as the same number.
template <typename T>
static void appendDigits(std::string &json, T value) {
  char digits[32];
  char *end = std::to_chars(digits, std::end(digits), value).ptr;
  json.append(digits, end);
  if (std::is_floating_point_v<T> &&
      std::none_of(digits, end, [](char c) { return c == '.' || c == 'e'; }))
    json += ".0";
}

template <typename T>
static void appendNumber(std::string &json, T value, DType dtype) {
  if constexpr (std::is_same_v<T, Complex>) {
    json += "{\"real\": ";
    appendNumber(json, value.real(), dtype);
    json += ", \"imag\": ";
    appendNumber(json, value.imag(), dtype);
    json += '}';
  } else if (dtype == DType::Bool) {
    json += value != 0 ? "true" : "false";
  } else if (std::isnan(value)) {
    json += "NaN";
  } else if (std::isinf(value)) {
    json += value > 0 ? "Infinity" : "-Infinity";
  } else if (dtype == DType::F32 || dtype == DType::C64) {
    appendDigits(json, static_cast<float>(value));
  } else {
    appendDigits(json, value);
  }
}

static void appendString(std::string &json, const std::string &bytes) {
  if (isUtf8(bytes))
    appendQuoted(json, bytes);
  else
    json += "{\"b64\": \"" + encodeBase64(bytes) + "\"}";
}

static void appendLists(std::string &json, std::span<const int64_t> shape,
                        const std::function<void()> &appendNext) {
  if (shape.empty())
    return appendNext();
  json += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0)
      json += ", ";
    appendLists(json, shape.subspan(1), appendNext);
  }
  json += ']';
}

static void appendTensor(std::string &json, const Tensor &tensor) {
  // An empty tensor takes no memory, but each of its rows prints.
  constexpr int64_t kMaxItems = 1 << 28;
  const Shape &shape = tensor.getShape();
  if (countElements({shape.begin(), std::ranges::find(shape, 0)}) > kMaxItems)
    fail("an output of shape ", toString(shape),
         " is too large for JSON; write .npy files with --input and -o");
  size_t next = 0;
  if (tensor.getDType() == DType::String)
    return appendLists(json, tensor.getShape(),
                       [&] { appendString(json, tensor.strings()[next++]); });
  visitWide(tensor.getDType(), [&]<typename T>(T) {
    std::vector<T> values = widen<T>(tensor);
    appendLists(json, tensor.getShape(),
                [&] { appendNumber(json, values[next++], tensor.getDType()); });
  });
}

std::string dv::rt::formatAnswer(const Function &entry,
                                 std::span<const Tensor> outputs) {
  std::string json = "{\"outputs\": {";
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (i > 0)
      json += ", ";
    appendQuoted(json, entry.outputs[i].name);
    json += ": ";
    appendTensor(json, outputs[i]);
  }
  return json + "}}";
}

std::string dv::rt::formatError(std::string_view message) {
  std::string json = "{\"error\": ";
  appendQuoted(json, message);
  return json + "}";
}

std::string dv::rt::answer(Instance &instance, std::string_view text) {
  try {
    Request request = parseRequest(instance.getEntries(), text);
    return formatAnswer(*request.entry,
                        instance.run(*request.entry, request.inputs));
  } catch (const Error &error) {
    return formatError(error.what());
  }
}
