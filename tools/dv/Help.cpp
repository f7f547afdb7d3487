// `dv --help`, and the same for each command.

#include "Help.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

static StringRef getExamples(StringRef command) {
  return llvm::StringSwitch<StringRef>(command)
      .Case("inspect", "  dv inspect my_model\n"
                       "  dv inspect my_model --graph=model.svg\n"
                       "  dv inspect frozen.pb --outputs=logits\n")
      .Case("check", "  dv check my_model\n"
                     "  dv check my_model --entry=predict --json\n")
      .Case("convert",
            "  dv convert my_model -o clean_model\n"
            "  dv convert my_model -o clean_model --bind=training=false\n"
            "  dv convert my_model -o clean_model --xla\n"
            "  dv convert my_model -o frozen.pb\n")
      .Case("compile",
            "  dv compile my_model -o model.dvm\n"
            "  dv compile my_model -o model.dvm --target=cuda --arch=sm_90\n"
            "  dv compile my_model -o model.mlir --target=stablehlo\n")
      .Case("run", "  echo '{\"inputs\": {\"x\": [[1, 0, 2]]}}' | dv run "
                   "my_model --requests=-\n"
                   "  dv run model.dvm --input=x=batch.npy -o answers\n")
      .Case("bench",
            "  dv bench my_model --input-shape=x=32,?\n"
            "  dv bench model.dvm --requests=requests.jsonl --profile\n")
      .Case("verify",
            "  dv verify my_model\n"
            "  dv verify my_model clean_model\n"
            "  dv verify my_model model.dvm --requests=requests.jsonl\n")
      .Default("");
}

static void printCommand(cl::SubCommand &command,
                         const cl::OptionCategory &own) {
  outs() << command.getDescription() << ".\n\nUsage: dv " << command.getName()
         << (command.getName() == "verify" ? " MODEL [OTHER]" : " MODEL")
         << " [OPTIONS]\n\n"
         << "MODEL is a SavedModel, a folder of numbered versions, a GraphDef "
            "with\n"
         << "--outputs, or an .mlir or .mlirbc file, or a StableHLO "
            "module.\n\nOptions:\n";
  std::map<StringRef, const cl::Option *> options;
  size_t width = 0;
  for (const auto &[name, option] : cl::getRegisteredOptions(command))
    if (is_contained(option->Categories, &own)) {
      options[option->ArgStr] = option;
      width = std::max(width, option->getOptionWidth());
    }
  for (const auto &[name, option] : options)
    option->printOptionInfo(width);
  outs() << "\nExamples:\n" << getExamples(command.getName());
}

bool dv::tool::printHelp(ArrayRef<const char *> arguments,
                         ArrayRef<cl::SubCommand *> commands,
                         const cl::OptionCategory &own) {
  auto words = to_vector_of<StringRef>(
      arguments.take_until([](StringRef x) { return x == "--"; }));
  if (words.empty() || (words[0] != "help" && !is_contained(words, "--help") &&
                        !is_contained(words, "-h")))
    return false;
  for (cl::SubCommand *command : commands)
    if (is_contained(ArrayRef(words).take_front(2), command->getName())) {
      printCommand(*command, own);
      return true;
    }
  outs() << "Repairs, freezes and compiles TensorFlow models.\n\n"
         << "Usage: dv COMMAND MODEL [OPTIONS]\n\nCommands:\n";
  for (const cl::SubCommand *command : commands)
    outs() << formatv("  {0,-9} {1}\n", command->getName(),
                      command->getDescription());
  outs()
      << "  serve     Answer over HTTP and gRPC, as TensorFlow Serving does\n";
  outs() << "\n'dv COMMAND --help' gives its options and examples, and 'dv "
            "--version' the version.\n";
  return true;
}
