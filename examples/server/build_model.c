/* Compiles or converts a model: build-model MODEL FILE.dvm|FOLDER [FLAG ...] */

#include <dv-c/Compiler.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  if (argc < 3) {
    fputs("usage: build-model MODEL FILE.dvm|FOLDER [FLAG ...]\n", stderr);
    return 2;
  }
  DvCompiler *compiler = dvCompilerCreate();
  for (int i = 3; i < argc; ++i)
    dvCompilerAddFlag(compiler, argv[i]);
  const char *ending = strrchr(argv[2], '.');
  int succeeded = ending && strcmp(ending, ".dvm") == 0
                      ? dvCompilerCompile(compiler, argv[1], argv[2])
                      : dvCompilerConvert(compiler, argv[1], argv[2]);
  fputs(dvCompilerGetMessages(compiler), stderr);
  dvCompilerDestroy(compiler);
  return !succeeded;
}
