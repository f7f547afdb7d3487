// The families of builtins.

#ifndef DV_LIB_RUNTIME_BUILTINTABLE_H
#define DV_LIB_RUNTIME_BUILTINTABLE_H

#include "dv/Runtime/Builtin.h"

#include <unordered_map>

namespace dv::rt {

using BuiltinTable = std::unordered_map<std::string_view, Builtin>;

void addElementwiseBuiltins(BuiltinTable &table);
void addMovementBuiltins(BuiltinTable &table);
void addIndexingBuiltins(BuiltinTable &table);
void addReductionBuiltins(BuiltinTable &table);

void addStringBuiltins(BuiltinTable &table);
void addTableBuiltins(BuiltinTable &table);
void addRaggedBuiltins(BuiltinTable &table);
void addPartitionBuiltins(BuiltinTable &table);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_BUILTINTABLE_H
