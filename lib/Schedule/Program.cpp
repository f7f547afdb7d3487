// Turns a plan into the runtime's instructions, one for each op. Each SSA value
// gets a register, which the instruction that last uses it releases. That is
// how the runtime knows that it may change a tensor or a list in place.

#include "dv/Schedule/Program.h"

#include "KernelTable.h"
#include "dv/Core/ConstantPool.h"
#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"
#include "dv/Core/Rewrite.h"
#include "dv/Dialect/Origin.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;
using rt::Opcode;

/// The names of the nodes that an op was made of.
static std::string listNodes(Location loc) {
  auto fused = dyn_cast<FusedLoc>(loc);
  llvm::SmallSetVector<StringRef, 4> names;
  for (Location part : fused ? fused.getLocations() : ArrayRef(loc))
    if (auto name = part->findInstanceOf<NameLoc>())
      names.insert(name.getName());
  return llvm::join(names, ", ");
}

using LastUses = DenseMap<Value, Operation *>;

/// For each value, the last op of `block` that defines or uses it, or holds one
/// that does.
static LastUses findLastUses(Block &block) {
  LastUses last;
  for (Operation &op : block) {
    op.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        last[operand] = &op;
    });
    for (Value result : op.getResults())
      last[result] = &op;
  }
  return last;
}

namespace {

class ProgramBuilder {
public:
  explicit ProgramBuilder(ModuleOp module)
      : module(module), symbols(module), loc(module.getLoc()) {}

  rt::Program build() {
    for (Operation &op : module.getOps()) {
      loc = op.getLoc();
      if (auto variable = dyn_cast<VariableOp>(op))
        addVariable(variable);
      else if (auto table = dyn_cast<TableOp>(op))
        addTable(table);
      else if (auto asset = dyn_cast<AssetOp>(op))
        addAsset(asset);
      else if (auto kernel = dyn_cast<plan::KernelOp>(op))
        declare(kernel.getSymNameAttr(), program.kernels) =
            describeKernel(kernel);
    }
    for (InitializerOp initializer : module.getOps<InitializerOp>())
      program.initializers.push_back(buildFunction(
          symbols.lookup<func::FuncOp>(initializer.getFunction())));
    for (EntryOp entry : module.getOps<EntryOp>())
      program.entries.push_back(buildEntry(entry));
    return std::move(program);
  }

  /// Of what was being converted last.
  const Location &getLocation() const { return loc; }

private:
  template <typename T>
  T &declare(StringAttr name, std::vector<T> &list) {
    numbers[name] = std::ssize(list);
    return list.emplace_back(name.str());
  }

  int64_t addConstant(TypedAttr value) {
    auto [known, isNew] =
        numbers.try_emplace(pool.intern(value), std::ssize(program.constants));
    if (isNew)
      program.constants.push_back(toTensor(value));
    return known->second;
  }

  void addVariable(VariableOp variable) {
    rt::Global &global = declare(variable.getSymNameAttr(), program.globals);
    if (variable->hasAttr(kScratchAttr))
      global.kind = rt::Global::Kind::Scratch;
    if (variable.getType().hasRank())
      global.type = toRuntimeType(variable.getType());
    if (variable.getInitial())
      global.initial = addConstant(variable.getInitialAttr());
  }

  void addTable(TableOp table) {
    rt::Global &global = declare(table.getSymNameAttr(), program.globals);
    global.kind = rt::Global::Kind::Table;
    global.tableKind = table.getKind();
    global.attributes = toRuntimeAttributes(table.getOptions());
    // Refuses now what the runtime would refuse at load.
    rt::createTable(global.tableKind, global.attributes);
  }

  /// Lowering has made sure that only ops which read the file get its handle.
  void addAsset(AssetOp asset) {
    auto file = llvm::MemoryBuffer::getFile(asset.getPath());
    if (!file)
      rt::fail("cannot read the asset '", asset.getPath().str(),
               "': ", file.getError().message());
    rt::Global &global = declare(asset.getSymNameAttr(), program.globals);
    global.kind = rt::Global::Kind::Asset;
    global.initial = std::ssize(program.constants);
    program.constants.push_back(
        rt::Tensor::fromStrings({}, {(*file)->getBuffer().str()}));
  }

