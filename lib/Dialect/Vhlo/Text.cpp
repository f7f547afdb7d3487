// Parses StableHLO as JAX and XLA print it. Most ops are operands and named
// values in some order, and then their types:
//
//   stablehlo.pad %x, %zero, low = [1], high = [0], interior = [0] : (...) ->
//   ...
//
// So one loop reads nearly all of them. The attributes get the names of `vhlo`.

#include "dv/Dialect/Vhlo.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace dv;

/// The attribute that a keyword stands for in this op.
static StringRef findAttributeName(StringRef op, StringRef keyword) {
  if (keyword == "dims" && op.contains("broadcast"))
    return "broadcast_dimensions";
  if (keyword == "dims")
    return op == "transpose" ? "permutation" : "dimensions";
  if (keyword == "dim")
    return op.contains("iota") ? "iota_dimension" : "dimension";
  if (keyword == "sizes")
    return op == "broadcast" ? "broadcast_sizes" : "slice_sizes";
  return llvm::StringSwitch<StringRef>(keyword)
      .Case("low", "edge_padding_low")
      .Case("high", "edge_padding_high")
      .Case("interior", "interior_padding")
      .Case("type", "fft_type")
      .Case("length", "fft_length")
      .Case("distribution", "rng_distribution")
      .Case("algorithm", "rng_algorithm")
      .Case("config", "einsum_config")
      .Case("stride", "window_strides")
      .Case("pad", "padding")
      .Case("lhs_dilate", "lhs_dilation")
      .Case("rhs_dilate", "rhs_dilation")
      .Case("reverse", "window_reversal")
      .Default(keyword);
}

namespace {

// NOLINTBEGIN(readability-implicit-bool-conversion): a ParseResult is true on
// failure, as everywhere in MLIR.
class OpParser {
public:
  OpParser(OpAsmParser &p, OperationState &state)
      : p(p), state(state), b(p.getBuilder()),
        name(state.name.getStringRef().split('.').second) {}

  ParseResult parse() {
    if (name == "constant")
      return parseConstant();
    if (name == "while")
      return parseWhile();
    if (name == "reduce")
      return parseReduce();
    if (parseItems())
      return failure();
    return p.parseOptionalColon() ? resolve({}) : parseTypes();
  }

private:
  using Operand = OpAsmParser::UnresolvedOperand;
  using Delimiter = OpAsmParser::Delimiter;

  ParseResult resolve(ArrayRef<Type> types) {
    return p.resolveOperands(operands, types, p.getNameLoc(), state.operands);
  }

  ParseResult parseConstant() {
    TypedAttr value;
    if (p.parseOptionalAttrDict(state.attributes) || p.parseAttribute(value))
      return failure();
    state.attributes.set("value", value);
    state.addTypes(value.getType());
    return success();
  }

  /// Everything before the colon.
  ParseResult parseItems() {
    StringAttr text;
    if (name == "custom_call") {
      if (p.parseSymbolName(text))
        return failure();
      state.attributes.set("call_target_name", text);
    }
    if (name == "composite" && p.parseAttribute(text, "name", state.attributes))
      return failure();
    do {
      if (parseItem())
        return failure();
    } while (succeeded(p.parseOptionalComma()));
    return p.parseOptionalAttrDict(state.attributes);
  }

  ParseResult parseItem() {
    if (succeeded(p.parseOptionalLParen())) {
      if (failed(p.parseOptionalRParen()) && (p.parseCommaSeparatedList([&] {
            return parseItem();
          }) || p.parseRParen()))
        return failure();
      return name.contains("conv") ? parseItem() : ParseResult::success();
    }
    Operand operand;
    if (OptionalParseResult found = p.parseOptionalOperand(operand);
        found.has_value()) {
      operands.push_back(operand);
      return *found || parseSubscript() ? failure() : success();
    }
    StringRef keyword;
    if (p.parseOptionalKeyword(&keyword))
      return success();
    if (succeeded(p.parseOptionalEqual()))
      return parseValue(keyword);
    state.attributes.set(operands.empty() ? "comparison_direction"
                                          : "compare_type",
                         b.getStringAttr(keyword));
    return success();
  }

