// Numbers out of strings: plain text, CSV, and raw or compressed bytes.

#include "BuiltinTable.h"
#include "Strided.h"
#include "Text.h"
#include "dv/Runtime/Budget.h"

#include <algorithm>
#include <array>
#include <zlib.h>

using namespace dv::rt;

static void parseNumbers(Call &call) {
  Tensor result = call.addZeros(call.input(0).getShape());
  for (int64_t i = 0; const std::string &text : call.input(0).strings())
    parseElement(text, result, i++);
}

/// Takes a field in quotes, in which a quote is doubled, off `record`.
static std::string takeQuoted(std::string_view &record, char delimiter) {
  std::string field;
  // Each part keeps its closing quote, which is then a literal one unless the
  // part is the last.
  do {
    size_t quote = record.find('"', 1);
    if (quote == std::string_view::npos)
      fail("a quoted field does not end");
    field += record.substr(1, quote);
    record.remove_prefix(quote + 1);
  } while (record.starts_with('"'));
  if (!record.empty() && record[0] != delimiter)
    fail("a quote inside a field must be doubled");
  field.pop_back();
  return field;
}

/// Looks at no more than the first `limit` fields. Line breaks before a field
/// are skipped.
static std::vector<std::string> splitRecord(std::string_view record,
                                            char delimiter, bool usesQuotes,
                                            size_t limit) {
  bool endsInEmptyField = record.ends_with(delimiter);
  std::vector<std::string> fields;
  while (fields.size() < limit) {
    record.remove_prefix(
        std::min(record.find_first_not_of("\r\n"), record.size()));
    if (record.empty())
      break;
    if (usesQuotes && record.starts_with('"')) {
      fields.push_back(takeQuoted(record, delimiter));
    } else {
      std::string &field =
          fields.emplace_back(record.substr(0, record.find(delimiter)));
      if (std::ranges::any_of(field, [&](char c) {
            return c == '\r' || c == '\n' || (usesQuotes && c == '"');
          }))
        fail("a field with a quote or a line break must be quoted");
      record.remove_prefix(field.size());
    }
    if (!record.empty())
      record.remove_prefix(1);
  }
  if (endsInEmptyField && fields.size() < limit)
    fields.emplace_back();
  return fields;
}

static void decodeCsv(Call &call) {
  auto delimiter = call.get<std::string>("field_delim", ",");
  auto missing = call.get<std::string>("na_value", "");
  auto selected = call.get<Shape>("select_cols", Shape());
  size_t count = call.resultTypes.size();
  size_t limit =
      selected.empty() ? SIZE_MAX : static_cast<size_t>(selected.back()) + 1;
  if (delimiter.size() != 1)
    fail("the delimiter must be one byte");
  for (size_t i = 0; i < count; ++i)
    call.addZeros(call.input(0).getShape());
  for (int64_t row = 0; const std::string &record : call.input(0).strings()) {
    auto fields = splitRecord(record, delimiter[0],
                              call.get<int64_t>("use_quote_delim", 1), limit);
    if (selected.empty() ? fields.size() != count
                         : selected.back() >= std::ssize(fields))
      fail("record ", row, " has ", fields.size(), " fields, and ", count,
           " are expected");
    for (size_t i = 0; i < count; ++i) {
      const std::string &field =
          fields.at(selected.empty() ? i : selected.at(i));
      if (!field.empty() && field != missing)
        parseElement(field, call.results[i], row);
      else if (call.input(i + 1).size() == 1)
        copyElements(call.input(i + 1), 0, call.results[i], row, 1);
      else
        fail("record ", row, " lacks the required field ", i);
    }
    ++row;
  }
}

/// Reads each string, cut or padded to `length` bytes, as numbers.
static void decodeBytes(Call &call, int64_t length) {
  DType dtype = call.resultTypes[0].dtype;
  auto width = static_cast<int64_t>(getWidth(dtype));
  if (width == 0 || length % width != 0)
    fail(length, " bytes are not a whole number of ", getName(dtype),
         " values");
  Shape shape = call.input(0).getShape();
  shape.push_back(length / width);
  Tensor result = call.addZeros(shape);
  for (int64_t row = 0; const std::string &text : call.input(0).strings())
    text.copy(result.getBytes() + row++ * length, length);
  int64_t part = isComplex(dtype) ? width / 2 : width;
  if (!call.get<int64_t>("little_endian", 1))
    for (size_t at = 0; at < result.getByteSize(); at += part)
      std::reverse(result.getBytes() + at, result.getBytes() + at + part);
}

static void decodeRaw(Call &call) {
  std::span<std::string> texts = call.input(0).strings();
  for (const std::string &text : texts)
    if (text.size() != texts[0].size())
      fail("the strings differ in length: ", texts[0].size(), " and ",
           text.size());
  decodeBytes(call, texts.empty() ? 0 : std::ssize(texts[0]));
}

/// The rule has given the result's extents as the second input.
static void bitcast(Call &call) {
  const Tensor &input = call.input(0);
  Tensor result = call.addZeros(call.integers(1, 1));
  if (result.getByteSize() != input.getByteSize())
    fail("the two types do not fill the same bytes");
  std::copy_n(input.getBytes(), input.getByteSize(), result.getBytes());
}

/// As in TensorFlow, a stream that is cut short gives what it has, and gzip
/// files may be joined.
static std::string decompress(const std::string &bytes, bool isGzip,
                              Budget::Charge &charge) {
  constexpr int kGzipHeader = 16;
  z_stream stream{};
  if (bytes.size() > UINT32_MAX ||
      inflateInit2(&stream, MAX_WBITS + (isGzip ? kGzipHeader : 0)) != Z_OK)
    fail("cannot decompress ", bytes.size(), " bytes");
  std::unique_ptr<z_stream, int (*)(z_streamp)> guard(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(bytes.data()));
  stream.avail_in = bytes.size();
  std::string text;
  std::array<char, 1 << 14> chunk;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef *>(chunk.data());
    stream.avail_out = chunk.size();
    int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
      fail("the compressed bytes are damaged");
    size_t count = chunk.size() - stream.avail_out;
    charge.resize(charge.getBytes() + count);
    text.append(chunk.data(), count);
    if (status == Z_STREAM_END && isGzip)
      inflateReset(&stream);
    else if (status != Z_OK)
      return text;
  }
}

static void decodeCompressed(Call &call) {
  auto kind = call.get<std::string>("compression_type", "");
  if (!kind.empty() && kind != "GZIP" && kind != "ZLIB")
    fail("the compression must be GZIP, ZLIB or none");
  // A few bytes can stand for gigabytes.
  Budget::Charge charge(0);
  std::vector<std::string> texts;
  for (const std::string &bytes : call.input(0).strings())
    texts.push_back(kind.empty() ? bytes
                                 : decompress(bytes, kind == "GZIP", charge));
  charge.resize(0);
  call.addStrings(std::move(texts), call.input(0).getShape());
}

void dv::rt::addDecodingBuiltins(BuiltinTable &table) {
  table["Bitcast"] = bitcast;
  table["DecodeCSV"] = decodeCsv;
  table["DecodeCompressed"] = decodeCompressed;
  table["DecodePaddedRaw"] = [](Call &call) {
    if (call.integer(1) < 1)
      fail("the fixed length must be positive");
    decodeBytes(call, call.integer(1));
  };
  table["DecodeRaw"] = decodeRaw;
  table["StringToNumber"] = parseNumbers;
  table["StringToNumber"].isElementwise = true;
}
