// dv, dv-opt and dv-translate as one program, which acts as the tool that it is
// called by. It links LLVM statically, so the wheel carries only the parts that
// dv uses, and carries them once.

#include "llvm/Support/Path.h"

// The build gives each tool's `main` one of these names.
int dvMain(int argc, char **argv);
int dvOptMain(int argc, char **argv);
int dvTranslateMain(int argc, char **argv);

int main(int argc, char **argv) {
  llvm::StringRef name = llvm::sys::path::filename(argv[0]);
  if (name == "dv-opt")
    return dvOptMain(argc, argv);
  if (name == "dv-translate")
    return dvTranslateMain(argc, argv);
  return dvMain(argc, argv);
}