  static rt::Port describePort(Attribute name, Type type,
                               DictionaryAttr origin) {
    rt::Port port{cast<StringAttr>(name).str(), toRuntimeType(type)};
    if (isHostOnly(type) && port.type.dtype != rt::DType::String)
      rt::fail("'", port.name, "' is a ", rt::getName(port.type.dtype),
               ", which no request or answer can hold; use a plain tensor");
    port.declaredShape = port.type.shape;
    if (!origin)
      return port;
    if (auto value = origin.getAs<ElementsAttr>(kDefaultAttr))
      port.defaultValue = toTensor(value);
    if (auto tensor = origin.getAs<StringAttr>(kTensorNameAttr))
      port.tensorName = tensor.str();
    if (auto declared = origin.getAs<TypeAttr>(kDeclaredTypeAttr)) {
      auto ranked = dyn_cast<RankedTensorType>(declared.getValue());
      port.declaredShape =
          ranked ? std::optional(toRuntimeType(ranked).shape) : std::nullopt;
    }
    return port;
  }

  rt::Function buildEntry(EntryOp entry) {
    auto source = symbols.lookup<func::FuncOp>(entry.getFunction());
    rt::Function function = buildFunction(source);
    loc = entry.getLoc();
    function.name = entry.getKey();
    function.method = entry.getMethod();
    function.hasIndependentRows = source->hasAttr(plan::kIndependentRowsAttr);
    for (auto [i, type] : llvm::enumerate(source.getArgumentTypes()))
      function.inputs.push_back(
          describePort(entry.getInputs()[i], type, source.getArgAttrDict(i)));
    for (auto [i, type] : llvm::enumerate(source.getResultTypes()))
      function.outputs.push_back(describePort(entry.getOutputs()[i], type,
                                              source.getResultAttrDict(i)));
    return function;
  }

  rt::Function buildFunction(func::FuncOp source) {
    registers.clear();
    slotCount = 0;
    rt::Function function;
    function.body = buildBlock(source.front());
    function.registerCount = registers.size();
    function.slotCount = slotCount;
    function.writesState = rt::writesState(program, function);
    return function;
  }

  rt::Registers getRegisters(ValueRange values) {
    rt::Registers list;
    for (Value value : values)
      list.push_back(
          registers.try_emplace(value, registers.size()).first->second);
    return list;
  }

  /// A branch also releases the `inherited` values, whose last user holds it.
  rt::Block buildBlock(Block &source, ArrayRef<Value> inherited = {}) {
    rt::Block block{getRegisters(source.getArguments())};
    DenseMap<Operation *, size_t> positions;
    LastUses lastUses = findLastUses(source);
    for (Operation &op : source.without_terminator()) {
      positions[&op] = block.instructions.size();
      block.instructions.push_back(buildInstruction(&op, inherited, lastUses));
    }
    block.yields = getRegisters(source.back().getOperands());

    auto release = [&](Value value) {
      if (!isa<TensorType>(value.getType()))
        return;
      Operation *last = lastUses.lookup(value);
      (positions.contains(last) ? block.instructions[positions[last]].releases
                                : block.releases)
          .push_back(registers[value]);
    };
    llvm::for_each(inherited, release);
    llvm::for_each(source.getArguments(), release);
    for (Operation &op : source)
      llvm::for_each(op.getResults(), release);
    return block;
  }

