// Rules for XlaCallModule, and for the nodes that are single ops of XLA. Those
// are handed to the rules for StableHLO, with their attributes in its form.

#include "Hlo/Hlo.h"
#include "Hlo/Module.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Vhlo.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <protozero/pbf_reader.hpp>

using namespace mlir;
using namespace dv;

static Results callXlaModule(const Node &n) {
  if (auto specs = n.options.getAs<ArrayAttr>("dim_args_spec");
      specs && !specs.empty())
    rt::fail("its symbolic shapes are in a form from before 2023; export the "
             "model again");
  llvm::Expected<vhlo::Source> source =
      vhlo::Source::read(n.getString("module"));
  if (!source)
    rt::fail(toString(source.takeError()));
  Results arguments(n.inputs);
  // A module for several platforms is first told which one it is on.
  if (auto platforms = n.options.getAs<ArrayAttr>("platforms");
      platforms && platforms.size() > 1) {
    const auto *cpu =
        llvm::find(platforms, n.b.getOpBuilder().getStringAttr("CPU"));
    Operation *main = SymbolTable::lookupSymbolIn(source->getModule(), "main");
    bool isWide =
        main && main->getNumRegions() == 1 && !main->getRegion(0).empty() &&
        main->getRegion(0).getNumArguments() > 0 &&
        getElementTypeOrSelf(main->getRegion(0).getArgument(0)).isInteger(64);
    arguments.insert(
        arguments.begin(),
        toScalar(n.b, cpu == platforms.end() ? 0 : cpu - platforms.begin(),
                 n.b.getOpBuilder().getIntegerType(isWide ? 64 : 32)));
  }
  return lowerHloModule(n.b, n.symbols, source->getModule(), arguments);
}

/// A function of the graph. TensorFlow's ops take tensors as well as scalars.
static Computation getXlaComputation(const Node &n, StringRef name) {
  auto symbol = n.options.getAs<FlatSymbolRefAttr>(name);
  auto function =
      symbol ? n.symbols.lookup<func::FuncOp>(symbol.getAttr()) : nullptr;
  if (!function || !function.getBody().hasOneBlock())
    rt::fail("the attribute '", name.str(), "' must be a function");
  return [&n, body = &function.front()](ArrayRef<Expr> arguments) {
    if (arguments.size() != body->getNumArguments())
      rt::fail("its function must have ", arguments.size(), " arguments");
    DenseMap<Value, Expr> values;
    for (auto [argument, x] : llvm::zip(body->getArguments(), arguments))
      values[argument] = x;
    auto getOperands = [&](Operation &op) {
      return llvm::map_to_vector(op.getOperands(),
                                 [&](Value x) { return values.at(x); });
    };
    for (Operation &op : body->without_terminator()) {
      Results results(getOperands(op));
      auto node = dyn_cast<graph::NodeOp>(op);
      const Rule *rule = node ? findRule(node.getKind()) : nullptr;
      if (auto constant = dyn_cast<ConstantOp>(op);
          constant && constant.getType().getRank() == 0)
        results = n.b.constant(constant.getValue());
      else if (rule && rule->family == "Elementwise")
        results = rule->emit({n.b, node.getKind(), results, node.getOptions(),
                              node.getResultTypes(), n.symbols});
      else if (!isa<tensor::CastOp>(op) &&
               !(node && node.getKind() == "StopGradient"))
        rt::fail("its function may have only elementwise ops, and has ",
                 (node ? node.getKind() : op.getName().getStringRef()).str());
      for (auto [result, x] : llvm::zip(op.getResults(), results))
        values[result] = x;
    }
    return Results(getOperands(body->back()));
  };
}

namespace {

/// A node as one of StableHLO's ops.
struct XlaNode {
  XlaNode(const Node &n, StringRef name, ArrayRef<Expr> inputs)
      : n(n), op{n.b, n.symbols, name, inputs} {
    for (Type type : n.resultTypes)
      op.resultTypes.push_back(cast<TensorType>(type));
  }

