// `dv inspect`, and the summary of `dv convert`.

#include "Report.h"
#include "dv/TensorFlow/Format/Files.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/Program.h"

#include <set>

using namespace mlir;
using namespace dv;
using namespace dv::tool;
namespace json = llvm::json;

static std::string describeSize(int64_t bytes) {
  auto size = static_cast<double>(bytes);
  return bytes < 10'000       ? std::to_string(bytes) + " bytes"
         : bytes < 10'000'000 ? llvm::formatv("{0:f0} kB", size / 1e3).str()
                              : llvm::formatv("{0:f0} MB", size / 1e6).str();
}

static int64_t addBytes(ArrayRef<Survey::Variable> variables) {
  return llvm::sum_of(
      llvm::map_range(variables,
                      [](const Survey::Variable &v) { return v.bytes; }),
      int64_t{0});
}

/// "Conv2D 53, Relu 49", with the commonest first.
static std::string
describeCounts(const std::map<std::string, int64_t> &counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(),
                                                      counts.end());
  llvm::sort(sorted, [](const auto &a, const auto &b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  return llvm::join(llvm::map_range(sorted,
                                    [](const auto &item) {
                                      return item.first + " " +
                                             std::to_string(item.second);
                                    }),
                    ", ");
}

static void printPorts(const Survey::Entry &entry) {
  raw_ostream &out = llvm::outs();
  out << "entry " << entry.key << '\n';
  for (const Survey::Port &port : entry.inputs)
    out << "  input  " << port.name << ": " << port.type << '\n';
  for (const Survey::Port &port : entry.outputs)
    out << "  output " << port.name << ": " << port.type << '\n';
}

static json::Object toPorts(ArrayRef<Survey::Port> ports) {
  json::Object object;
  for (const Survey::Port &port : ports)
    object[toUtf8(port.name)] = port.type;
  return object;
}

static void printText(const Survey &survey) {
  raw_ostream &out = llvm::outs();
  auto printList = [&](StringRef title, const auto &items) {
    if (!items.empty())
      out << title << ": " << llvm::join(items, ", ") << '\n';
  };
  for (const Survey::Entry &entry : survey.entries) {
    printPorts(entry);
    out << "  ops: " << describeCounts(entry.ops) << '\n';
    printList("  on the host when compiled for CUDA", entry.onHost);
    printList("  no target can compile", entry.unsupported);
  }
  out << "variables: " << survey.variables.size() << ", "
      << describeSize(addBytes(survey.variables)) << '\n';
  for (const Survey::Variable &variable : survey.variables) {
    out << "  " << variable.name << ": " << variable.type << ", "
        << describeSize(variable.bytes) << ", " << variable.synchronization
        << ' ' << variable.aggregation;
    if (variable.components > 1)
      out << ", " << variable.components << " components";
    out << (variable.whyState.empty() ? ""
                                      : "; state, since " + variable.whyState)
        << '\n';
  }
  printList("tables", survey.tables);
  printList("assets", survey.assets);
  if (!survey.devices.empty())
    out << "devices: " << describeCounts(survey.devices) << '\n';
}

static json::Value toJson(const Survey &survey) {
  auto toArray = [](const auto &texts) {
    return json::Array(llvm::map_range(texts, toUtf8));
  };
  auto toCounts = [](const std::map<std::string, int64_t> &counts) {
    json::Object object;
    for (const auto &[name, count] : counts)
      object[toUtf8(name)] = count;
    return object;
  };
  json::Array entries, variables;
  for (const Survey::Entry &entry : survey.entries)
    entries.push_back(
        json::Object{{"name", toUtf8(entry.key)},
                     {"method", toUtf8(entry.method)},
                     {"inputs", toPorts(entry.inputs)},
                     {"outputs", toPorts(entry.outputs)},
                     {"ops", toCounts(entry.ops)},
                     {"host_ops", toArray(entry.onHost)},
                     {"unsupported_ops", toArray(entry.unsupported)}});
  for (const Survey::Variable &variable : survey.variables)
    variables.push_back(
        json::Object{{"name", toUtf8(variable.name)},
                     {"type", variable.type},
                     {"bytes", variable.bytes},
                     {"synchronization", variable.synchronization},
                     {"aggregation", variable.aggregation},
                     {"components", variable.components},
                     {"trainable", variable.trainable},
                     {"state", !variable.whyState.empty()}});
  return json::Object{{"entries", std::move(entries)},
                      {"variables", std::move(variables)},
                      {"tables", toArray(survey.tables)},
                      {"assets", toArray(survey.assets)},
                      {"devices", toCounts(survey.devices)}};
}

/// Lays a drawing out with Graphviz.
static std::string renderSvg(const std::string &drawing) {
  llvm::ErrorOr<std::string> dot = llvm::sys::findProgramByName("dot");
  if (!dot)
    rt::fail("an .svg needs Graphviz's 'dot'; install graphviz, or write a "
             ".dot file");
  format::TemporaryFolder scratch;
  std::string from = scratch / "graph.dot", to = scratch / "graph.svg";
  writeText(from, drawing);
  int status = llvm::sys::ExecuteAndWait(*dot, {*dot, "-Tsvg", from, "-o", to});
  auto picture = llvm::MemoryBuffer::getFile(to);
  if (status != 0 || !picture)
    rt::fail("Graphviz could not lay the graph out; write a .dot file instead");
  return (*picture)->getBuffer().str();
}

static void draw(ModuleOp clean, const std::string &path) {
  SmallVector<EntryOp> entries(clean.getOps<EntryOp>());
  auto *chosen = llvm::find_if(entries, [&](EntryOp entry) {
    return entries.size() == 1 || entry.getKey() == "serving_default";
  });
  if (chosen == entries.end())
    rt::fail("choose the one entry to draw with --entry");
  std::string drawing = drawEntry(*chosen);
  writeText(path, path.ends_with(".svg") ? renderSvg(drawing) : drawing);
}

/// The `core` ops that have no generated code.
static void findEvaluatedOps(const rt::Block &block,
                             std::set<std::string> &found) {
  for (const rt::Instruction &op : block.instructions) {
    for (const rt::Block &nested : op.blocks)
      findEvaluatedOps(nested, found);
    // The runtime does these two itself.
    if (op.builtin.starts_with("core.") && op.builtin != "core.reshape" &&
        op.builtin != "core.pack")
      found.insert(op.builtin);
  }
}

void tool::inspect(const rt::Program &program, const Options &options) {
  constexpr std::array kTargets = {"reference", "cpu", "cuda", "cuda-sim"};
  auto describePort = [](const rt::Port &port) {
    return Survey::Port{port.name, rt::join(rt::getName(port.type.dtype),
                                            rt::toString(port.type.shape))};
  };
  json::Array entries;
  for (const rt::Function &function : program.entries) {
    Survey::Entry entry{.key = function.name};
    llvm::append_range(entry.inputs,
                       llvm::map_range(function.inputs, describePort));
    llvm::append_range(entry.outputs,
                       llvm::map_range(function.outputs, describePort));
    std::set<std::string> evaluated;
    findEvaluatedOps(function.body, evaluated);
    entries.push_back(
        json::Object{{"name", toUtf8(entry.key)},
                     {"inputs", toPorts(entry.inputs)},
                     {"outputs", toPorts(entry.outputs)},
                     {"evaluated_ops", json::Array(evaluated)},
                     {"writes_state", function.writesState},
                     {"independent_rows", function.hasIndependentRows}});
    if (options.json)
      continue;
    printPorts(entry);
    llvm::outs() << "  writes state: " << (function.writesState ? "yes" : "no")
                 << "\n  independent rows: "
                 << (function.hasIndependentRows ? "yes" : "no") << '\n';
    if (!evaluated.empty())
      llvm::outs() << "  run by the evaluator: " << llvm::join(evaluated, ", ")
                   << '\n';
  }
  auto images = llvm::map_to_vector(program.images, [](const rt::Image &image) {
    return toUtf8(image.architecture);
  });
  StringRef target = kTargets.at(llvm::to_underlying(program.target));
  if (options.json) {
    llvm::outs() << llvm::formatv(
        "{0:2}\n", json::Value(json::Object{{"entries", std::move(entries)},
                                            {"target", target},
                                            {"code", json::Array(images)}}));
    return;
  }
  llvm::outs() << "compiled for " << target << '\n';
  for (const std::string &image : images)
    llvm::outs() << "  has code for " << image << '\n';
}

bool tool::inspect(ModuleOp module, const Options &options) {
  Survey survey(module);
  auto [clean, problem, warnings] = cleanQuietly(module, options);
  if (clean) {
    // Shapes, placement and what must be compiled are known only after folding.
    Survey after(*clean);
    llvm::erase_if(survey.entries, [&](const Survey::Entry &entry) {
      return !std::ranges::count(after.entries, entry.key, &Survey::Entry::key);
    });
    for (auto [entry, folded] : llvm::zip(survey.entries, after.entries))
      std::tie(entry.outputs, entry.onHost, entry.unsupported) =
          std::tie(folded.outputs, folded.onHost, folded.unsupported);
  }
  if (options.json)
    llvm::outs() << llvm::formatv("{0:2}\n", toJson(survey));
  else
    printText(survey);
  if (!clean)
    rt::fail(problem);
  if (!options.graph.empty())
    draw(*clean, options.graph);
  return true;
}

void tool::summarize(const Survey &before, const Survey &after,
                     const Options &options) {
  constexpr size_t kMaxListed = 10;
  raw_ostream &out = llvm::errs();
  if (!before.devices.empty())
    out << "dv: stripped "
        << llvm::join(llvm::make_first_range(before.devices), ", ") << '\n';
  std::set<StringRef> kept;
  for (const Survey::Variable &variable : after.variables)
    kept.insert(variable.name);
  auto frozen = llvm::filter_to_vector<0>(
      before.variables,
      [&](const Survey::Variable &v) { return !kept.contains(v.name); });
  if (!frozen.empty())
    out << "dv: froze or dropped " << frozen.size() << " of "
        << before.variables.size() << " variables ("
        << describeSize(addBytes(frozen)) << ")\n";
  for (const Survey::Variable &variable :
       ArrayRef(after.variables).take_front(kMaxListed))
    out << "dv: kept '" << variable.name << "' as state: "
        << (variable.whyState.empty() ? "--no-freeze" : variable.whyState)
        << '\n';
  if (after.variables.size() > kMaxListed)
    out << "dv: kept " << after.variables.size() - kMaxListed
        << " more variables; 'dv inspect' lists them\n";
  if (options.xla)
    out << "dv: TensorFlow Serving needs --xla_cpu_compilation_enabled or "
           "--xla_gpu_compilation_enabled for this model\n";
  out << "dv: wrote " << options.output << " with "
      << llvm::join(llvm::map_range(
                        after.entries,
                        [](const Survey::Entry &entry) { return entry.key; }),
                    ", ")
      << '\n';
}
