// Turns a plan into the runtime's instructions.

#include "dv/Schedule/Program.h"

#include "dv/Core/ConstantPool.h"
#include "dv/Core/Data.h"
#include "dv/Core/Rewrite.h"
#include "dv/Dialect/Origin.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;
using rt::Opcode;

/// Roughly the scalar operations that one element of the result takes.
static int64_t estimateCost(plan::KernelOp kernel) {
  constexpr int64_t kTypicalExtent = 64, kPerOp = 2, kPerFunction = 12,
                    kLarge = 1 << 24;
  int64_t cost = 0;
  for (Operation &op : *kernel.getBody()) {
    if (!op.hasTrait<core::HasExtents>())
      continue;
    auto map = dyn_cast<core::MapOp>(op);
    bool isTranscendental = map && map.getFn() >= core::ScalarFn::Exp &&
                            map.getFn() <= core::ScalarFn::Atanh;
    int64_t steps = isTranscendental ? kPerFunction : 1;
    for (int64_t extent : core::getReducedShape(&op))
      steps = std::min(steps, kLarge) * (ShapedType::isDynamic(extent)
                                             ? kTypicalExtent
                                             : std::min(extent, kLarge));
    // The micro-kernel does several steps in the time of one elsewhere.
    cost += core::readsPanels(&op) ? steps / 4 + kPerOp : steps * kPerOp;
  }
  return cost;
}

static int64_t getProductDepth(plan::KernelOp kernel) {
  for (Operation &op : *kernel.getBody())
    if (SmallVector<int64_t> steps = core::getReducedShape(&op);
        isa<core::DotOp, core::ConvOp>(op) && ShapedType::isStaticShape(steps))
      return ShapedType::getNumElements(steps);
  return 0;
}