  XlaNode &set(StringRef name, ArrayRef<int64_t> values) {
    op.attributes.set(name, n.b.getOpBuilder().getDenseI64ArrayAttr(values));
    return *this;
  }
  XlaNode &setFromInput(StringRef name, size_t position) {
    return set(name, n.b.getIntegers(n[position], name));
  }
  XlaNode &addComputation(StringRef name) {
    op.computations.push_back(getXlaComputation(n, name));
    return *this;
  }

  /// The dimension numbers are a protocol buffer of integers alone. `fields`
  /// has their names in the order of their numbers, from 1.
  XlaNode &setNumbers(ArrayRef<StringRef> fields) {
    using enum protozero::pbf_wire_type;
    StringRef message = n.getString("dimension_numbers");
    std::map<uint64_t, Axes> values;
    try {
      protozero::pbf_reader reader(message.data(), message.size());
      while (reader.next()) {
        Axes &field = values[reader.tag()];
        if (reader.has_wire_type(length_delimited))
          llvm::append_range(field, reader.get_packed_int64());
        else if (reader.has_wire_type(varint))
          field.push_back(reader.get_int64());
        else
          reader.skip();
      }
    } catch (const protozero::exception &) {
      rt::fail("its dimension numbers are damaged");
    }
    for (auto [i, name] : llvm::enumerate(fields))
      if (!name.empty())
        set(name, values[i + 1]);
    return *this;
  }

  Results emit() const { return (*findHloRule(op.name))(op); }

  const Node &n;
  HloOp op;
};

} // namespace

static Results convolveAsXla(const Node &n) {
  return XlaNode(n, "dynamic_conv", {n[0], n[1], n[3]})
      .setNumbers({"", "", "kernel_input_feature_dimension",
                   "kernel_output_feature_dimension", "",
                   "kernel_spatial_dimensions", "input_batch_dimension",
                   "input_feature_dimension", "output_batch_dimension",
                   "output_feature_dimension", "input_spatial_dimensions",
                   "output_spatial_dimensions"})
      .setFromInput("window_strides", 2)
      .setFromInput("lhs_dilation", 4)
      .setFromInput("rhs_dilation", 5)
      .setFromInput("feature_group_count", 6)
      .set("batch_group_count", n.getInt("batch_group_count", 1))
      .emit();
}

/// By the first operand, in the total order of floats.
static Results sortAsXla(const Node &n) {
  XlaNode sort(n, "sort", n.inputs);
  sort.op.computations.push_back([&](ArrayRef<Expr> pairs) {
    HloOp less{n.b, n.symbols, "compare", pairs.take_front(2)};
    less.attributes.set("comparison_direction",
                        n.b.getOpBuilder().getStringAttr("LT"));
    less.attributes.set("compare_type",
                        n.b.getOpBuilder().getStringAttr("TOTALORDER"));
    return (*findHloRule("compare"))(less);
  });
  return sort.emit();
}

static Results generateXlaBits(const Node &n) {
  constexpr int64_t kThreefry = 2;
  XlaNode generator(n, "rng_bit_generator", {n[1], n[2]});
  if (n.getAxis(0) == kThreefry)
    generator.op.attributes.set("rng_algorithm",
                                n.b.getOpBuilder().getStringAttr("THREE_FRY"));
  return generator.emit();
}

/// Gives the operand of lower rank the axes that it lacks.
static Results prepareBroadcast(const Node &n) {
  Results results = {n[0], n[1]};
  Axes places = n.b.getIntegers(n[2], "the broadcast's axes");
  if (places.empty())
    return results;
  Expr &lower = results[n[0].rank() < n[1].rank() ? 0 : 1];
  Dims shape(std::max(n[0].rank(), n[1].rank()), 1);
  if (!llvm::is_sorted(places, std::less_equal()) || places[0] < 0 ||
      places.back() >= std::ssize(shape))
    rt::fail(
        "the broadcast's axes must rise, and be axes of the larger operand");
  for (auto [place, dim] : llvm::zip(
           places, lower.expectRank(std::ssize(places), "an operand").dims()))
    shape[place] = dim;
  lower = reshape(lower, shape);
  return results;
}

