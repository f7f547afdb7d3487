// Loads the SentencePiece library, and checks what it would take on trust.
//
// The library has its own copy of protobuf, and exports it under the usual
// names. Linked into a program that has another version, as dv and many servers
// do, each would call parts of the other. It is therefore opened when a model
// first needs it, and bound to its own symbols. Nearly all of its interface is
// virtual, so only three functions have to be looked up.

#include "Host/Tokenizers/SentencepieceModel.h"

#include "Host/Tokenizers/Trie.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <dlfcn.h>
#include <protozero/pbf_reader.hpp>
#include <sentencepiece_processor.h>

using namespace dv::rt;
using sentencepiece::SentencePieceProcessor;
using sentencepiece::util::Status;

namespace {

class SentencepieceLibrary {
public:
  static const SentencepieceLibrary &get() {
    static const SentencepieceLibrary library;
    return library;
  }

  std::unique_ptr<SentencePieceProcessor> createProcessor() const {
    void *memory = ::operator new(sizeof(SentencePieceProcessor));
    construct(memory);
    return std::unique_ptr<SentencePieceProcessor>(
        static_cast<SentencePieceProcessor *>(memory));
  }

  /// Fails unless `action` returns a good Status.
  template <typename Action>
  void check(Action &&action) const {
    alignas(Status) std::byte memory[sizeof(Status)];
    auto *status = new (memory) Status(action());
    if (status->ok())
      return;
    std::string message = getMessage(status);
    destroyStatus(status);
    fail("SentencePiece: ", message);
  }

private:
  SentencepieceLibrary() {
    auto has = [](const char *symbol) { return dlsym(RTLD_DEFAULT, symbol); };
    // A sanitizer ends the process rather than let a library bind deeply.
    bool isSanitized = has("__asan_init") || has("__tsan_init");
    if (isSanitized &&
        has("_ZN6google8protobuf11MessageLite14ParseFromArrayEPKvi"))
      fail("under a sanitizer, SentencePiece cannot share a process with "
           "protobuf; use a plain build");
    int mode = RTLD_NOW | RTLD_LOCAL | (isSanitized ? 0 : RTLD_DEEPBIND);
    // The wheel's copy has a name that no other loaded copy can have.
    handle = dlopen("libdv-sentencepiece.so", mode);
    if (!handle)
      handle = dlopen("libsentencepiece.so.0", mode);
    if (!handle)
      fail("the model needs the SentencePiece library, which Debian calls "
           "libsentencepiece0: ",
           dlerror());
    bind(construct, "_ZN13sentencepiece22SentencePieceProcessorC1Ev");
    bind(destroyStatus, "_ZN13sentencepiece4util6StatusD1Ev");
    bind(getMessage, "_ZNK13sentencepiece4util6Status13error_messageEv");
  }

  template <typename Function>
  void bind(Function *&function, const char *symbol) {
    function = reinterpret_cast<Function *>(dlsym(handle, symbol));
    if (!function)
      fail("the SentencePiece library lacks ", symbol);
  }

  void *handle = nullptr;
  void (*construct)(void *) = nullptr;
  void (*destroyStatus)(Status *) = nullptr;
  const char *(*getMessage)(const Status *) = nullptr;
};

/// A normalizer's rules: the size of a trie, the trie, and then the strings
/// that its values point into.
class RuleChecker {
public:
  explicit RuleChecker(std::string_view rules) {
    uint32_t trieBytes = 0;
    if (rules.size() < sizeof trieBytes)
      failDamagedModel();
    std::memcpy(&trieBytes, rules.data(), sizeof trieBytes);
    rules.remove_prefix(sizeof trieBytes);
    if (trieBytes == 0 || trieBytes > rules.size() ||
        trieBytes % sizeof(uint32_t) != 0)
      failDamagedModel();
    units.resize(trieBytes / sizeof(uint32_t));
    std::memcpy(units.data(), rules.data(), trieBytes);
    stringBytes = rules.size() - trieBytes;
    keysBelow.resize(units.size());
  }

