// The table of builtins, and the families that fill it.

#ifndef DV_LIB_RUNTIME_BUILTINTABLE_H
#define DV_LIB_RUNTIME_BUILTINTABLE_H

#include "dv/Runtime/Builtin.h"

#include <mutex>
#include <unordered_map>

namespace dv::rt {

/// What a node keeps between requests. It is part of the model's state, so all
/// calls and all sibling programs share it.
struct NodeState {
  std::mutex mutex;
  /// How much of its random stream it has used, or how often it has printed.
  uint64_t position = 0;
  /// What an unseeded stream drew in place of seeds.
  std::optional<std::pair<uint64_t, uint64_t>> drawnSeeds;
};

/// A builtin, and what the interpreter and the compiler must know about it.
struct BuiltinInfo {
  BuiltinInfo &operator=(Builtin function) {
    run = function;
    return *this;
  }

  bool readsElementsOf(size_t input) const {
    return input >= 32 || (unreadInputs >> input & 1) == 0;
  }

  Builtin run = nullptr;
  /// These two are most of a plan's calls, so the interpreter does them itself.
  bool isReshape = false, isPack = false;
  bool isElementwise = false;
  bool writesTable = false;
  /// It needs `Call::getNodeState`.
  bool keepsNodeState = false;
  /// That state is a random stream, which the seed attributes may fix.
  bool isRandomStream = false;
  /// A bit for each input that it only passes on, and need not wait for.
  uint32_t unreadInputs = 0;
};

class BuiltinTable {
public:
  BuiltinInfo &operator[](std::string_view name) { return builtins[name]; }
  /// Sets a flag of builtins that are already in the table.
  void mark(bool BuiltinInfo::*flag,
            std::initializer_list<std::string_view> names) {
    for (std::string_view name : names)
      builtins.at(name).*flag = true;
  }

  /// Null if there is none.
  static const BuiltinInfo *find(std::string_view name);

private:
  std::unordered_map<std::string_view, BuiltinInfo> builtins;
};

#define DV_FAMILY(NAME) void add##NAME##Builtins(BuiltinTable &table);
#include "Families.def"

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_BUILTINTABLE_H
