// Reads requests in TensorFlow Serving's REST predict form.

#include "Numeric.h"
#include "Serving/Json.h"
#include "Text.h"
#include "dv/Runtime/Serving.h"
#include "dv/Runtime/Suggest.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

using namespace dv::rt;

namespace {

using Kind = Json::Kind;
using Values = std::vector<const Json *>;

bool isBinary(const Json &value) {
  const Json *encoded = value.find("b64");
  return encoded && encoded->kind == Kind::String && value.items.size() == 2;
}

bool isNamed(const Json &value) {
  return value.kind == Kind::Object && !isBinary(value);
}

std::string describe(const Json &value) {
  switch (value.kind) {
  case Kind::Null: return "null";
  case Kind::String: return "a string";
  case Kind::Array: return "a list";
  case Kind::Object: return "an object";
  default: return value.text;
  }
}

template <typename T>
std::optional<T> parseWhole(const std::string &text) {
  T value{};
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, value);
  if (stop != end || (error != std::errc() && std::is_integral_v<T>))
    return std::nullopt;
  // Out of range, a float becomes infinity or zero.
  return error == std::errc() ? value : T(std::strtod(text.c_str(), nullptr));
}

template <typename T>
T parseNumber(const Json &value, DType dtype) {
  std::optional<T> number;
  if constexpr (std::is_same_v<T, Complex>) {
    const Json *real = value.find("real"), *imag = value.find("imag");
    if (real && imag)
      return {parseNumber<double>(*real, dtype),
              parseNumber<double>(*imag, dtype)};
    return parseNumber<double>(value, dtype);
  } else if (dtype == DType::Bool) {
    if (value.kind == Kind::Boolean)
      number = value.text == "true";
  } else if (value.kind == Kind::Number) {
    number = parseWhole<T>(value.text);
    // Writers of JSON often print a whole number as 3.0.
    auto real = number ? std::nullopt : parseWhole<double>(value.text);
    if (real && *real == std::trunc(*real) && std::abs(*real) < 0x1p53 &&
        (*real >= 0 || std::is_signed_v<T>))
      number = static_cast<T>(*real);
  }
  if (!number)
    fail("expected ", getName(dtype), ", got ", describe(value));
  return *number;
}

Tensor convertLeaves(const Values &leaves, DType dtype, const Shape &shape) {
  Tensor tensor = Tensor::allocate(dtype, shape);
  if (dtype == DType::String) {
    std::ranges::transform(leaves, tensor.strings().begin(),
                           [](const Json *leaf) {
                             if (isBinary(*leaf))
                               return decodeBase64(leaf->items[1].text);
                             if (leaf->kind != Kind::String)
                               fail("expected a string, got ", describe(*leaf));
                             return leaf->text;
                           });
    return tensor;
  }
  visitWide(dtype, [&]<typename T>(T) {
    std::vector<T> numbers;
    numbers.reserve(leaves.size());
    for (const Json *leaf : leaves)
      numbers.push_back(parseNumber<T>(*leaf, dtype));
    narrow<T>(numbers, tensor);
    if (std::is_integral_v<T> && widen<T>(tensor) != numbers)
      fail("a value does not fit in ", getName(dtype));
  });
  return tensor;
}

/// Converts `level`, the values that fill `shape`, and whatever lists they are.
Tensor toTensor(Values level, Shape shape, const TensorType &type) {
  while (!level.empty() && level[0]->kind == Kind::Array) {
    size_t length = level[0]->items.size();
    Values next;
    for (const Json *list : level) {
      if (list->kind != Kind::Array || list->items.size() != length)
        fail("its lists differ in length along axis ", shape.size());
      for (const Json &item : list->items)
        next.push_back(&item);
    }
    shape.push_back(static_cast<int64_t>(length));
    level = std::move(next);
  }
  // An empty list cannot show the axes inside it.
  while (level.empty() && shape.size() < type.shape.size())
    shape.push_back(std::max<int64_t>(type.shape[shape.size()], 0));
  return convertLeaves(level, type.dtype, shape);
}

/// The part of `value`, which holds every input, that is meant for `port`, or
/// null.
const Json *select(const Json &value, const Function &entry, const Port &port) {
  if (!isNamed(value) && entry.inputs.size() == 1)
    return &value;
  return value.find(port.name);
}

void checkNames(const Json &value, const Function &entry) {
  for (size_t i = 0; isNamed(value) && i < value.items.size(); i += 2) {
    const std::string &name = value.items[i].text;
    if (value.find(name) != &value.items[i + 1])
      fail("the input '", name, "' is given twice");
    if (std::ranges::count(entry.inputs, name, &Port::name))
      continue;
    failOnInput(entry, name);
  }
}

constexpr size_t kMaxRequestBytes = 256 << 20;

