// Prints the TensorFlow ops that have rules: one to a line for the tests, or
// with --markdown as docs/reference/ops.md.

#include "dv/TensorFlow/Rules/Rule.h"

static void printPage(llvm::raw_ostream &out) {
  constexpr size_t kWidth = 100;
  std::map<llvm::StringRef, std::vector<llvm::StringRef>> families;
  for (llvm::StringRef kind : dv::listRules())
    families[dv::findRule(kind)->family].push_back(kind);
  out << "# Op list\n\n"
      << "These " << dv::listRules().size()
      << " ops have rules. Each heading is a file in "
         "`lib/TensorFlow/Rules/Families`, and "
         "[Ops](../ops.md) has the\n"
         "limits and the ops that the importer handles.\n";
  for (const auto &[family, kinds] : families) {
    out << "\n### " << family << "\n";
    size_t column = kWidth;
    for (llvm::StringRef kind : kinds) {
      bool breaks = column + 1 + kind.size() > kWidth;
      out << (breaks ? '\n' : ' ') << kind;
      column = (breaks ? 0 : column + 1) + kind.size();
    }
    out << '\n';
  }
}

int main(int argc, char **argv) {
  if (argc > 1 && llvm::StringRef(argv[1]) == "--markdown")
    printPage(llvm::outs());
  else
    llvm::outs() << llvm::join(dv::listRules(), "\n") << '\n';
}