  rt::Instruction buildInstruction(Operation *op, ArrayRef<Value> inherited,
                                   const LastUses &lastUses) {
    rt::Instruction out;
    // Or else a list that a branch changes would be copied each time.
    SetVector<Value> dying;
    if (isa<scf::IfOp>(op))
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
        Value value = use->get();
        if ((value.getParentBlock() == op->getBlock() ||
             llvm::is_contained(inherited, value)) &&
            lastUses.lookup(value) == op)
          dying.insert(value);
      });
    for (Region &region : op->getRegions())
      out.blocks.push_back(
          region.empty() ? rt::Block()
                         : buildBlock(region.front(), dying.getArrayRef()));
    loc = op->getLoc();
    out.node = describe(loc);
    out.results = getRegisters(op->getResults());
    for (Value operand : op->getOperands()) {
      bool isTensor = isa<TensorType>(operand.getType()) ||
                      isa<scf::WhileOp, arith::IndexCastOp>(op);
      (isTensor ? out.tensors : out.indices)
          .push_back(getRegisters(operand)[0]);
    }
    std::tie(out.opcode, out.immediate) = classify(op);
    if (auto require = dyn_cast<core::RequireOp>(op))
      out.message = require.getMessage();
    if (out.opcode == Opcode::Call)
      std::tie(out.builtin, out.attributes) = getBuiltinCall(op);
    auto dispatch = dyn_cast<plan::DispatchOpInterface>(op);
    if (dispatch)
      describeDispatch(dispatch, out);
    if (dispatch || out.opcode == Opcode::Call)
      for (Type type : op->getResultTypes())
        out.resultTypes.push_back(toRuntimeType(type));
    return out;
  }

  void describeDispatch(plan::DispatchOpInterface op, rt::Instruction &out) {
    out.nodes = listNodes(op.getLoc());
    if (DenseI32ArrayAttr slots = op.getSlotsAttr()) {
      out.slots = slots.asArrayRef();
      slotCount = std::max(slotCount, *llvm::max_element(out.slots) + 1);
    }
    if (auto launch = dyn_cast<plan::LaunchOp>(*op))
      for (StringRef fault : launch.getFaults().getAsValueRange<StringAttr>())
        out.faults.push_back(fault.str());
    if (auto call = dyn_cast<plan::LibraryCallOp>(*op)) {
      out.builtin = call.getRoutine();
      out.attributes = toRuntimeAttributes(call.getOptions());
    }
  }

  /// An op's opcode and immediate.
  std::pair<Opcode, int64_t> classify(Operation *op) {
    using Code = std::pair<Opcode, int64_t>;
    auto named = [&](Opcode opcode, FlatSymbolRefAttr symbol) {
      return Code(opcode, numbers[symbol.getAttr()]);
    };
    if (isa<core::TensorOpInterface>(op) || isa<plan::CallOp>(op))
      return {Opcode::Call, 0};
    return llvm::TypeSwitch<Operation *, Code>(op)
        .Case([&](ConstantOp op) {
          return Code(Opcode::Constant, addConstant(op.getValue()));
        })
        .Case([](arith::ConstantOp op) {
          return Code(
              Opcode::Integer,
              cast<IntegerAttr>(op.getValue()).getValue().getSExtValue());
        })
        .Case([](arith::IndexCastOp) { return Code(Opcode::Move, 0); })
        .Case([](core::ExtentOp op) {
          return Code(Opcode::Extent,
                      llvm::to_underlying(toRuntimeFn(op.getFn())));
        })
        .Case([](core::DimOp op) { return Code(Opcode::Dim, op.getAxis()); })
        .Case([](core::ExtractOp op) {
          return Code(Opcode::Extract, op.getPosition());
        })
        .Case([](core::RequireOp) { return Code(Opcode::Require, 0); })
        .Case([&](HandleOp op) {
          return named(Opcode::Load, op.getResourceAttr());
        })
        .Case([&](ReadOp op) {
          return named(plan::isOnDevice(op.getType()) ? Opcode::LoadOnDevice
                                                      : Opcode::Load,
                       op.getVariableAttr());
        })
        .Case([&](AssignOp op) {
          return named(Opcode::Store, op.getVariableAttr());
        })
        .Case([&](plan::LaunchOp op) {
          return named(Opcode::Launch, op.getKernelAttr());
        })
        .Case([&](plan::LibraryCallOp op) {
          return named(Opcode::LibraryCall, op.getKernelAttr());
        })
        .Case([](plan::TransferOp op) {
          return Code(plan::isOnDevice(op.getType()) ? Opcode::Upload
                                                     : Opcode::Download,
                      0);
        })
        .Case([](scf::IfOp) { return Code(Opcode::If, 0); })
        .Case([](scf::WhileOp) { return Code(Opcode::While, 0); })
        .Default([](Operation *op) -> Code {
          rt::fail("a plan cannot hold ", op->getName().getStringRef().str());
        });
  }

  ModuleOp module;
  SymbolTable symbols;
  Location loc;
  rt::Program program;
  ConstantPool pool;
  /// The place in its list of each constant, and of each symbol by name.
  DenseMap<Attribute, int64_t> numbers;
  DenseMap<Value, uint32_t> registers;
  int32_t slotCount = 0;
};

} // namespace

FailureOr<rt::Program> dv::buildProgram(ModuleOp module) {
  ProgramBuilder builder(module);
  rt::Program program;
  if (failed(guard(builder.getLocation(), [&] { program = builder.build(); })))
    return failure();
  return program;
}