static void addXlaMatrixRules(RuleTable &rules) {
  rules["XlaSelfAdjointEig"] = onHost([](const Node &n) {
    Expr a = transposeIf(!n.getBool("lower"), n[0], /*adjoint=*/true);
    return XlaNode(n, "", {}).op.callRule("SelfAdjointEigV2", a);
  });
  rules["XlaSvd"] = onHost([](const Node &n) {
    NamedAttribute full("full_matrices", n.b.getOpBuilder().getBoolAttr(true));
    return XlaNode(n, "", {}).op.callRule("Svd", n[0], full);
  });
  rules["XlaConv"].emit = rules["XlaConvV2"].emit = convolveAsXla;
  rules["XlaDot"].emit = rules["XlaDotV2"].emit = [](const Node &n) {
    return XlaNode(n, "dot_general", n.inputs)
        .setNumbers({"lhs_contracting_dimensions", "rhs_contracting_dimensions",
                     "lhs_batching_dimensions", "rhs_batching_dimensions"})
        .emit();
  };
  rules["XlaEinsum"].emit = [](const Node &n) {
    return findRule("Einsum")->emit(n);
  };
}

void dv::addXlaRules(RuleTable &rules) {
  addXlaMatrixRules(rules);
  rules["XlaBroadcastHelper"].emit = prepareBroadcast;
  rules["XlaCallModule"].emit = callXlaModule;
  rules["XlaGather"].emit = [](const Node &n) {
    return XlaNode(n, "dynamic_gather", n.inputs)
        .setNumbers({"offset_dims", "collapsed_slice_dims", "start_index_map",
                     "index_vector_dim", "operand_batching_dims",
                     "start_indices_batching_dims"})
        .emit();
  };
  rules["XlaKeyValueSort"].emit = rules["XlaSort"].emit = sortAsXla;
  rules["XlaOptimizationBarrier"].emit =
      rules["XlaSharding"].emit = [](const Node &n) { return n.inputs; };
  rules["XlaPad"].emit = [](const Node &n) {
    return XlaNode(n, "dynamic_pad", n.inputs).emit();
  };
  for (StringRef kind :
       {"XlaReduce", "XlaVariadicReduce", "XlaVariadicReduceV2"})
    rules[kind].emit = [](const Node &n) {
      return XlaNode(n, "reduce", n.inputs)
          .set("dimensions", n.getInts("dimensions_to_reduce"))
          .addComputation("reducer")
          .emit();
    };
  rules["XlaReducePrecision"].emit = [](const Node &n) {
    return XlaNode(n, "reduce_precision", n.inputs)
        .set("exponent_bits", n.getInt("exponent_bits"))
        .set("mantissa_bits", n.getInt("mantissa_bits"))
        .emit();
  };
  rules["XlaReduceWindow"].emit = [](const Node &n) {
    return XlaNode(n, "@stablehlo.dynamic_reduce_window", n.inputs)
        .addComputation("computation")
        .emit();
  };
  rules["XlaRngBitGenerator"].emit = generateXlaBits;
  rules["XlaScatter"].emit = [](const Node &n) {
    return XlaNode(n, "scatter", n.inputs)
        .setNumbers({"update_window_dims", "inserted_window_dims",
                     "scatter_dims_to_operand_dims", "index_vector_dim",
                     "input_batching_dims", "scatter_indices_batching_dims"})
        .addComputation("update_computation")
        .emit();
  };
  rules["XlaSelectAndScatter"].emit = [](const Node &n) {
    return XlaNode(n, "select_and_scatter", {n[0], n[4], n[5]})
        .setFromInput("window_dimensions", 1)
        .setFromInput("window_strides", 2)
        .setFromInput("padding", 3)
        .addComputation("select")
        .addComputation("scatter")
        .emit();
  };
  rules["XlaVariadicSort"].emit = [](const Node &n) {
    return XlaNode(n, "sort", n.inputs.drop_back())
        .setFromInput("dimension", n.inputs.size() - 1)
        .addComputation("comparator")
        .emit();
  };
}
