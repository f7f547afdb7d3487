// The command line of dv.

#include "Options.h"

#include "Help.h"
#include "Spelling.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Pipelines/Flags.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

#include <list>

using namespace dv;
using namespace dv::tool;
namespace cl = llvm::cl;

namespace {

struct CommandLine {
  cl::SubCommand inspect{"inspect",
                         "Show a model's entries, variables, devices and ops"};
  cl::SubCommand check{"check",
                       "Say what will go wrong in serving, and the remedy"};
  cl::SubCommand convert{"convert",
                         "Write a clean, frozen SavedModel or GraphDef"};
  cl::SubCommand compile{"compile", "Compile a model to a .dvm file"};
  cl::SubCommand run{"run", "Answer requests with a model or a .dvm file"};
  cl::SubCommand bench{"bench", "Time each request"};
  cl::SubCommand verify{
      "verify", "Compare the answers of two models, or of TensorFlow and dv"};
  cl::SubCommandGroup all{&inspect, &check, &convert, &compile,
                          &run,     &bench, &verify};
  cl::SubCommandGroup cleaning{&convert, &compile, &run, &bench};
  cl::SubCommandGroup reporting{&inspect, &check, &bench, &verify};
  cl::SubCommandGroup compiling{&check, &compile, &run, &bench, &verify};
  cl::SubCommandGroup running{&run, &bench, &verify};
  cl::SubCommandGroup writing{&convert, &compile, &run};
  cl::OptionCategory category{"Options"};
  cl::cat own{category};

  cl::opt<std::string> model{cl::Positional, cl::desc("MODEL"), cl::sub(all),
                             own};
  cl::opt<std::string> other{cl::Positional, cl::desc("[OTHER]"),
                             cl::sub(verify), own};
  cl::opt<double> tolerance{
      "tolerance",
      cl::desc("The relative error allowed (default: 1e-4 for float32)"),
      cl::value_desc("X"), cl::sub(verify), own};
  cl::opt<std::string> output{"o", cl::desc("Where to write"),
                              cl::value_desc("PATH"), cl::sub(writing), own};
  cl::opt<std::string> requests{"requests",
                                cl::desc("JSON Lines to answer; - is stdin"),
                                cl::value_desc("FILE"), cl::sub(running), own};
  cl::list<std::string> inputs{
      "input", cl::desc("One input of a single call (repeatable)"),
      cl::value_desc("NAME=FILE.npy"), cl::sub(run), own};
  cl::opt<std::string> loadState{"load-state",
                                 cl::desc("Start from a saved state"),
                                 cl::value_desc("DIR"), cl::sub(run), own};
  cl::opt<std::string> saveState{
      "save-state", cl::desc("Save the state after the last request"),
      cl::value_desc("DIR"), cl::sub(run), own};
  cl::opt<unsigned> threads{
      "threads", cl::desc("Threads for kernels (default: one per processor)"),
      cl::value_desc("N"), cl::sub(running), own};
  cl::opt<int> device{"device", cl::desc("The GPU to run on (default: 0)"),
                      cl::value_desc("K"), cl::sub(running), own};
  cl::opt<unsigned> maxMemory{
      "max-memory",
      cl::desc(
          "The most that tensors may hold (default: half of the machine's)"),
      cl::value_desc("MB"), cl::sub(running), own};
  cl::opt<double> timeout{
      "timeout",
      cl::desc("When a loop fails a request (default: 600; 0 is never)"),
      cl::value_desc("SECONDS"),
      cl::init(rt::Resources().timeoutSeconds),
      cl::sub(running),
      own};
  cl::opt<bool> json{"json", cl::desc("Print JSON"), cl::sub(reporting), own};
  cl::opt<bool> profile{"profile",
                        cl::desc("Show the time of each kernel and host op"),
                        cl::sub(bench), own};
  cl::opt<std::string> graph{"graph", cl::desc("Draw an entry"),
                             cl::value_desc("FILE.svg|.dot"), cl::sub(inspect),
                             own};
  cl::opt<bool> partial{
      "partial",
      cl::desc("Leave out the entries that lack ranks or do not compile"),
      cl::sub(compile), own};
  cl::opt<std::string> ranks{
      "ranks",
      cl::desc("Keep one entry, for these ranks whatever its signature says"),
      cl::value_desc("ENTRY=2,1"), cl::sub(compile), own};

  /// The job's own flags are only collected here, for `parseFlags`.
  std::list<cl::opt<bool>> jobSwitches;
  std::list<cl::list<std::string>> jobValues;

  CommandLine() {
    for (const Flag &flag : getFlags())
      if (flag.valueName.empty())
        jobSwitches.emplace_back(flag.name, cl::desc(flag.help),
                                 getCommands(flag.step), own);
      else
        jobValues.emplace_back(flag.name, cl::desc(flag.help),
                               cl::value_desc(flag.valueName),
                               getCommands(flag.step), own);
  }

  cl::sub getCommands(Flag::Step step) {
    switch (step) {
    case Flag::Step::Read: return all;
    case Flag::Step::Clean: return cleaning;
    case Flag::Step::Convert: return convert;
    case Flag::Step::Compile: return compiling;
    case Flag::Step::WriteCompiled: return compile;
    }
    llvm_unreachable("unknown step");
  }

  std::vector<std::string> getJobWords() const {
    std::vector<std::string> words;
    for (const cl::opt<bool> &flag : jobSwitches)
      if (flag)
        words.push_back("--" + flag.ArgStr.str());
    for (const cl::list<std::string> &flag : jobValues)
      for (const std::string &value : flag)
        words.push_back("--" + flag.ArgStr.str() + "=" + value);
    return words;
  }

