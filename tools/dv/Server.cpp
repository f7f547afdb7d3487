// What answers the requests of `dv run` and `dv bench`.

#include "Server.h"

#include "dv/Ops/Data.h"
#include "dv/Pipelines/Compile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace dv;
using namespace dv::tool;

static ArrayRef<Type> getInputTypes(EntryOp entry) {
  return SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
             entry, entry.getFunctionAttr())
      .getArgumentTypes();
}

bool Server::needsRequests(ModuleOp module) {
  return llvm::any_of(module.getOps<EntryOp>(), [](EntryOp entry) {
    return llvm::any_of(getInputTypes(entry),
                        llvm::IsaPred<UnrankedTensorType>);
  });
}

Server::Server(rt::Program program, const Options &options) : options(options) {
  instances.try_emplace({}, std::move(program), options.resources);
}

Server::Server(ModuleOp module, const Options &options)
    : options(options), module(module) {
  for (EntryOp entry : module.getOps<EntryOp>()) {
    rt::Function &function = entries.emplace_back(entry.getKey().str());
    for (auto [name, type] :
         llvm::zip(entry.getInputs().getAsValueRange<StringAttr>(),
                   getInputTypes(entry))) {
      auto tensor = cast<TensorType>(type);
      function.inputs.push_back(
          {name.str(), toRuntimeType(tensor.hasRank()
                                         ? tensor
                                         : tensor.clone(ArrayRef<int64_t>()))});
    }
  }
}

rt::Program Server::compileFor(const Key &key) const {
  // A model that does not compile for these ranks fails this request alone.
  std::string problem;
  ScopedDiagnosticHandler handler(
      module->getContext(), [&](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
          problem = describe(diagnostic);
      });
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone());
  EntryOp chosen;
  SmallVector<EntryOp> others;
  for (EntryOp entry : copy->getOps<EntryOp>())
    (entry.getKey() == key.first ? chosen : others.emplace_back()) = entry;
  // Pruning would also drop variables, which every copy must have alike.
  for (EntryOp other : others) {
    if (Operation *function = copy->lookupSymbol(other.getFunction());
        function && other.getFunction() != chosen.getFunction())
      function->erase();
    other.erase();
  }
  for (auto [name, rank] :
       llvm::zip(chosen.getInputs().getAsValueRange<StringAttr>(), key.second))
    if (failed(setInputShape(
            *copy, name, llvm::join(SmallVector<StringRef>(rank, "?"), ","))))
      rt::fail("the input '", name.str(), "' cannot have rank ", rank);
  FailureOr<rt::Program> program = compile(*copy, options.compile);
  if (failed(program))
    rt::fail(problem);
  return std::move(*program);
}

rt::Instance &Server::prepare(rt::Request &request) {
  if (!module)
    return instances.begin()->second;
  Key key(request.entry->name, {});
  for (const rt::Tensor &input : request.inputs)
    key.second.push_back(input.getRank());
  if (instances.empty())
    instances.try_emplace(key, compileFor(key), options.resources);
  else if (!instances.contains(key))
    instances.try_emplace(key, compileFor(key), instances.begin()->second,
                          options.resources);
  request.entry = &instances.at(key).getEntry(key.first);
  return instances.at(key);
}
