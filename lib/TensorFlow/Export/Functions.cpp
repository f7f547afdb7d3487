// Writes functions and regions into a TensorFlow function library.
//
// A TensorFlow function sees nothing outside itself and has no order of its
// own. So variables become extra arguments, each region becomes a function,
// and control edges keep the effects in block order:
//
//   dv.assign @v, %x     =>    a = AssignVariableOp(input_1, input_0)
//   %y = dv.read @v            y = ReadVariableOp(input_1, ^a)

#include "Functions.h"

#include "dv/Core/Data.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Rules/Nodes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

/// The state and the weights used anywhere in `op`, in order of first use.
static SmallVector<StringAttr> findCaptures(Operation *op,
                                            const Weights &weights) {
  SetVector<StringAttr> captures;
  op->walk([&](Operation *inner) {
    if (StringAttr name = getResourceName(inner))
      captures.insert(name);
    if (auto constant = dyn_cast<ConstantOp>(inner))
      if (VariableOp home = weights.homes.lookup(constant.getValue()))
        captures.insert(home.getSymNameAttr());
  });
  return llvm::to_vector(captures);
}

namespace {

/// A failure that already names its node.
struct NodeError : rt::Error {
  using Error::Error;
};

class FunctionWriter {
public:
  FunctionWriter(Library &library, StringRef name, ValueRange arguments,
                 ArrayRef<StringAttr> captures)
      : library(library), function(library.create(name)) {
    for (Value argument : arguments)
      tensors[argument] = addArgument(exportDType(argument.getType()),
                                      exportShape(argument.getType()));
    for (StringAttr capture : captures) {
      Type type = library.getCaptureType(capture);
      handles[capture] = addArgument(exportDType(type), exportShape(type));
    }
  }

  llvm::StringMap<unsigned> resultNumbers;

  void writeBody(Block &block) {
    for (Operation &op : block.without_terminator()) {
      try {
        write(&op);
      } catch (const NodeError &) {
        throw;
      } catch (const rt::Error &error) {
        throw NodeError(describe(op.getLoc()) + ": " + error.what());
      }
    }
  }

  /// Returns `results` and then the handles `passed`; gives the function's
  /// name.
  std::string finish(ValueRange results, ArrayRef<StringAttr> passed = {}) {
    for (Value result : results)
      addResult(getTensor(result), exportDType(getTensorType(result)));
    for (StringAttr capture : passed)
      addResult(handles[capture], exportDType(library.getCaptureType(capture)));
    if (!lastEffect.empty()) {
      function.mutable_signature()->set_is_stateful(true);
      function.mutable_signature()->add_control_output(lastEffect);
      (*function.mutable_control_ret())[lastEffect] = lastEffect;
    }
    return function.signature().name();
  }

private:
  std::string addArgument(format::DataType dtype, const format::Shape &shape) {
    int position = function.signature().input_arg_size();
    format::OpDef::Arg &argument =
        *function.mutable_signature()->add_input_arg();
    argument.set_name(names.take("input_" + std::to_string(position)));
    argument.set_type(dtype);
    auto &attributes = *(*function.mutable_arg_attr())[position].mutable_attr();
    *attributes["_output_shapes"].mutable_list()->add_shape() = shape;
    return argument.name();
  }

  /// A result waits for every effect, whichever way the function is inlined.
  void addResult(const std::string &tensor, format::DataType dtype) {
    format::Node &copy = *function.add_node_def();
    copy.set_name(names.take("Identity"));
    copy.set_op("Identity");
    copy.add_input(tensor);
    if (!lastEffect.empty())
      copy.add_input("^" + lastEffect);
    (*copy.mutable_attr())["T"].set_type(dtype);
    std::string name =
        "output_" + std::to_string(function.signature().output_arg_size());
    format::OpDef::Arg &result =
        *function.mutable_signature()->add_output_arg();
    result.set_name(name);
    result.set_type(dtype);
    (*function.mutable_ret())[name] = copy.name() + ":output:0";
  }

  /// TensorFlow takes a condition as the tensor that it came from.
  static Value skipTruth(Value value) {
    auto truth = value.getDefiningOp<graph::TruthOp>();
    return truth ? truth.getValue() : value;
  }
  static Type getTensorType(Value value) { return skipTruth(value).getType(); }
  const std::string &getTensor(Value value) { return tensors[value]; }

