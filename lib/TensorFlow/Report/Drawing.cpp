// Draws an entry in Graphviz's language.

#include "dv/TensorFlow/Report/Survey.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace dv;

static constexpr const char *kDeviceColour = "#cfe3f7",
                            *kHostColour = "#fddcae", *kPortColour = "#e8e8e8";

/// A quoted label with one line for each text. A long one keeps its end, which
/// is the telling part of a node's name.
static std::string makeLabel(ArrayRef<std::string> lines) {
  constexpr size_t kWidest = 40;
  std::string label;
  for (StringRef line : lines) {
    std::string shown = line.size() > kWidest
                            ? "..." + line.take_back(kWidest).str()
                            : line.str();
    if (!label.empty() && !line.empty())
      label += "\\n";
    for (char c :
         llvm::json::isUTF8(shown) ? shown : llvm::json::fixUTF8(shown)) {
      if (c == '"' || c == '\\')
        label += '\\';
      bool isControl = static_cast<unsigned char>(c) < ' ';
      if (c == '&')
        label += "&amp;";
      else
        label += isControl ? '?' : c;
    }
  }
  return '"' + label + '"';
}

namespace {

class Drawing {
public:
  std::string draw(EntryOp entry, func::FuncOp function) {
    out << "digraph {\n  graph [fontname=Helvetica, labelloc=t, ranksep=0.3, "
           "label="
        << makeLabel({entry.getKey().str(), "blue: device, orange: host"})
        << "];\n  node [shape=box, style=\"filled,rounded\", "
           "fontname=Helvetica, fontsize=10];\n"
        << "  edge [arrowsize=0.6, color=\"#666666\"];\n";
    for (auto [name, input] :
         llvm::zip(entry.getInputs().getAsValueRange<StringAttr>(),
                   function.getArguments()))
      sources[input].insert(
          addBox({name.str(), describeType(input.getType())}, kPortColour, {}));
    drawBlock(function.front());
    for (auto [name, output] :
         llvm::zip(entry.getOutputs().getAsValueRange<StringAttr>(),
                   function.front().back().getOperands()))
      addBox({name.str(), describeType(output.getType())}, kPortColour, output);
    out << edges << "}\n";
    return text;
  }

private:
  /// The boxes that a value comes from. Constants and casts have none of their
  /// own.
  using Boxes = llvm::SmallSetVector<int, 2>;

  Boxes getSources(ValueRange values) const {
    Boxes boxes;
    for (Value value : values)
      boxes.insert_range(sources.lookup(value));
    return boxes;
  }

  int addBox(ArrayRef<std::string> lines, const char *colour,
             ValueRange inputs) {
    out << "  n" << count << " [label=" << makeLabel(lines) << ", fillcolor=\""
        << colour << "\"];\n";
    // Edges come last, or they would pull their sources into a cluster.
    for (int source : getSources(inputs))
      edges += llvm::formatv("  n{0} -> n{1};\n", source, count);
    return count++;
  }

  void drawBlock(Block &block) {
    for (Operation &op : block.without_terminator()) {
      Boxes boxes = getSources(op.getOperands());
      if (StringRef kind = getKind(&op); !kind.empty()) {
        auto name = op.getLoc()->findInstanceOf<NameLoc>();
        StringAttr subject = getResourceName(&op);
        if (!subject && name)
          subject = name.getName();
        std::string type;
        if (op.getNumResults() == 1)
          type = describeType(op.getResult(0).getType());
        bool isOnHost = op.hasAttr(kHostAttr) || op.getNumRegions() != 0;
        int box =
            addBox({kind.str(), subject ? subject.str() : "", type},
                   isOnHost ? kHostColour : kDeviceColour, op.getOperands());
        boxes.clear();
        boxes.insert(box);
        drawRegions(op, box, boxes);
      }
      for (Value result : op.getResults())
        sources[result] = boxes;
    }
  }

  /// The last box of each region also feeds whatever uses the op's results.
  void drawRegions(Operation &op, int box, Boxes &results) {
    for (Region &region : op.getRegions())
      for (Block &block : region) {
        out << "  subgraph cluster_" << count << '_' << clusters++
            << " {\n  label=\"\"; color=\"#999999\";\n";
        for (Value argument : block.getArguments())
          sources[argument].insert(box);
        drawBlock(block);
        results.insert_range(getSources(block.back().getOperands()));
        out << "  }\n";
      }
  }

  std::string text, edges;
  llvm::raw_string_ostream out{text};
  DenseMap<Value, Boxes> sources;
  int count = 0, clusters = 0;
};

} // namespace

std::string dv::drawEntry(EntryOp entry) {
  return Drawing().draw(entry,
                        SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                            entry, entry.getFunctionAttr()));
}