  /// The ranges of a slice, or the position in a tuple.
  ParseResult parseSubscript() {
    if (name != "slice" && name != "get_tuple_element")
      return success();
    std::array<SmallVector<int64_t>, 3> columns;
    auto parseRange = [&]() -> ParseResult {
      for (SmallVector<int64_t> &column : columns) {
        column.push_back(1);
        bool isGiven =
            &column == columns.data() || succeeded(p.parseOptionalColon());
        if (isGiven && p.parseInteger(column.back()))
          return failure();
      }
      return success();
    };
    if (p.parseCommaSeparatedList(Delimiter::Square, parseRange))
      return failure();
    for (auto [key, column] :
         llvm::zip(std::array{name == "slice" ? "start_indices" : "index",
                              "limit_indices", "strides"},
                   columns))
      state.attributes.set(key, b.getDenseI64ArrayAttr(column));
    return success();
  }

  /// Nested lists of numbers and words, as they are written.
  ParseResult parseList(std::string &text, SmallVectorImpl<int64_t> &numbers) {
    int64_t number = 0;
    StringRef word;
    if (OptionalParseResult found = p.parseOptionalInteger(number);
        found.has_value()) {
      numbers.push_back(number);
      text += std::to_string(number) + ",";
      return *found;
    }
    if (succeeded(p.parseOptionalKeyword(&word))) {
      if (word == "true" || word == "false")
        numbers.push_back(word == "true" ? 1 : 0);
      text += word.str() + ",";
      return success();
    }
    text += "[";
    if (p.parseCommaSeparatedList(Delimiter::Square,
                                  [&] { return parseList(text, numbers); }))
      return failure();
    text = StringRef(text).rtrim(',').str() + "]";
    return success();
  }

  ParseResult parseNamedValues(Delimiter delimiter) {
    return p.parseCommaSeparatedList(delimiter, [&]() -> ParseResult {
      StringRef keyword;
      return failure(p.parseKeyword(&keyword) || p.parseEqual() ||
                     parseValue(keyword));
    });
  }

  ParseResult parseValue(StringRef keyword) {
    std::string text;
    SmallVector<int64_t> numbers, others;
    Attribute ignored;
    if (keyword == "window")
      return parseNamedValues(Delimiter::Braces);
    if (keyword == "algorithm" && name == "dot_general")
      return parseNamedValues(Delimiter::LessGreater);
    if (keyword.ends_with("_type"))
      return p.parseAttribute(ignored);
    if (succeeded(p.parseOptionalString(&text))) {
      state.attributes.set(findAttributeName(name, keyword),
                           b.getStringAttr(text));
      return success();
    }
    if (parseList(text, numbers))
      return failure();
    if (keyword == "dim_numbers") {
      if (p.parseKeyword("x") || parseList(text, others) || p.parseArrow() ||
          parseList(text, others))
        return failure();
      vhlo::addConvolutionLayout(p.getContext(), text, state.attributes);
    } else if (keyword.consume_back("_dims")) {
      if (p.parseKeyword("x") || parseList(text, others))
        return failure();
      state.attributes.set(("lhs_" + keyword + "_dimensions").str(),
                           b.getDenseI64ArrayAttr(numbers));
      state.attributes.set(("rhs_" + keyword + "_dimensions").str(),
                           b.getDenseI64ArrayAttr(others));
    } else {
      setValue(keyword, StringRef(text).rtrim(','), numbers);
    }
    return success();
  }

  void setValue(StringRef keyword, StringRef text, ArrayRef<int64_t> numbers) {
    int64_t exponent = 0, mantissa = 0;
    if (keyword == "format" && text.consume_front("e") &&
        !text.consumeInteger(10, exponent) && text.consume_front("m") &&
        !text.consumeInteger(10, mantissa)) {
      state.attributes.set("exponent_bits", b.getI64IntegerAttr(exponent));
      state.attributes.set("mantissa_bits", b.getI64IntegerAttr(mantissa));
      return;
    }
    Attribute value = b.getDenseI64ArrayAttr(numbers);
    if (numbers.empty() && !text.starts_with("["))
      value = b.getStringAttr(text);
    state.attributes.set(findAttributeName(name, keyword), value);
  }