  /// Adds a node for `op`. Effects form one chain of control edges, and any
  /// other node waits for the last Assert, which may be what makes it safe.
  format::Node &addNode(Operation *op, StringRef kind,
                        ArrayRef<std::string> inputs,
                        ArrayRef<StringRef> outputs) {
    format::Node &node = *function.add_node_def();
    auto name = op->getLoc()->findInstanceOf<NameLoc>();
    node.set_name(names.take(name ? name.getName().strref() : kind));
    node.set_op(kind.str());
    for (const std::string &input : inputs)
      node.add_input(input);
    if (auto device = op->getAttrOfType<StringAttr>(kDeviceAttr))
      node.set_device(device.str());
    bool hasEffect = !isMemoryEffectFree(op);
    const std::string &before = hasEffect ? lastEffect : lastAssert;
    // When Grappler folds some parts of a concatenation, it counts a control
    // edge among the rest. Such a node checks its own operands.
    bool joins = kind == "Concat" || kind == "ConcatV2";
    if (!before.empty() && (hasEffect || !inputs.empty()) && !joins)
      node.add_input("^" + before);
    if (hasEffect)
      lastEffect = node.name();
    if (hasEffect && (kind == "Assert" || kind == "If"))
      lastAssert = node.name();

    llvm::StringMap<int> counts;
    for (auto [result, output] : llvm::zip(op->getResults(), outputs)) {
      std::string &tensor = tensors[result];
      tensor = rt::join(node.name(), ":", output.str(), ":", counts[output]++);
      if (result.getResultNumber() > 0)
        resultNumbers[tensor] = result.getResultNumber();
    }
    return node;
  }

  SmallVector<std::string> getTensors(ValueRange values,
                                      ArrayRef<StringAttr> captures = {}) {
    SmallVector<std::string> inputs;
    for (Value value : values)
      inputs.push_back(getTensor(value));
    for (StringAttr capture : captures)
      inputs.push_back(handles[capture]);
    return inputs;
  }

  void write(Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<tensor::CastOp, graph::TruthOp>([&](auto) {
          std::string source = getTensor(op->getOperand(0));
          tensors[op->getResult(0)] = source;
        })
        .Case([&](HandleOp handle) {
          tensors[handle] = handles[handle.getResourceAttr().getAttr()];
        })
        .Case([&](ConstantOp constant) { writeConstant(constant); })
        .Case([&](graph::NodeOp node) { writeNode(node); })
        .Case([&](AccessOpInterface access) { writeAccess(access); })
        .Case([&](scf::IfOp branch) { writeIf(branch); })
        .Case([&](scf::WhileOp loop) { writeWhile(loop); })
        .Case([&](scf::ExecuteRegionOp call) { writeJitCall(call); })
        .Default([](Operation *other) {
          rt::fail("a SavedModel cannot hold ",
                   other->getName().getStringRef().str(),
                   "; run --dv-pipeline first, and compute with graph ops");
        });
  }

  void writeConstant(ConstantOp op) {
    VariableOp home = library.getWeights().homes.lookup(op.getValue());
    std::string captured = home ? handles.lookup(home.getSymNameAttr()) : "";
    if (captured.empty()) {
      makeConstant(addNode(op, "Const", {}, {"output"}), op.getValue());
    } else if (library.getWeights().shared.contains(home)) {
      tensors[op] = captured;
    } else {
      setAttr(addNode(op, "ReadVariableOp", captured, {"value"}), "dtype",
              TypeAttr::get(op.getType()));
      function.mutable_signature()->set_is_stateful(true);
    }
  }

  void writeNode(graph::NodeOp op) {
    NamedAttrList attributes(op.getOptions());
    if (auto newer = op->getAttrOfType<DictionaryAttr>(kNewerOptionsAttr))
      attributes.append(newer.getValue());
    SmallVector<StringRef> outputs;
    if (op.getOutputs()) {
      llvm::append_range(outputs,
                         op.getOutputsAttr().getAsValueRange<StringAttr>());
    } else if (const Schema *schema = findSchema(op.getKind())) {
      for (NamedAttribute derived : schema->deriveAttributes(
               op.getContext(), op.getOperandTypes(), op.getResultTypes()))
        attributes.set(derived.getName(), derived.getValue());
      auto specs =
          listOutputs(*schema, attributes.getDictionary(op.getContext()));
      for (const OutputSpec &spec : specs.value_or(SmallVector<OutputSpec>()))
        outputs.push_back(spec.name);
    }
    if (outputs.size() != op.getNumResults())
      rt::fail(op.getKind().str(), " does not have ", op.getNumResults(),
               " results that dv can name");
    format::Node &node =
        addNode(op, op.getKind(), getTensors(op.getInputs()), outputs);
    for (NamedAttribute attribute : attributes)
      writeAttribute(node, attribute.getName().str(), attribute.getValue());
  }