  void check() {
    // The library has room for this many rules that match at one place.
    constexpr int kMaxMatches = 32;
    if (countKeysBelow(Trie::kRoot, 0) > kMaxMatches)
      failDamagedModel();
  }

private:
  /// The most keys on any path down. Every step from here is tried, and the
  /// trie fails on one that leaves it.
  int countKeysBelow(Trie::Node node, int depth) {
    // This also ends a cycle.
    constexpr int kMaxDepth = 1024;
    Trie trie(units);
    Trie::Node base = trie.getBase(node);
    if (depth > kMaxDepth || base >= units.size())
      failDamagedModel();
    if (std::optional<int> known = keysBelow[base])
      return *known;
    int most = 0;
    for (int byte = 0; byte <= UINT8_MAX; ++byte) {
      Trie::Node child = node;
      if (!trie.step(child, static_cast<char>(byte)))
        continue;
      std::optional<uint32_t> offset = trie.getValue(child);
      if (offset && *offset > stringBytes)
        failDamagedModel();
      most =
          std::max(most, countKeysBelow(child, depth + 1) + (offset ? 1 : 0));
    }
    keysBelow[base] = most;
    return most;
  }

  std::vector<uint32_t> units;
  size_t stringBytes = 0;
  std::vector<std::optional<int>> keysBelow;
};

} // namespace

// Both the model and the results are protobuf messages.
static constexpr auto kDelimited = protozero::pbf_wire_type::length_delimited;
static constexpr auto kVarint = protozero::pbf_wire_type::varint;

/// Calls `visit` with the bytes of each string or message that has this tag.
template <typename Visitor>
static void forEachField(std::string_view message, uint32_t tag,
                         Visitor &&visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next(tag, kDelimited)) {
    protozero::data_view field = reader.get_view();
    visit(std::string_view(field.data(), field.size()));
  }
}

/// The last value of a number, which is zero if it has none.
static int64_t getNumberField(std::string_view message, uint32_t tag) {
  protozero::pbf_reader reader(message.data(), message.size());
  int64_t value = 0;
  while (reader.next(tag, kVarint))
    value = reader.get_uint32();
  return value;
}

/// The library has room for 64 user-defined pieces that match at one place.
static void checkNesting(std::vector<std::string_view> &pieces) {
  constexpr size_t kMaxMatches = 64;
  std::ranges::sort(pieces);
  std::vector<std::string_view> prefixes;
  for (std::string_view piece : pieces) {
    while (!prefixes.empty() && !piece.starts_with(prefixes.back()))
      prefixes.pop_back();
    prefixes.push_back(piece);
    if (prefixes.size() > kMaxMatches)
      fail("the SentencePiece library cannot match over ", kMaxMatches,
           " user-defined pieces that start with one another");
  }
}

void SentencepieceModel::inspect(const std::string &bytes) {
  // The tags in ModelProto, and then those in its parts.
  constexpr uint32_t kPieces = 1, kTrainer = 2, kNormalizer = 3,
                     kDenormalizer = 5;
  constexpr uint32_t kText = 1, kType = 3, kStartMark = 46, kEndMark = 47,
                     kRules = 2;
  constexpr int64_t kUserDefined = 4;

  std::vector<std::string_view> userDefined;
  forEachField(bytes, kPieces, [&](std::string_view piece) {
    forEachField(piece, kText, [&](std::string_view text) {
      // The library's tries take C strings.
      if (text.find('\0') != std::string_view::npos)
        failDamagedModel();
      if (getNumberField(piece, kType) == kUserDefined)
        userDefined.push_back(text);
    });
  });
  checkNesting(userDefined);
  for (uint32_t tag : {kNormalizer, kDenormalizer})
    forEachField(bytes, tag, [](std::string_view normalizer) {
      forEachField(normalizer, kRules, [](std::string_view rules) {
        if (!rules.empty())
          RuleChecker(rules).check();
      });
    });
  forEachField(bytes, kTrainer, [&](std::string_view trainer) {
    auto read = [&](uint32_t tag, std::string &mark) {
      forEachField(trainer, tag, [&](std::string_view text) {
        if (!text.empty())
          mark = text;
      });
    };
    read(kStartMark, startMark);
    read(kEndMark, endMark);
  });
}