  Command getCommand() const {
    for (auto [position, command] : llvm::enumerate(all.getSubCommands()))
      if (*command)
        return static_cast<Command>(position);
    rt::fail("expected a command: inspect, check, convert, compile, run, "
             "bench, verify or serve");
  }
};

} // namespace

static void checkCompiledModel(const CommandLine &line) {
  if (!line.run && !line.bench && !line.verify &&
      !(line.inspect && line.graph.empty()))
    rt::fail("'", line.model.getValue(),
             "' is already compiled; give the model that it came from");
  for (llvm::StringRef word : line.getJobWords())
    if (llvm::StringRef name = word.split('=').first;
        name != "--entry" && !(line.verify && name == "--target"))
      rt::fail(name.str(),
               " cannot change a .dvm file; pass it to 'dv compile'");
}

static void check(const CommandLine &line, Target target) {
  constexpr unsigned kMaxThreads = 1024;
  if (line.model.empty())
    rt::fail("expected a model");
  if ((line.convert || line.compile) && line.output.empty())
    rt::fail("say where to write with -o");
  if (line.run &&
      (line.requests.empty() ? line.output.empty()
                             : !line.output.empty() || !line.inputs.empty()))
    rt::fail(
        "give either --requests=FILE, or --input=NAME=FILE.npy and -o DIR");
  for (llvm::StringRef input : line.inputs)
    if (!input.contains('='))
      rt::fail("--input takes NAME=FILE.npy");
  if (!line.graph.empty() && !line.graph.ends_with(".svg") &&
      !line.graph.ends_with(".dot"))
    rt::fail("--graph writes an .svg or a .dot file");
  for (const cl::opt<std::string> *folder : {&line.loadState, &line.saveState})
    if (folder->getNumOccurrences() > 0 && folder->empty())
      rt::fail("--", folder->ArgStr.str(), " needs a folder");
  if (line.threads > kMaxThreads)
    rt::fail("--threads is at most ", kMaxThreads);
  if (!(line.timeout >= 0))
    rt::fail("--timeout cannot be negative");
  if (!(line.tolerance >= 0))
    rt::fail("--tolerance cannot be negative");
  if (target == Target::StableHlo && !line.compile && !line.check)
    rt::fail("--target=stablehlo is for 'dv compile'");
  if (rt::isProgramFile(line.model))
    checkCompiledModel(line);
  else if (line.device.getNumOccurrences() > 0 && !isCuda(target) &&
           !rt::isProgramFile(line.other))
    rt::fail("--device is for --target=cuda");
}

static EntryRanks parseRanks(llvm::StringRef text) {
  constexpr unsigned kMaxRank = 64;
  auto [entry, items] = text.rsplit('=');
  if (entry.empty() || !text.contains('='))
    rt::fail("--ranks takes ENTRY=2,1");
  EntryRanks parsed{entry.str()};
  if (items.empty())
    return parsed;
  for (llvm::StringRef item : llvm::split(items, ',')) {
    unsigned rank = 0;
    if (!llvm::to_integer(item, rank, 10) || rank > kMaxRank)
      rt::fail("--ranks takes numbers from 0 to ", kMaxRank);
    parsed.ranks.push_back(rank);
  }
  return parsed;
}

static Options getOptions(const CommandLine &line) {
  Options options{parseFlags(line.getJobWords()), line.getCommand()};
  check(line, options.compile.target);
  options.model = line.model;
  options.output = line.output;
  options.converts = options.command == Command::Convert;
  options.other = line.other;
  if (line.tolerance.getNumOccurrences() > 0)
    options.tolerance = line.tolerance;
  options.requests = line.requests;
  options.graph = line.graph;
  if (line.ranks.getNumOccurrences() > 0)
    options.ranks = parseRanks(line.ranks);
  options.isPartial = line.partial || options.ranks;
  if (options.isPartial &&
      (options.compile.target == Target::StableHlo || !options.emit.empty()))
    rt::fail("--partial and --ranks write only .dvm files");
  options.loadState = line.loadState;
  options.saveState = line.saveState;
  for (llvm::StringRef input : line.inputs)
    options.inputs.emplace_back(input.split('='));
  options.resources = {line.threads, line.device,
                       size_t{line.maxMemory} * 1'000'000, line.timeout};
  options.json = line.json;
  options.profile = line.profile;
  return options;
}

std::optional<Options> tool::parseOptions(int argc, char **argv) {
  static CommandLine line;
  llvm::ArrayRef<const char *> arguments(argv + 1, argv + argc);
  if (printHelp(arguments, line.all.getSubCommands(), line.category)) {
    // A reader that has left, as `head` does, is no fault.
    llvm::outs().flush();
    llvm::outs().clear_error();
    std::exit(0);
  }
  cl::HideUnrelatedOptions(line.category);
  cl::SetVersionPrinter(
      [](llvm::raw_ostream &stream) { stream << "dv " DV_VERSION "\n"; });
  try {
    checkSpelling(arguments, line.all.getSubCommands(), line.category);
    if (!cl::ParseCommandLineOptions(
            argc, argv, "Repairs, freezes and compiles TensorFlow models\n",
            &llvm::errs()))
      return std::nullopt;
    return getOptions(line);
  } catch (const rt::Error &mistake) {
    llvm::WithColor::error(llvm::errs(), "dv")
        << mistake.what() << " (see --help)\n";
    return std::nullopt;
  }
}
