// Loads a StableHLO module as a model whose one entry is one XlaCallModule
// node.
//
// A module that dv wrote says what each argument and result is, and has its
// weights and its first state in a .safetensors file beside it:
//
//   @main(%x: "input", %v: "state") -> ("output", "state")
//     =>   %y, %next = "XlaCallModule"(%x, dv.read @v);  dv.assign @v, %next

#include "Load.h"

#include "dv/Core/Data.h"
#include "dv/Dialect/Origin.h"
#include "dv/Dialect/Vhlo.h"
#include "dv/Dialect/XlaCall.h"
#include "dv/TensorFlow/Export/Safetensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace dv;

namespace {

struct HloPort {
  RankedTensorType type;
  std::string kind, name;
};

class HloWrapper {
public:
  HloWrapper(MLIRContext &context, const std::string &path)
      : builder(&context), loc(NameLoc::get(builder.getStringAttr("main"))),
        weightsPath(path), module(ModuleOp::create(builder.getUnknownLoc())),
        symbols(*module) {
    llvm::sys::path::replace_extension(weightsPath, "safetensors");
  }

  OwningOpRef<ModuleOp> wrap(StringRef bytes, ModuleOp source) {
    readPorts(source);
    auto function =
        func::FuncOp::create(loc, "main", builder.getFunctionType({}, {}));
    symbols.insert(function);
    builder.setInsertionPointToEnd(function.addEntryBlock());
    SmallVector<Value> operands, results;
    SmallVector<StringRef> inputs, outputs;
    for (const HloPort &port : arguments) {
      operands.push_back(addOperand(port, function.front()));
      if (isa<BlockArgument>(operands.back()))
        inputs.push_back(port.name);
    }
    auto types = llvm::map_to_vector(
        returned, [](const HloPort &port) -> Type { return port.type; });
    auto node = graph::callModule(builder, loc, bytes, operands, types);
    for (auto [port, value] : llvm::zip(returned, node.getResults())) {
      if (port.kind == "status") {
        graph::assertPassed(builder, loc, value, checks);
      } else if (port.kind == "state" && variables.contains(port.name)) {
        AssignOp::create(builder, loc, variables[port.name], value);
      } else {
        results.push_back(value);
        outputs.push_back(port.name);
      }
    }
    func::ReturnOp::create(builder, loc, results);
    function.setType(builder.getFunctionType(
        function.front().getArgumentTypes(), ValueRange(results).getTypes()));
    builder.setInsertionPointToEnd(module->getBody());
    EntryOp::create(builder, loc, "serving_default", function.getSymName(),
                    builder.getStrArrayAttr(inputs),
                    builder.getStrArrayAttr(outputs));
    return std::move(module);
  }

private:
  static std::string getText(ArrayAttr ports, size_t position, StringRef key) {
    auto entries = ports && position < ports.size()
                       ? dyn_cast<DictionaryAttr>(ports[position])
                       : nullptr;
    auto text = entries ? entries.getAs<StringAttr>(key) : nullptr;
    return text ? text.str() : "";
  }

  /// For symbolic shapes JAX wraps its function, and only that has the names.
  static std::string findName(BlockArgument argument) {
    Location loc = argument.getLoc();
    auto source =
        argument.getOwner()->getParentOp()->getParentOfType<ModuleOp>();
    Operation *wrapped =
        SymbolTable::lookupSymbolIn(source, "_wrapped_jax_export_main");
    if (wrapped && wrapped->getNumRegions() == 1)
      for (OpOperand &use : argument.getUses())
        if (vhlo::getOpName(use.getOwner()) == "call" &&
            use.getOperandNumber() < wrapped->getRegion(0).getNumArguments())
          loc = wrapped->getRegion(0)
                    .getArgument(use.getOperandNumber())
                    .getLoc();
    return isa<NameLoc>(loc) ? cast<NameLoc>(loc).getName().str() : "";
  }

