// Walks a double-array trie in the format of Darts-clone, which SentencePiece
// and TensorFlow Text store in their models. Darts-clone itself checks no
// bounds.
//
// A node is the position of a 32-bit unit. Its child for a byte is at
// node ^ offset ^ byte, if the unit there has that byte as its label. Its value
// is in the unit at node ^ offset.

#ifndef DV_LIB_RUNTIME_HOST_TOKENIZERS_TRIE_H
#define DV_LIB_RUNTIME_HOST_TOKENIZERS_TRIE_H

#include "Host/Tokenizers/FlatTable.h"

namespace dv::rt {

class Trie {
public:
  using Node = uint32_t;
  static constexpr Node kRoot = 0;

  explicit Trie(std::span<const uint32_t> units) : units(units) {}

  /// Moves `node` down, or else leaves it and returns false.
  bool step(Node &node, char byte) const {
    auto label = static_cast<uint8_t>(byte);
    Node child = getBase(node) ^ label;
    if ((getChecked(units, child) & (kIsValue | kLabelMask)) != label)
      return false;
    node = child;
    return true;
  }

  /// Takes all the steps or none.
  bool step(Node &node, std::string_view bytes) const {
    Node reached = node;
    for (char byte : bytes)
      if (!step(reached, byte))
        return false;
    node = reached;
    return true;
  }

  /// Nothing unless a key ends here.
  std::optional<uint32_t> getValue(Node node) const {
    if ((getChecked(units, node) & kHasValue) == 0)
      return std::nullopt;
    return getChecked(units, getBase(node)) & ~kIsValue;
  }

  /// Calls `visit` with the length and the value of each key that starts
  /// `text`, from the shortest.
  template <typename Visitor>
  void forEachPrefix(std::string_view text, Visitor &&visit) const {
    Node node = kRoot;
    for (size_t i = 0; !units.empty() && i < text.size(); ++i) {
      if (!step(node, text[i]))
        return;
      if (std::optional<uint32_t> value = getValue(node))
        visit(i + 1, *value);
    }
  }

  /// Nodes with the same base have the same children.
  Node getBase(Node node) const {
    uint32_t unit = getChecked(units, node);
    return node ^ (unit >> 10 << ((unit & kHasLongOffset) != 0 ? 8 : 0));
  }

private:
  static constexpr uint32_t kLabelMask = 0xff, kHasValue = 1U << 8,
                            kHasLongOffset = 1U << 9, kIsValue = 1U << 31;

  std::span<const uint32_t> units;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_TOKENIZERS_TRIE_H
