// Finds the registers whose elements a function needs on the host.

#include "Execution/HostReads.h"

#include "BuiltinTable.h"

using namespace dv::rt;

static bool isReshapeCall(const Instruction &op) {
  if (op.opcode != Opcode::Call || op.results.size() != 1)
    return false;
  const BuiltinInfo *builtin = BuiltinTable::find(op.builtin);
  return builtin && builtin->isReshape;
}

/// Goes backwards, so that a reshape's uses are known when it is reached.
static void addHostReads(const Block &block,
                         std::unordered_set<uint32_t> &reads) {
  for (auto op = block.instructions.rbegin(); op != block.instructions.rend();
       ++op) {
    for (const Block &nested : op->blocks) {
      reads.insert(nested.yields.begin(), nested.yields.end());
      addHostReads(nested, reads);
    }
    if (op->opcode == Opcode::Upload || op->opcode == Opcode::Dim)
      continue;
    if (!isReshapeCall(*op) || reads.contains(op->results[0]))
      reads.insert(op->tensors.begin(), op->tensors.end());
  }
}

std::unordered_set<uint32_t> dv::rt::findHostReads(const Function &function) {
  std::unordered_set<uint32_t> reads;
  addHostReads(function.body, reads);
  return reads;
}