SentencepieceModel::SentencepieceModel(const std::string &bytes) {
  try {
    inspect(bytes);
  } catch (const protozero::exception &) {
    failDamagedModel();
  }
  const SentencepieceLibrary &library = SentencepieceLibrary::get();
  processor = library.createProcessor();
  library.check([&] { return processor->LoadFromSerializedProto(bytes); });
}

SentencepieceModel::~SentencepieceModel() = default;

/// Reads a SentencePieceText. Only that form of a result has offsets, but it
/// comes without a status. If it is incomplete, `repeat` gets the cause.
template <typename Action>
static SentencepieceModel::Encoding readEncoding(std::string_view message,
                                                 Action &&repeat) {
  constexpr uint32_t kText = 1, kPieces = 2, kId = 2, kStart = 4, kEnd = 5;
  bool isComplete = false;
  forEachField(message, kText, [&](std::string_view) { isComplete = true; });
  if (!isComplete) {
    std::vector<int> ids;
    SentencepieceLibrary::get().check([&] { return repeat(&ids); });
    fail("SentencePiece could not encode a string");
  }
  SentencepieceModel::Encoding encoding;
  forEachField(message, kPieces, [&](std::string_view piece) {
    encoding.push_back({"", getNumberField(piece, kId),
                        getNumberField(piece, kStart),
                        getNumberField(piece, kEnd)});
    forEachField(piece, kText,
                 [&](std::string_view text) { encoding.back().text = text; });
  });
  return encoding;
}

SentencepieceModel::Encoding
SentencepieceModel::encode(std::string_view text) const {
  return readEncoding(
      processor->EncodeAsSerializedProto(text),
      [&](std::vector<int> *ids) { return processor->Encode(text, ids); });
}

SentencepieceModel::Encoding SentencepieceModel::sample(std::string_view text,
                                                        int count,
                                                        float alpha) const {
  if (!std::isfinite(alpha))
    fail("cannot sample with an alpha of ", alpha);
  return readEncoding(
      processor->SampleEncodeAsSerializedProto(text, count, alpha),
      [&](std::vector<int> *ids) {
        return processor->SampleEncode(text, count, alpha, ids);
      });
}

std::vector<SentencepieceModel::Encoding>
SentencepieceModel::encodeBest(std::string_view text, int count) const {
  constexpr uint32_t kEncodings = 1;
  auto repeat = [&](std::vector<int> *) {
    std::vector<std::vector<int>> ids;
    return processor->NBestEncode(text, count, &ids);
  };
  std::vector<Encoding> encodings;
  forEachField(processor->NBestEncodeAsSerializedProto(text, count), kEncodings,
               [&](std::string_view message) {
                 encodings.push_back(readEncoding(message, repeat));
               });
  if (encodings.empty())
    readEncoding("", repeat);
  return encodings;
}

std::string
SentencepieceModel::decode(const std::vector<std::string> &pieces) const {
  std::string text;
  SentencepieceLibrary::get().check(
      [&] { return processor->Decode(pieces, &text); });
  return text;
}

int64_t SentencepieceModel::size() const { return processor->GetPieceSize(); }

int64_t SentencepieceModel::getId(std::string_view piece) const {
  return processor->PieceToId(piece);
}

const std::string &SentencepieceModel::getPiece(int64_t id) const {
  if (id < 0 || id >= size())
    fail("the id ", id, " is outside the vocabulary of ", size());
  return processor->IdToPiece(static_cast<int>(id));
}

SentencepieceModel::Piece
SentencepieceModel::getMark(const std::string &text) const {
  int id = processor->PieceToId(text);
  if (processor->IsUnknown(id))
    fail("the SentencePiece model has no piece '", text,
         "' for add_bos or add_eos to add");
  return {text, id};
}