  void writeAttribute(format::Node &node, const std::string &name,
                      Attribute value) {
    auto list = dyn_cast<ArrayAttr>(value);
    if (auto symbol = dyn_cast<FlatSymbolRefAttr>(value)) {
      setCallee(node, name, library.addOutlined(symbol));
    } else if (list && !list.empty() &&
               llvm::all_of(list, llvm::IsaPred<FlatSymbolRefAttr>)) {
      for (auto callee : list.getAsRange<FlatSymbolRefAttr>())
        (*node.mutable_attr())[name].mutable_list()->add_func()->set_name(
            library.addOutlined(callee));
    } else {
      setAttr(node, name, value);
    }
  }

  void writeAccess(AccessOpInterface access) {
    if (hasEvidence(access))
      rt::fail("its variable is captured repeatedly; run --dv-recover-replicas "
               "first");
    SmallVector<std::string> inputs = {
        handles[access.getVariableAttr().getAttr()]};
    // The value is dv's first operand and TensorFlow's last.
    ValueRange operands = access->getOperands();
    if (!operands.empty()) {
      llvm::append_range(inputs, getTensors(operands.drop_front()));
      inputs.push_back(getTensor(operands[0]));
    }
    Value value = operands.empty() ? access->getResult(0) : operands[0];
    Attribute type = TypeAttr::get(value.getType());
    if (auto slice = dyn_cast<AssignSliceOp>(*access)) {
      format::Node &node =
          addNode(access, "ResourceStridedSliceAssign", inputs, {});
      setAttr(node, "T", type);
      setAttr(node, "Index", TypeAttr::get(slice.getBegin().getType()));
      for (NamedAttribute mask : slice.getMasks())
        setAttr(node, mask.getName(), mask.getValue());
    } else if (auto scatter = dyn_cast<ScatterOp>(*access)) {
      std::string kind = llvm::convertToCamelFromSnakeCase(
          stringifyEnum(scatter.getKind()), true);
      format::Node &node =
          addNode(access, "ResourceScatter" + kind, inputs, {});
      setAttr(node, "dtype", type);
      setAttr(node, "Tindices", TypeAttr::get(scatter.getIndices().getType()));
    } else {
      std::string kind = llvm::convertToCamelFromSnakeCase(
          access->getName().stripDialect(), true);
      setAttr(addNode(access, kind + "VariableOp", inputs, {"value"}), "dtype",
              type);
    }
  }

  /// What a branch or a loop uses from outside, which TensorFlow must be given.
  struct Closure {
    Closure(Operation *op, const FunctionWriter &outer) {
      const Library &library = outer.library;
      for (StringAttr capture : findCaptures(op, library.getWeights()))
        if (outer.handles.contains(capture))
          captures.push_back(capture);
      SetVector<Value> used;
      getUsedValuesDefinedAbove(op->getRegions(), used);
      values = used.takeVector();
      for (Value value : values)
        types.push_back(getTensorType(value));
      for (StringAttr capture : captures)
        types.push_back(library.getCaptureType(capture));
    }
    SmallVector<Value, 0> values;
    SmallVector<StringAttr> captures;
    SmallVector<Type> types;
  };

  void writeIf(scf::IfOp op) {
    Closure closure(op, *this);
    SmallVector<std::string> inputs =
        getTensors(closure.values, closure.captures);
    inputs.insert(inputs.begin(), getTensor(op.getCondition()));
    std::array<std::string, 2> branches;
    for (auto [region, name] : llvm::zip(op->getRegions(), branches)) {
      FunctionWriter branch(library, "branch", closure.values,
                            closure.captures);
      if (!region.empty())
        branch.writeBody(region.front());
      name = branch.finish(
          region.empty() ? ValueRange() : region.front().back().getOperands());
    }
    format::Node &node = addNode(
        op, "If", inputs, SmallVector<StringRef>(op.getNumResults(), "output"));
    setCallee(node, "then_branch", branches[0]);
    setCallee(node, "else_branch", branches[1]);
    setAttr(node, "Tcond", TypeAttr::get(getTensorType(op.getCondition())));
    setTypeList(node, "Tin", closure.types);
    setTypeList(node, "Tout", op.getResultTypes());
  }

