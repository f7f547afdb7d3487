// TensorFlow Text's normalizers: Unicode's forms, case folding and BERT's, with
// the maps from offsets in the result back to offsets in the source.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Tokenizers/Pieces.h"
#include "Host/Tokenizers/Trie.h"
#include "Text.h"

#include <unicode/edits.h>
#include <unicode/normalizer2.h>

using namespace dv::rt;

static void checkIcu(UErrorCode status) {
  if (U_FAILURE(status))
    fail("cannot normalize the text: ", u_errorName(status));
}

static std::string getForm(const Call &call) {
  auto form = call.get<std::string>("normalization_form");
  for (char &c : form)
    if (c >= 'a' && c <= 'z')
      c ^= 'a' ^ 'A';
  return form;
}

static const icu::Normalizer2 &getNormalizer(const std::string &form) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2 *normalizer = nullptr;
  if (form == "NFC")
    normalizer = icu::Normalizer2::getNFCInstance(status);
  else if (form == "NFD")
    normalizer = icu::Normalizer2::getNFDInstance(status);
  else if (form == "NFKC")
    normalizer = icu::Normalizer2::getNFKCInstance(status);
  else if (form == "NFKD")
    normalizer = icu::Normalizer2::getNFKDInstance(status);
  else
    fail("the normalization form must be NFC, NFD, NFKC or NFKD, not '", form,
         "'");
  checkIcu(status);
  return *normalizer;
}

static std::string normalize(const icu::Normalizer2 &normalizer,
                             const std::string &text,
                             icu::Edits *edits = nullptr) {
  if (text.size() > INT32_MAX)
    fail("cannot normalize a string of over 2 GB");
  std::string normal;
  icu::StringByteSink sink(&normal);
  UErrorCode status = U_ZERO_ERROR;
  normalizer.normalizeUTF8(0, text, sink, edits, status);
  checkIcu(status);
  return normal;
}

static bool decomposes(const std::string &form) { return form.ends_with('D'); }

static void normalizeEach(Call &call) {
  std::string form = getForm(call);
  const icu::Normalizer2 &normalizer = getNormalizer(form);
  for (std::string &text : call.reuseInput().strings()) {
    // TensorFlow Text's ICU decomposes by way of UTF-16, which replaces damaged
    // bytes.
    if (decomposes(form) && !isUtf8(text))
      icu::UnicodeString::fromUTF8(std::exchange(text, "")).toUTF8String(text);
    text = normalize(normalizer, text);
  }
}

static void foldCase(Call &call) {
  UErrorCode status = U_ZERO_ERROR;
  const auto *normalizer = icu::Normalizer2::getNFKCCasefoldInstance(status);
  checkIcu(status);
  for (std::string &text : call.reuseInput().strings())
    text = normalize(*normalizer, text);
}

/// An offsets map is an optional that holds one vector. For each span of the
/// source, that has its old length, and then its new one or kUnchanged.
static constexpr int64_t kUnchanged = -1;

static Variant packEdits(const icu::Edits &edits) {
  Shape lengths;
  UErrorCode status = U_ZERO_ERROR;
  for (auto span = edits.getFineIterator(); span.next(status);) {
    lengths.push_back(span.oldLength());
    lengths.push_back(span.hasChange() ? span.newLength() : kUnchanged);
  }
  checkIcu(status);
  return {Variant::Kind::Optional,
          {Tensor::fromIntegers(DType::I32, {std::ssize(lengths)}, lengths)}};
}

static icu::Edits unpackEdits(const Variant &map) {
  if (map.kind != Variant::Kind::Optional || map.parts.size() != 1)
    fail("the first input is not an offsets map");
  Shape lengths = map.parts[0].toIntegers();
  icu::Edits edits;
  for (size_t i = 0; i + 1 < lengths.size(); i += 2) {
    auto oldLength = static_cast<int32_t>(lengths[i]);
    if (lengths[i + 1] == kUnchanged)
      edits.addUnchanged(oldLength);
    else
      edits.addReplace(oldLength, static_cast<int32_t>(lengths[i + 1]));
  }
  return edits;
}

