// Finds the ranges of a model's activations, for quantisation.
//
// A copy of the model gets a variable for each contraction with constant
// weights, which is why loops and branches need no care:
//
//   range = max(range, [max over rows of -x, max over rows of x])
//   core.dot %x, %w
//
// One more entry gives those variables once the requests have run.

#include "Calibrate.h"

#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"
#include "dv/Core/Rewrite.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Runtime/Compare.h"
#include "dv/Runtime/Serving.h"
#include "dv/Schedule/Passes.h"

#include "mlir/IR/TypeUtilities.h"

#include <iomanip>

using namespace mlir;
using namespace dv;

static constexpr StringLiteral kRangesEntry = "dv ranges";

static SmallVector<Operation *> findCalibrated(ModuleOp module) {
  SmallVector<Operation *> found;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<core::CompositeOp>(op))
      return WalkResult::skip();
    auto conv = dyn_cast<core::ConvOp>(op);
    if (op->hasTrait<core::Contraction>() && findConstant(op->getOperand(1)) &&
        getElementTypeOrSelf(op->getOperand(1)).isFloat() &&
        core::getShape(op->getOperand(0)).back() > 0 &&
        (!conv || conv.getGroups() == 1))
      found.push_back(op);
    return WalkResult::advance();
  });
  return found;
}

/// The variable holds -infinity until a request reaches `op`.
static VariableOp addProbe(Operation *op, SymbolTable &symbols) {
  using enum core::ScalarFn;
  OpBuilder builder(op->getContext());
  auto type = RankedTensorType::get(
      {2, core::getShape(op->getOperand(0)).back()}, builder.getF32Type());
  OperationState state(op->getLoc(), VariableOp::getOperationName());
  state.addAttribute("sym_name", builder.getStringAttr("range"));
  state.addAttribute("type", TypeAttr::get(type));
  state.addAttribute("initial", DenseElementsAttr::get(type, -INFINITY));
  auto variable = cast<VariableOp>(builder.create(state));
  symbols.insert(variable);

  builder.setInsertionPoint(op);
  CoreBuilder b(builder);
  b.loc = op->getLoc();
  Expr x = convert(b.wrap(op->getOperand(0)), builder.getF32Type());
  x = b.reshape(x, {product(ArrayRef<Dim>(x.dims()).drop_back()), x.dim(-1)});
  Expr seen = b.concat({b.reduce(Max, 0 - x, {0}, /*keepDims=*/true),
                        b.reduce(Max, x, {0}, /*keepDims=*/true)},
                       0);
  Expr known = b.wrap(ReadOp::create(builder, b.loc, variable));
  AssignOp::create(builder, b.loc, variable, max(known, seen).getValue());
  return variable;
}

static void addProbes(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<VariableOp> variables;
  for (Operation *op : findCalibrated(module))
    variables.push_back(addProbe(op, symbols));

  OpBuilder builder(module.getContext());
  Location loc = module.getLoc();
  auto function =
      func::FuncOp::create(loc, "ranges", builder.getFunctionType({}, {}));
  symbols.insert(function);
  builder.setInsertionPointToEnd(function.addEntryBlock());
  SmallVector<Value> ranges;
  SmallVector<StringRef> names;
  for (VariableOp variable : variables) {
    ranges.push_back(ReadOp::create(builder, loc, variable));
    names.push_back(variable.getSymName());
  }
  func::ReturnOp::create(builder, loc, ranges);
  function.setType(builder.getFunctionType({}, ValueRange(ranges).getTypes()));
  builder.setInsertionPointToEnd(module.getBody());
  EntryOp::create(builder, loc, kRangesEntry, function.getSymName(),
                  builder.getArrayAttr({}), builder.getStrArrayAttr(names));
}

static void writeRanges(ModuleOp module, ArrayRef<rt::Tensor> ranges) {
  for (auto [op, probed] : llvm::zip_equal(findCalibrated(module), ranges)) {
    rt::Tensor range = probed.clone();
    for (float &bound : range.values<float>().first(range.dim(1)))
      bound = -bound;
    auto type = RankedTensorType::get(range.getShape(),
                                      Float32Type::get(module.getContext()));
    op->setAttr(kInputRangeAttr,
                DenseElementsAttr::getFromRawBuffer(
                    type, {range.getBytes(), range.getByteSize()}));
  }
}

namespace {

/// Each output's values, request after request, by entry and name.
using Answers =
    std::map<std::pair<std::string, std::string>, std::vector<rt::Tensor>>;

struct Requests {
  explicit Requests(const std::string &path) : path(path) {
    std::unique_ptr<std::istream> stream = rt::openRequests(path);
    for (std::string text; rt::readRequestText(*stream, text);)
      texts.push_back(text);
    if (texts.empty())
      rt::fail("'", path, "' has no requests to calibrate on");
  }

  Answers run(rt::Instance &instance, size_t entryCount) const {
    Answers answers;
    for (auto [number, text] : llvm::enumerate(texts)) {
      try {
        auto [entry, inputs] =
            rt::parseRequest(instance.getEntries().first(entryCount), text);
        std::vector<rt::Tensor> outputs = instance.run(*entry, inputs);
        for (auto [port, output] : llvm::zip(entry->outputs, outputs))
          answers[{entry->name, port.name}].push_back(output.clone());
      } catch (const rt::Error &error) {
        rt::fail("cannot calibrate on request ", number + 1, " of '", path,
                 "': ", error.what());
      }
    }
    return answers;
  }

  std::string path;
  std::vector<std::string> texts;
};

} // namespace

static std::string describeError(ArrayRef<rt::Tensor> exact,
                                 ArrayRef<rt::Tensor> rounded) {
  double worst = 0, largest = 0;
  int64_t changed = 0;
  for (auto [a, b] : llvm::zip_equal(exact, rounded)) {
    rt::Difference difference = rt::compare(a, b, /*tolerance=*/0);
    worst = std::max(worst, difference.largest);
    changed += difference.mismatch.empty() ? 0 : 1;
    rt::Tensor zeros = rt::Tensor::zeros(a.getDType(), a.getShape());
    largest = std::max(largest, rt::compare(a, zeros).largest);
  }
  if (!rt::isFloat(exact[0].getDType()))
    return llvm::formatv("in {0} of {1} requests", changed, exact.size());
  return rt::join(std::setprecision(3), "by at most ", worst,
                  ", where its largest magnitude is ", largest);
}

LogicalResult dv::calibrate(ModuleOp module, const std::string &path) {
  Location nowhere = UnknownLoc::get(module.getContext());
  auto load = [](ModuleOp copy, bool quantizes) {
    FailureOr<rt::Program> program = compile(copy, {.quantizes = quantizes});
    if (failed(program))
      rt::fail("cannot calibrate a model that does not compile");
    return std::make_unique<rt::Instance>(std::move(*program));
  };
  return guard(nowhere, [&] {
    Requests requests(path);
    size_t entryCount = llvm::range_size(module.getOps<EntryOp>());
    OwningOpRef<ModuleOp> copy = module.clone();
    addProbes(*copy);
    std::unique_ptr<rt::Instance> instance = load(*copy, false);
    Answers exact = requests.run(*instance, entryCount);
    writeRanges(module, instance->run(instance->getEntry(kRangesEntry), {}));

    // Every processor gets the same integers, so this one can speak for all.
    instance.reset();
    copy = module.clone();
    Answers rounded = requests.run(*load(*copy, true), entryCount);
    for (const auto &[port, values] : exact)
      emitRemark(nowhere) << "int8 changes the output '" << port.second
                          << "' of '" << port.first << "' "
                          << describeError(values, rounded.at(port));
  });
}