  /// Without a name of dv's, an input has the one that JAX gave it, if any.
  SmallVector<HloPort> listPorts(TypeRange types, Attribute given,
                                 StringRef stem, Block *body) {
    auto attributes = dyn_cast_if_present<ArrayAttr>(given);
    SmallVector<HloPort> ports;
    llvm::StringSet<> taken;
    for (auto [i, type] : llvm::enumerate(types)) {
      if (vhlo::isToken(type))
        continue;
      HloPort port{vhlo::copyType(type, builder.getContext()),
                   getText(attributes, i, "dv.kind"),
                   getText(attributes, i, "dv.name")};
      if (!port.type)
        rt::fail("dv has no values of the type ", llvm::to_string(type));
      if (port.name.empty() && body)
        port.name = findName(body->getArgument(i));
      if (port.name.empty() ||
          !taken.insert(port.kind + " " + port.name).second)
        port.name = rt::join(stem.str(), "_", ports.size());
      ports.push_back(port);
    }
    return ports;
  }

  void readPorts(ModuleOp source) {
    Operation *main = SymbolTable::lookupSymbolIn(source, "main");
    if (!main || main->getNumRegions() != 1 || main->getRegion(0).empty() ||
        main->getRegion(0).front().empty())
      rt::fail("it has no function @main");
    Block &body = main->getRegion(0).front();
    NamedAttrList attributes = vhlo::flattenAttributes(main);
    arguments = listPorts(body.getArgumentTypes(), attributes.get("arg_attrs"),
                          "input", &body);
    returned = listPorts(body.back().getOperandTypes(),
                         attributes.get("res_attrs"), "output", nullptr);
    if (auto messages = source->getAttrOfType<ArrayAttr>("dv.checks"))
      for (Attribute message : messages)
        checks.push_back(
            isa<StringAttr>(message) ? cast<StringAttr>(message).str() : "");
  }

  TypedAttr findStored(const HloPort &port) {
    if (!stored) {
      auto tensors = readSafetensors(std::string(weightsPath));
      if (!tensors)
        rt::fail("its weights are in '", std::string(weightsPath),
                 "': ", toString(tensors.takeError()));
      stored = std::move(*tensors);
    }
    auto found = stored->find(port.name);
    TypedAttr value = found == stored->end()
                          ? nullptr
                          : toAttribute(builder.getContext(), found->second);
    if (!value || !areCompatible(value.getType(), port.type))
      rt::fail("'", std::string(weightsPath), "' has no '", port.name,
               "' of the type ", llvm::to_string(port.type));
    return value;
  }

  Value addOperand(const HloPort &port, Block &body) {
    if (port.kind == "weight")
      return ConstantOp::create(builder, loc, findStored(port));
    if (port.kind != "state")
      return body.addArgument(port.type,
                              NameLoc::get(builder.getStringAttr(port.name)));
    OperationState state(loc, VariableOp::getOperationName());
    state.addAttribute("sym_name", builder.getStringAttr(port.name));
    state.addAttribute("type", TypeAttr::get(port.type));
    state.addAttribute("initial", findStored(port));
    auto variable = variables[port.name] =
        cast<VariableOp>(Operation::create(state));
    symbols.insert(variable);
    return ReadOp::create(builder, loc, variable);
  }

  OpBuilder builder;
  Location loc;
  SmallString<128> weightsPath;
  OwningOpRef<ModuleOp> module;
  SymbolTable symbols;
  SmallVector<HloPort> arguments, returned;
  std::vector<std::string> checks;
  std::optional<std::map<std::string, rt::Tensor>> stored;
  llvm::StringMap<VariableOp> variables;
};

} // namespace

llvm::Expected<OwningOpRef<ModuleOp>> dv::loadStableHlo(MLIRContext &context,
                                                        const std::string &path,
                                                        StringRef bytes) {
  llvm::Expected<vhlo::Source> source = vhlo::Source::read(bytes);
  if (!source)
    return source.takeError();
  context.loadDialect<DVDialect, graph::GraphDialect, func::FuncDialect>();
  try {
    return HloWrapper(context, path).wrap(bytes, source->getModule());
  } catch (const rt::Error &error) {
    return llvm::createStringError(Twine(error.what()));
  }
}