  void writeWhile(scf::WhileOp op) {
    if (!llvm::equal(op.getConditionOp().getArgs(), op.getBeforeArguments()))
      rt::fail("a SavedModel's loop must pass its values through its condition "
               "unchanged");
    Closure closure(op, *this);
    auto withClosure = [&](ValueRange carried) {
      return llvm::to_vector(
          llvm::concat<Value>(llvm::to_vector(carried), closure.values));
    };
    FunctionWriter condition(library, "condition",
                             withClosure(op.getBeforeArguments()),
                             closure.captures);
    condition.writeBody(*op.getBeforeBody());
    FunctionWriter body(library, "body", withClosure(op.getAfterArguments()),
                        closure.captures);
    body.writeBody(*op.getAfterBody());

    format::Node &node = addNode(
        op, "While", getTensors(withClosure(op.getInits()), closure.captures),
        SmallVector<StringRef>(op.getNumResults(), "output"));
    setCallee(node, "cond",
              condition.finish(op.getConditionOp().getCondition()));
    setCallee(node, "body",
              body.finish(withClosure(op.getYieldOp().getOperands()),
                          closure.captures));
    setTypeList(node, "T", op.getResultTypes());
    setTypeList(node, "T", closure.types);
  }

  void writeJitCall(scf::ExecuteRegionOp op) {
    if (!op.getRegion().hasOneBlock())
      rt::fail("a SavedModel cannot hold a region of several blocks");
    Closure closure(op, *this);
    Block &block = op.getRegion().front();
    FunctionWriter callee(library, "compiled", closure.values,
                          closure.captures);
    callee.writeBody(block);
    format::Node &node =
        addNode(op, "StatefulPartitionedCall",
                getTensors(closure.values, closure.captures),
                SmallVector<StringRef>(op.getNumResults(), "output"));
    setCallee(node, "f", callee.finish(block.back().getOperands()));
    setTypeList(node, "Tin", closure.types);
    setTypeList(node, "Tout", op.getResultTypes());
    (*node.mutable_attr())["_XlaMustCompile"].set_b(true);
    (*callee.function.mutable_attr())["_XlaMustCompile"].set_b(true);
    (*callee.function.mutable_attr())["_noinline"].set_b(true);
  }

  Library &library;
  format::Function &function;
  Names names;
  DenseMap<Value, std::string> tensors;
  DenseMap<StringAttr, std::string> handles;
  std::string lastEffect, lastAssert;
};

} // namespace

std::string Library::addOutlined(FlatSymbolRefAttr symbol) {
  auto function = symbols.lookup<func::FuncOp>(symbol.getAttr());
  auto [known, isNew] = outlined.try_emplace(symbol);
  if (!known->second.empty())
    return known->second;
  if (!isNew || !function || function.isExternal() ||
      !findCaptures(function, Weights()).empty())
    rt::fail("'", symbol.getValue().str(),
             "' must be a function that takes all its state as arguments and "
             "does not use itself");
  FunctionWriter writer(*this, function.getName(), function.getArguments(), {});
  writer.writeBody(function.front());
  std::string name = writer.finish(function.front().back().getOperands());
  outlined[symbol] = name;
  return name;
}

Type Library::getCaptureType(StringAttr name) const {
  Operation *symbol = symbols.lookup(name);
  auto variable = dyn_cast<VariableOp>(symbol);
  if (variable && weights.shared.contains(variable))
    return variable.getType();
  return getHandleType(symbol);
}

format::Function &Library::create(StringRef wanted) {
  // TensorFlow's loader takes a number off the end of each name.
  std::string name = "__inference_";
  for (char c : wanted)
    name += llvm::isAlnum(c) ? c : '_';
  format::Function &function = *proto.add_function();
  function.mutable_signature()->set_name(name + "_" +
                                         std::to_string(proto.function_size()));
  return function;
}

WrittenFunction Library::add(func::FuncOp function,
                             ArrayRef<unsigned> argumentOrder,
                             ArrayRef<unsigned> resultOrder) {
  auto reorder = [](ValueRange values, ArrayRef<unsigned> order) {
    return llvm::map_to_vector(
        order, [&](unsigned position) { return values[position]; });
  };
  SmallVector<StringAttr> captures = findCaptures(function, weights);
  FunctionWriter writer(*this, function.getName(),
                        reorder(function.getArguments(), argumentOrder),
                        captures);
  writer.writeBody(function.front());
  return {writer.finish(
              reorder(function.front().back().getOperands(), resultOrder)),
          captures, std::move(writer.resultNumbers)};
}
