// Catches an option that the command does not have.

#include "Spelling.h"

#include "dv/Runtime/Error.h"
#include "dv/Runtime/Suggest.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace dv;

/// The other commands that have the option, or else one with a similar name.
static std::string findHint(StringRef name, cl::SubCommand &command,
                            ArrayRef<cl::SubCommand *> commands,
                            const cl::OptionCategory &own) {
  SmallVector<StringRef> owners;
  for (cl::SubCommand *other : commands)
    if (other->OptionsMap.contains(name))
      owners.push_back(other->getName());
  if (!owners.empty())
    return "; it is for " + join(owners, ", ");

  std::vector<std::string> known;
  for (const auto &[key, option] : command.OptionsMap)
    if (is_contained(option->Categories, &own))
      known.push_back("--" + key.str());
  sort(known);
  std::string suggestion = rt::suggest("--" + name.str(), known);
  return suggestion.empty() ? "" : "; " + StringRef(suggestion).rtrim().str();
}

void tool::checkSpelling(ArrayRef<const char *> arguments,
                         ArrayRef<cl::SubCommand *> commands,
                         const cl::OptionCategory &own) {
  if (arguments.empty())
    return;
  cl::SubCommand &noCommand = cl::SubCommand::getTopLevel();
  cl::SubCommand *command = &noCommand;
  for (cl::SubCommand *candidate : commands)
    if (candidate->getName() == arguments[0])
      command = candidate;
  // LLVM reports a mistyped command well.
  if (command == &noCommand && !StringRef(arguments[0]).starts_with("-"))
    return;

  for (size_t i = 0; i < arguments.size(); ++i) {
    StringRef word = arguments[i];
    if (word == "--")
      return;
    if (word == "-" || !word.starts_with("-"))
      continue;
    StringRef spelled = word.split('=').first;
    StringRef name = spelled.ltrim('-');
    cl::Option *option = command->OptionsMap.lookup(name);
    if (!option)
      option = noCommand.OptionsMap.lookup(name);
    if (!option && command == &noCommand)
      rt::fail("expected a command before '", spelled.str(), "'");
    if (!option)
      rt::fail("'dv ", command->getName().str(), "' has no option '",
               spelled.str(), "'", findHint(name, *command, commands, own));
    // A value in the next word may itself start with a dash.
    if (option->getValueExpectedFlag() == cl::ValueRequired &&
        !word.contains('='))
      ++i;
  }
}