  ParseResult parseTypes() {
    SmallVector<Type> types;
    if (p.parseTypeList(types))
      return failure();
    if (auto function = dyn_cast<FunctionType>(types[0])) {
      state.addTypes(function.getResults());
      return resolve(function.getInputs());
    }
    if (p.parseOptionalArrowTypeList(state.types))
      return failure();
    if (name == "return" || !state.types.empty())
      return resolve(types);
    if (name == "optimization_barrier") {
      state.addTypes(types);
      return resolve(types);
    }
    // The last type is the result's, and stands for the operands that are left.
    Type last = types.back();
    state.addTypes(last);
    if (auto tuple = dyn_cast<TupleType>(last))
      return resolve(tuple.getTypes());
    auto tensor = dyn_cast<RankedTensorType>(last);
    if (name == "complex" && tensor &&
        isa<ComplexType>(tensor.getElementType()))
      types = {
          last = tensor.clone(
              cast<ComplexType>(tensor.getElementType()).getElementType())};
    types.resize(operands.size(), last);
    return resolve(types);
  }

  ParseResult parseWhile() {
    SmallVector<OpAsmParser::Argument> carried;
    if (p.parseAssignmentList(carried, operands) ||
        (!operands.empty() && p.parseColonTypeList(state.types)) ||
        resolve(state.types) ||
        p.parseOptionalAttrDictWithKeyword(state.attributes))
      return failure();
    for (auto [argument, type] : llvm::zip(carried, state.types))
      argument.type = type;
    return failure(
        p.parseKeyword("cond") || p.parseRegion(*state.addRegion(), carried) ||
        p.parseKeyword("do") || p.parseRegion(*state.addRegion(), carried));
  }

  ParseResult parseReduce() {
    SmallVector<Operand> initial;
    auto parsePair = [&] {
      return failure(p.parseLParen() ||
                     p.parseOperand(operands.emplace_back()) ||
                     p.parseKeyword("init") || p.parseColon() ||
                     p.parseOperand(initial.emplace_back()) || p.parseRParen());
    };
    StringRef function;
    if (p.parseCommaSeparatedList(parsePair) ||
        (succeeded(p.parseOptionalKeyword("applies")) &&
         p.parseKeyword(&function)))
      return failure();
    operands.append(initial);
    if (p.parseKeyword("across") || parseItems() || p.parseColon() ||
        parseTypes())
      return failure();
    if (!function.empty())
      return addBody(function);
    // Each pair has an input's two arguments, and the block has all the first
    // ones first.
    SmallVector<OpAsmParser::Argument> firsts, seconds;
    if (p.parseKeyword("reducer"))
      return failure();
    while (succeeded(p.parseOptionalLParen()))
      if (p.parseArgument(firsts.emplace_back(), /*allowType=*/true) ||
          p.parseComma() ||
          p.parseArgument(seconds.emplace_back(), /*allowType=*/true) ||
          p.parseRParen())
        return failure();
    firsts.append(seconds);
    return p.parseRegion(*state.addRegion(), firsts);
  }

  ParseResult addBody(StringRef function) {
    if (!function.starts_with("stablehlo."))
      return p.emitError(p.getNameLoc(), "expected an op of StableHLO");
    OpBuilder builder(p.getContext());
    Location loc = state.location;
    Type type = state.operands.back().getType();
    Block *body =
        builder.createBlock(state.addRegion(), {}, {type, type}, {loc, loc});
    Operation *op = builder.create(loc, b.getStringAttr(function),
                                   body->getArguments(), type);
    builder.create(loc, b.getStringAttr("stablehlo.return"), op->getResults());
    return success();
  }

  OpAsmParser &p;
  OperationState &state;
  Builder &b;
  StringRef name;
  SmallVector<Operand> operands;
};
// NOLINTEND(readability-implicit-bool-conversion)

struct InlineAnywhere : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool,
                       IRMapping &) const override {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override {
    return true;
  }
};

/// It takes any op, and keeps its attributes and types as text.
template <bool IsChlo>
class TextDialect : public Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TextDialect)
  static constexpr StringRef getDialectNamespace() {
    return IsChlo ? "chlo" : "stablehlo";
  }

  explicit TextDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TextDialect>()) {
    allowUnknownOperations();
    allowUnknownTypes();
    addInterfaces<InlineAnywhere>();
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()),
                           parser.getFullSymbolSpec(),
                           NoneType::get(getContext()));
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    static constexpr auto kParse = [](OpAsmParser &parser,
                                      OperationState &state) {
      return OpParser(parser, state).parse();
    };
    return kParse;
  }
};

} // namespace

void vhlo::registerTextDialects(DialectRegistry &registry) {
  registry.insert<TextDialect<false>, TextDialect<true>>();
}