static void normalizeWithMaps(Call &call) {
  std::string form = getForm(call);
  const icu::Normalizer2 &normalizer = getNormalizer(form);
  if (decomposes(form))
    fail("TensorFlow Text has no offsets maps for ", form, "; use NFC or NFKC");
  std::span<std::string> texts = call.reuseInput().strings();
  std::span<Variant> maps = call.addZeros(call.input(0).getShape()).variants();
  for (size_t i = 0; i < texts.size(); ++i) {
    icu::Edits edits;
    texts[i] = normalize(normalizer, texts[i], &edits);
    maps[i] = packEdits(edits);
  }
}

/// Each row that has offsets takes the next map.
static void findSourceOffsets(Call &call) {
  std::span<Variant> maps = call.input(0).variants();
  Shape offsets = call.input(1).toIntegers();
  Shape splits = readSplits(call.input(2), std::ssize(offsets));
  Shape sources(offsets.size());
  size_t rows = 0;
  for (size_t row = 0; row + 1 < splits.size(); ++row) {
    if (splits[row] == splits[row + 1])
      continue;
    // Rows without a map are still counted, for the error below.
    if (++rows > maps.size())
      continue;
    icu::Edits edits = unpackEdits(maps[rows - 1]);
    auto changes = edits.getFineChangesIterator();
    UErrorCode status = U_ZERO_ERROR;
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i)
      sources[i] = changes.sourceIndexFromDestinationIndex(
          static_cast<int32_t>(offsets[i]), status);
  }
  if (rows != maps.size())
    fail("there are ", maps.size(), " offsets maps for ", rows,
         " rows of offsets");
  call.addIntegers(sources);
}

namespace {

/// Replaces characters one by one, as a trie in the model says.
class BertNormalizer {
public:
  explicit BertNormalizer(const Tensor &bytes)
      : model(bytes), trie(model.getVector<uint32_t>(kTrie)),
        pool(model.getText(kPool)), nulEntry(model.get<uint32_t>(kNulEntry)) {}

  /// Nothing if the character stays.
  std::optional<std::string_view> replace(std::string_view character) const {
    // From the low bits: a length, an offset in the pool, and a flag.
    constexpr uint32_t kLengthBits = 6, kIsReplaced = 1U << 30;
    uint32_t entry = 0;
    if (character[0] == '\0')
      entry = nulEntry;
    else if (Trie::Node node = Trie::kRoot; trie.step(node, character))
      entry = trie.getValue(node).value_or(0);
    if ((entry & kIsReplaced) == 0)
      return std::nullopt;
    size_t length = entry % (1U << kLengthBits);
    size_t offset = entry % kIsReplaced >> kLengthBits;
    if (length == 0)
      return "";
    if (offset + length > pool.size())
      failDamagedModel();
    return pool.substr(offset, length);
  }

private:
  static constexpr int kTrie = 1, kNulEntry = 2, kPool = 3;

  FlatTable model;
  Trie trie;
  std::string_view pool;
  uint32_t nulEntry;
};

} // namespace

/// The offsets give the source of each byte of the result, and then the end.
static void normalizeForBert(Call &call) {
  BertNormalizer normalizer(call.input(1));
  bool wantsOffsets = call.get<int64_t>("get_offsets", 0) != 0;
  Shape offsets, splits;
  if (wantsOffsets)
    splits.push_back(0);
  for (std::string &normal : call.reuseInput().strings()) {
    std::string text = std::exchange(normal, "");
    for (size_t start = 0, end = 0; start < text.size(); start = end) {
      end = readCharacter(text, start).end;
      auto character = std::string_view(text).substr(start, end - start);
      auto replacement = normalizer.replace(character);
      std::string_view written = replacement.value_or(character);
      normal += written;
      for (size_t i = 0; wantsOffsets && i < written.size(); ++i)
        offsets.push_back(static_cast<int64_t>(start + (replacement ? 0 : i)));
    }
    if (wantsOffsets) {
      offsets.push_back(std::ssize(text));
      splits.push_back(std::ssize(offsets));
    }
  }
  call.addIntegers(offsets);
  call.addIntegers(splits);
}

void dv::rt::addNormalizationBuiltins(BuiltinTable &table) {
  table["CaseFoldUTF8"] = foldCase;
  table["FastBertNormalize"] = normalizeForBert;
  table["FindSourceOffsets"] = findSourceOffsets;
  table["NormalizeUTF8"] = normalizeEach;
  table["NormalizeUTF8WithOffsetsMap"] = normalizeWithMaps;
  table.mark(&BuiltinInfo::isElementwise, {"CaseFoldUTF8", "NormalizeUTF8"});
}
