// Prints the TensorFlow ops that have rules: one to a line for the tests, or
// with --markdown as docs/reference/ops.md. --stablehlo prints StableHLO's.

#include "dv/TensorFlow/Rules/Rule.h"

static void printSection(llvm::raw_ostream &out, llvm::StringRef heading,
                         llvm::ArrayRef<llvm::StringRef> names) {
  constexpr size_t kWidth = 100;
  out << "\n### " << heading << "\n";
  size_t column = kWidth;
  for (llvm::StringRef name : names) {
    bool breaks = column + 1 + name.size() > kWidth;
    out << (breaks ? '\n' : ' ') << name;
    column = (breaks ? 0 : column + 1) + name.size();
  }
  out << '\n';
}

static void printPage(llvm::raw_ostream &out) {
  std::map<llvm::StringRef, std::vector<llvm::StringRef>> families;
  for (llvm::StringRef kind : dv::listRules())
    families[dv::findRule(kind)->family].push_back(kind);
  out << "# Op list\n\n"
      << "These " << dv::listRules().size()
      << " ops have rules. Each heading is a file in "
         "`lib/TensorFlow/Rules/Families`, and "
         "[Ops](../ops.md) has the\n"
         "limits and the ops that the importer handles.\n";
  for (const auto &[family, kinds] : families)
    printSection(out, family, kinds);
  out << "\n## StableHLO\n\nThese are in `lib/TensorFlow/Rules/Hlo`. "
         "[XLA](../xla.md) has the limits.\n";
  printSection(out, "Ops, and custom calls with an @", dv::listHloRules());
}

int main(int argc, char **argv) {
  if (argc > 1 && llvm::StringRef(argv[1]) == "--markdown")
    printPage(llvm::outs());
  else if (argc > 1 && llvm::StringRef(argv[1]) == "--stablehlo")
    llvm::outs() << llvm::join(dv::listHloRules(), "\n") << '\n';
  else
    llvm::outs() << llvm::join(dv::listRules(), "\n") << '\n';
}