static rt::Attributes describeMatmul(plan::KernelOp kernel) {
  rt::Attributes attributes;
  for (auto [position, name] : {std::pair(0, "lhs"), std::pair(1, "rhs")}) {
    Value value = kernel.getResult().getDefiningOp()->getOperand(position);
    auto transpose = value.getDefiningOp<core::TransposeOp>();
    if (transpose)
      value = transpose.getInput();
    attributes[name] = int64_t{cast<BlockArgument>(value).getArgNumber()};
    attributes[std::string("transpose_") + name] =
        int64_t{transpose != nullptr};
  }
  return attributes;
}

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
      if (auto variable = dyn_cast<VariableOp>(op)) {
        rt::Global &global =
            declare(variable.getSymNameAttr(), program.globals);
        if (variable.getInitial())
          global.initial = addConstant(variable.getInitialAttr());
        if (variable->hasAttr(kScratchAttr))
          global.kind = rt::Global::Kind::Scratch;
        if (variable.getType().hasRank())
          global.type = toRuntimeType(variable.getType());
      }
      if (auto table = dyn_cast<TableOp>(op)) {
        rt::Global &global = declare(table.getSymNameAttr(), program.globals);
        global.kind = rt::Global::Kind::Table;
        global.tableKind = table.getKind();
        global.attributes = toRuntimeAttributes(table.getOptions());
        // Refuses now what the runtime would refuse at load.
        rt::createTable(global.tableKind, global.attributes);
      }
      if (auto asset = dyn_cast<AssetOp>(op)) {
        rt::Global &global = declare(asset.getSymNameAttr(), program.globals);
        global.kind = rt::Global::Kind::Asset;
        global.initial = addAsset(asset);
      }
      if (auto kernel = dyn_cast<plan::KernelOp>(op)) {
        rt::Kernel &declared =
            declare(kernel.getSymNameAttr(), program.kernels);
        declared.cost = estimateCost(kernel);
        declared.multiplyAdds = getProductDepth(kernel);
        declared.variants = {{declared.name}};
      }
    }
    for (InitializerOp initializer : module.getOps<InitializerOp>())
      program.initializers.push_back(buildFunction(
          symbols.lookup<func::FuncOp>(initializer.getFunction())));
    for (EntryOp entry : module.getOps<EntryOp>()) {
      auto source = symbols.lookup<func::FuncOp>(entry.getFunction());
      rt::Function &function =
          program.entries.emplace_back(buildFunction(source));
      loc = entry.getLoc();
      function.name = entry.getKey();
      function.inputs = getPorts(entry.getInputs(), source.getArgumentTypes());
      for (auto [position, port] : llvm::enumerate(function.inputs))
        if (auto value =
                source.getArgAttrOfType<ElementsAttr>(position, kDefaultAttr))
          port.defaultValue = toTensor(value);
      function.outputs = getPorts(entry.getOutputs(), source.getResultTypes());
    }
    return std::move(program);
  }

  /// Of what was being converted last.
  Location getLocation() const { return loc; }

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

  /// Lowering has made sure that only ops which read the file get its handle.
  int64_t addAsset(AssetOp asset) {
    auto file = llvm::MemoryBuffer::getFile(asset.getPath());
    if (!file)
      rt::fail("cannot read the asset '", asset.getPath().str(),
               "': ", file.getError().message());
    program.constants.push_back(
        rt::Tensor::fromStrings({}, {(*file)->getBuffer().str()}));
    return std::ssize(program.constants) - 1;
  }

  static std::vector<rt::Port> getPorts(ArrayAttr names, TypeRange types) {
    std::vector<rt::Port> ports;
    for (auto [name, type] :
         llvm::zip(names.getAsValueRange<StringAttr>(), types)) {
      ports.push_back({name.str(), toRuntimeType(type)});
      if (isHostOnly(type) && ports.back().type.dtype != rt::DType::String)
        rt::fail("'", name.str(), "' is a ",
                 rt::getName(ports.back().type.dtype),
                 ", which no request or answer can hold; use a plain tensor");
    }
    return ports;
  }

  rt::Function buildFunction(func::FuncOp source) {
    registers.clear();
    rt::Function function;
    function.body = buildBlock(source.front());
    function.registerCount = registers.size();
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
    if (out.opcode == Opcode::Call)
      std::tie(out.builtin, out.attributes) = getBuiltinCall(op);
    if (out.opcode == Opcode::Call || out.opcode == Opcode::Launch)
      for (Type type : op->getResultTypes())
        out.resultTypes.push_back(toRuntimeType(type));
    if (auto require = dyn_cast<core::RequireOp>(op))
      out.message = require.getMessage();
    if (out.opcode == Opcode::Launch)
      out.nodes = listNodes(loc);
    if (auto launch = dyn_cast<plan::LaunchOp>(op)) {
      for (StringRef fault : launch.getFaults().getAsValueRange<StringAttr>())
        out.faults.push_back(fault.str());
      auto kernel = symbols.lookup<plan::KernelOp>(launch.getKernel());
      if (kernel.getLibrary()) {
        out.opcode = Opcode::LibraryCall;
        out.builtin = "matmul";
        out.attributes = describeMatmul(kernel);
      }
    }
    return out;
  }

  /// An op's opcode and immediate.
  std::pair<Opcode, int64_t> classify(Operation *op) {
    using Code = std::pair<Opcode, int64_t>;
    auto named = [&](Opcode opcode, FlatSymbolRefAttr symbol) {
      return Code(opcode, numbers[symbol.getAttr()]);
    };
    if (op->hasTrait<core::HasExtents>() || isa<plan::CallOp>(op))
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
          return Code(Opcode::Extent, llvm::to_underlying(op.getFn()));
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
};

} // namespace

FailureOr<rt::Program> dv::buildProgram(ModuleOp module) {
  ProgramBuilder builder(module);
  try {
    return builder.build();
  } catch (const rt::Error &error) {
    return emitError(builder.getLocation(), error.what());
  }
}