/// Appends a line, but keeps only so much as shows that a request is too long.
bool appendLine(std::istream &stream, std::string &text) {
  char piece[1 << 12];
  bool hasRead = false;
  do {
    stream.clear(stream.rdstate() & ~std::ios::failbit);
    stream.getline(piece, sizeof piece);
    hasRead |= stream.gcount() > 0;
    if (text.size() <= kMaxRequestBytes)
      text.append(piece, stream.gcount() - stream.good());
  } while (stream.rdstate() == std::ios::failbit);
  return hasRead;
}

} // namespace

void dv::rt::failOnInput(const Function &entry, std::string_view name) {
  std::string names;
  std::vector<std::string> known;
  for (const Port &port : entry.inputs)
    names += join(names.empty() ? "" : ", ", known.emplace_back(port.name));
  fail("'", entry.name, "' has no input '", name, "'; ", suggest(name, known),
       "it takes: ", names.empty() ? "nothing" : names);
}

std::unique_ptr<std::istream> dv::rt::openRequests(const std::string &path) {
  if (path == "-")
    return std::make_unique<std::istream>(std::cin.rdbuf());
  auto file = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*file || std::filesystem::is_directory(path))
    fail("cannot read '", path, "': ", std::strerror(*file ? EISDIR : errno));
  return file;
}

bool dv::rt::readRequestText(std::istream &stream, std::string &text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf", kSpace = " \t\r";
  do {
    text.clear();
    if (!appendLine(stream, text))
      return false;
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
      fail("the requests are in UTF-16; save them as UTF-8");
    if (text.starts_with(kByteOrderMark))
      text.erase(0, kByteOrderMark.size());
  } while (text.find_first_not_of(kSpace) == std::string::npos);

  // Only a brace alone on its line opens a pretty-printed request, so that a
  // line cut short does not swallow the requests after it.
  size_t indent = text.find_first_not_of(kSpace);
  if (text[indent] != '{' || text.find_last_not_of(kSpace) != indent)
    return true;
  std::string line;
  for (int depth = 1; depth > 0 && appendLine(stream, line); line.clear()) {
    bool quoted = false;
    for (size_t i = 0; i < line.size(); ++i) {
      if (line[i] == '\\')
        ++i;
      else if (line[i] == '"')
        quoted = !quoted;
      else if (!quoted)
        depth += (line[i] == '{') - (line[i] == '}');
    }
    if (text.size() <= kMaxRequestBytes)
      text += '\n' + line;
  }
  return true;
}

Request dv::rt::parseRequest(std::span<const Function> entries,
                             std::string_view text) {
  if (text.size() > kMaxRequestBytes)
    fail("a request may have ", kMaxRequestBytes >> 20,
         " MiB; split the batch, or pass .npy files");
  if (text.starts_with('['))
    fail("a request is an object, not a list; write one request to a line");
  Json json = Json::parse(text);
  const Json *name = json.find("signature_name");
  const Json *inputs = json.find("inputs"), *rows = json.find("instances");
  if (name && name->kind != Kind::String)
    fail("'signature_name' must be a string");
  const Function &entry = findEntry(entries, name ? name->text : "");
  bool needsNoInput = std::ranges::all_of(entry.inputs, [](const Port &port) {
    return port.defaultValue.has_value();
  });
  if (json.kind != Kind::Object || (inputs && rows) ||
      (!inputs && !rows && !needsNoInput))
    fail("a request is an object with either 'inputs' or 'instances'");
  if (rows && rows->kind != Kind::Array)
    fail("'instances' must be a list");

  Values holders;
  if (inputs)
    holders.push_back(inputs);
  for (size_t i = 0; rows && i < rows->items.size(); ++i)
    holders.push_back(&rows->items[i]);
  for (const Json *holder : holders) {
    if (!isNamed(*holder) && entry.inputs.size() > 1)
      fail("'", entry.name, "' has several inputs, so name each one");
    checkNames(*holder, entry);
  }

  Request request{&entry};
  for (const Port &port : entry.inputs) {
    try {
      Values values;
      for (const Json *holder : holders)
        if (const Json *value = select(*holder, entry, port))
          values.push_back(value);
      if (values.empty() && port.defaultValue) {
        request.inputs.push_back(*port.defaultValue);
        continue;
      }
      if (values.size() != holders.size())
        fail("it is missing");
      request.inputs.push_back(toTensor(
          values, rows ? Shape{std::ssize(values)} : Shape{}, port.type));
    } catch (const Error &error) {
      fail("the input '", port.name, "': ", error.what());
    }
  }
  return request;
}

Tensor dv::rt::parseTensor(std::string_view text, const TensorType &type) {
  Json json = Json::parse(text);
  return toTensor({&json}, {}, type);
}
