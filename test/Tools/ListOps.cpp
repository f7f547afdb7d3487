// Prints the TensorFlow ops that have rules, for the tests and the manual.

#include "dv/Ops/Rule.h"

int main() {
  for (llvm::StringRef kind : dv::listRules())
    llvm::outs() << kind << '\n';
}
