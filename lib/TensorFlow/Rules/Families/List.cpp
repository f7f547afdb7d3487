// Rules for TensorLists, TensorArrays and optionals. They work out the types of
// the contents, which loops and branches then widen.
//
// A TensorArray is a list whose flow carries the list itself.

#include "Families/Boxes.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Plan.h"

using namespace mlir;
using namespace dv;

namespace {

/// What is known of a list.
struct List {
  explicit List(TensorType declared) : declared(declared) {}
  explicit List(Expr list) {
    ArrayRef<Type> contents = getContents(list);
    if (contents.empty())
      rt::fail("expected a list");
    declared = cast<TensorType>(contents[0]);
    if (contents.size() > 1)
      items = cast<TensorType>(contents[1]);
  }

  List with(TensorType item) const {
    List list = *this;
    list.items = items ? joinTypes(items, item) : item;
    return list;
  }

  std::pair<Type, Dims> asResult() const {
    SmallVector<Type> contents = {declared};
    if (items)
      contents.push_back(items);
    return {BoxType::get(declared.getContext(), contents), {}};
  }

  /// `hint` is what the reader says of the shape.
  std::pair<Type, Dims> getItem(TensorType hint) const {
    TensorType known = hint;
    if (items && items.hasRank())
      known = items;
    else if (declared.hasRank())
      known = declared;
    auto [element, shape] =
        toResult(known.clone((items ? items : declared).getElementType()));
    for (TensorType other : {declared, hint})
      if (other.hasRank() && other.getRank() == known.getRank())
        for (auto [dim, extent] : llvm::zip(shape, other.getShape()))
          if (dim.is(unknown()))
            dim = extent;
    return {isa<VariantType>(element) ? BoxType::get(element.getContext(), {})
                                      : element,
            shape};
  }

  /// The item type that the list was made with, and the join of the types put
  /// into it so far, which is null if there are none.
  TensorType declared, items;
};

/// Calls the list builtins for a node of either kind.
struct Lists {
  /// What an operand says of the items' shape.
  TensorType readShape(Expr shape, Type element = {}) const {
    if (!element)
      element = n.b.getI64();
    if (shape.rank() == 0 || !shape.getType().hasStaticShape())
      return UnrankedTensorType::get(element);
    return RankedTensorType::get(
        llvm::map_to_vector(n.b.getElements(shape),
                            [](Dim dim) {
                              return dim.getConstant().value_or(-1) < 0
                                         ? ShapedType::kDynamic
                                         : *dim.getConstant();
                            }),
        element);
  }

  /// The operand for the shape in an attribute, after any `leading` extents.
  Expr makeShape(StringRef name, Dims leading = {}) const {
    SmallVector<TensorType> types = n.getShapes(name, n.b.getI64());
    if (types.size() != 1)
      rt::fail("the attribute '", name.str(), "' must be one shape");
    TensorType type = types[0];
    if (!type.hasRank())
      return toScalar(n.b, -1, n.b.getI64());
    for (int64_t extent : type.getShape())
      leading.push_back(std::max<int64_t>(extent, -1));
    return n.b.pack(n.b.getI64(), std::ssize(leading), leading);
  }

  Results call(StringRef builtin, ArrayRef<Expr> inputs,
               ArrayRef<std::pair<Type, Dims>> results) const {
    return {n.b.call(builtin, inputs, n.options, results)};
  }
  /// The builtin of the node's own name, giving a list.
  Results make(const List &list) const {
    return call(n.kind, n.inputs, list.asResult());
  }

  static TensorType getRowType(Expr rows) {
    rows.resolveAxis(0);
    return rows.getType().clone(rows.getType().getShape().drop_front());
  }
  static TensorType getPieceType(Expr rows) {
    Axes shape(rows.getType().getShape());
    shape[rows.resolveAxis(0)] = ShapedType::kDynamic;
    return rows.getType().clone(shape);
  }

  Results get(Expr list, Expr index, Expr shape) const {
    // A loop's input is read where it lies, which may be on a device.
    auto source = list.getValue().getDefiningOp<plan::CallOp>();
    if (source && source.getBuiltin() == "TensorListFromTensor") {
      Expr rows = n.b.wrap(source.getOperand(0));
      Dim row = toDim(index);
      if (isUnderXla(n))
        row = max(min(row, rows.dim(0) - 1), 0);
      n.b.require((0 <= row) & (row < rows.dim(0)),
                  "the index {} is not in [0, {})", {row, rows.dim(0)});
      return pick(rows, 0, row);
    }
    return call("TensorListGetItem", {list, index, shape},
                List(list).getItem(readShape(shape)));
  }
  Results set(Expr list, Expr index, Expr item) const {
    return call("TensorListSetItem", {list, index, item},
                List(list).with(item.getType()).asResult());
  }
  Results scatter(Expr list, Expr rows, Expr indices) const {
    return call("TensorListScatterIntoExistingList", {list, rows, indices},
                List(list).with(getRowType(rows)).asResult());
  }
  /// The last input is the items' shape.
  Results gather(StringRef builtin, ArrayRef<Expr> inputs, Dim count) const {
    auto [element, shape] = List(inputs[0]).getItem(readShape(inputs.back()));
    return call(builtin, inputs, {{element, chain({count, shape})}});
  }
  Results concatenate(Expr list, Expr shape,
                      std::optional<Expr> lengths = {}) const {
    auto [element, extents] = List(list).getItem(readShape(shape));
    if (extents.empty())
      rt::fail("cannot join scalars");
    extents[0] = unknown();
    return call(
        "TensorListConcatV2",
        {list, shape, lengths ? *lengths : n.b.pack(n.b.getI64(), 0, {})},
        {{element, extents}, {n.b.getI64(), {unknown()}}});
  }
  Results measure(Expr list) const {
    return call("TensorListLength", list, {{n.getResultElement(), {}}});
  }

  /// A list of the rows or pieces of the first input.
  Results fromTensor(size_t shape, TensorType item) const {
    return make(List(readShape(n[shape], item.getElementType())).with(item));
  }

  const Node &n;
};

} // namespace

static void addTensorListRules(RuleTable &rules) {
  rules["EmptyTensorList"].emit =
      rules["TensorListReserve"].emit = [](const Node &n) {
        return Lists{n}.make(
            List(Lists{n}.readShape(n[0], n.getType("element_dtype"))));
      };
  rules["TensorListConcat"].emit = [](const Node &n) {
    return Lists{n}.concatenate(n[0], Lists{n}.makeShape("element_shape"));
  };
  rules["TensorListConcatV2"].emit = [](const Node &n) {
    return Lists{n}.concatenate(n[0], n[1], n[2]);
  };
  rules["TensorListElementShape"].emit = [](const Node &n) {
    TensorType declared = List(n[0]).declared;
    return callHost(n,
                    {declared.hasRank() ? Dims{declared.getRank()} : Dims()});
  };
  rules["TensorListFromTensor"].emit = [](const Node &n) {
    return Lists{n}.fromTensor(1, Lists::getRowType(n[0]));
  };
  rules["TensorListGather"].emit = [](const Node &n) {
    return Lists{n}.gather(n.kind, {n[0], n[1], n[2]}, n[1].size());
  };
  rules["TensorListGetItem"].emit = [](const Node &n) {
    return Lists{n}.get(n[0], n[1], n[2]);
  };
  rules["TensorListLength"].emit = [](const Node &n) {
    return Lists{n}.measure(n[0]);
  };
  rules["TensorListPopBack"].emit = [](const Node &n) {
    return Lists{n}.call(
        n.kind, n.inputs,
        {List(n[0]).asResult(), List(n[0]).getItem(Lists{n}.readShape(n[1]))});
  };
  rules["TensorListPushBack"].emit = [](const Node &n) {
    return Lists{n}.make(List(n[0]).with(n[1].getType()));
  };
  rules["TensorListResize"].emit = [](const Node &n) {
    return Lists{n}.make(List(n[0]));
  };
  rules["TensorListScatter"].emit =
      rules["TensorListScatterV2"].emit = [](const Node &n) {
        return Lists{n}.fromTensor(2, Lists::getRowType(n[0]));
      };
  rules["TensorListScatterIntoExistingList"].emit = [](const Node &n) {
    return Lists{n}.scatter(n[0], n[1], n[2]);
  };
  rules["TensorListSetItem"].emit = [](const Node &n) {
    return Lists{n}.set(n[0], n[1], n[2]);
  };
  rules["TensorListSplit"].emit = [](const Node &n) {
    return Lists{n}.fromTensor(1, Lists::getPieceType(n[0]));
  };
  rules["TensorListStack"].emit = [](const Node &n) {
    int64_t count = n.getInt("num_elements", -1);
    return Lists{n}.gather(n.kind, {n[0], n[1]}, count < 0 ? unknown() : count);
  };
}

static Results makeArray(const Node &n) {
  Expr shape = Lists{n}.makeShape("element_shape");
  auto growth = n.getBool("dynamic_size") ? rt::Variant::Growth::All
                                          : rt::Variant::Growth::None;
  Builder &builder = n.b.getOpBuilder();
  Expr list = n.b.call(
      "TensorListReserve", {shape, n[0]},
      builder.getDictionaryAttr(NamedAttribute(
          "growth", builder.getI64IntegerAttr(llvm::to_underlying(growth)))),
      List(Lists{n}.readShape(shape, n.getType("dtype"))).asResult())[0];
  // The handle is never looked at, and must not keep the list from changing.
  // TensorFlow's has two elements, which a converted model must declare.
  Expr handle = n.b.call("OptionalNone", {}, {},
                         {{BoxType::get(builder.getContext(), {}), {}}})[0];
  return {n.b.broadcast(handle, Dim(2)), list};
}

static void addTensorArrayRules(RuleTable &rules) {
  rules["TensorArrayCloseV3"].emit = [](const Node &) { return Results(); };
  rules["TensorArrayConcatV3"].emit = [](const Node &n) {
    return Lists{n}.concatenate(
        n[1], Lists{n}.makeShape("element_shape_except0", {-1}));
  };
  rules["TensorArrayGatherV3"].emit = [](const Node &n) {
    return Lists{n}.gather("TensorListGather",
                           {n[2], n[1], Lists{n}.makeShape("element_shape")},
                           n[1].size());
  };
  rules["TensorArrayReadV3"].emit = [](const Node &n) {
    return Lists{n}.get(n[2], n[1], toScalar(n.b, -1, n.b.getI64()));
  };
  rules["TensorArrayScatterV3"].emit = [](const Node &n) {
    return Lists{n}.scatter(n[3], n[2], n[1]);
  };
  rules["TensorArraySizeV3"].emit = [](const Node &n) {
    return Lists{n}.measure(n[1]);
  };
  rules["TensorArraySplitV3"].emit = [](const Node &n) {
    return Lists{n}.call("TensorListSplit",
                         {n[1], toScalar(n.b, -1, n.b.getI64()), n[2]},
                         List(n[3]).with(Lists::getPieceType(n[1])).asResult());
  };
  rules["TensorArrayV3"].emit = makeArray;
  rules["TensorArrayWriteV3"].emit = [](const Node &n) {
    return Lists{n}.set(n[3], n[1], n[2]);
  };
}

static Results makeOptional(const Node &n) {
  auto contents =
      llvm::map_to_vector(n.inputs, [](Expr x) -> Type { return x.getType(); });
  return Lists{n}.call(n.kind, n.inputs,
                       {{BoxType::get(n.options.getContext(), contents), {}}});
}

static Results getOptional(const Node &n) {
  auto results = llvm::map_to_vector(getContents(n[0]), toResult);
  // An optional that is always empty fails the request, so any type will do.
  for (size_t i = results.size(); i < n.resultTypes.size(); ++i) {
    SmallVector<TensorType> types =
        n.getShapes("output_shapes", n.getResultElement(i));
    results.push_back(i < types.size() && types[i].hasRank()
                          ? toResult(types[i])
                          : std::pair(n.getResultElement(i), Dims()));
  }
  return Lists{n}.call(n.kind, n.inputs, results);
}

Expr dv::computeOnBoxes(const Node &n) {
  TensorType type = n[0].getType();
  for (Expr x : n.inputs)
    type = joinTypes(type, x.getType());
  return Lists{n}.call(n.kind, n.inputs, toResult(type))[0];
}

void dv::addListRules(RuleTable &rules) {
  addTensorListRules(rules);
  addTensorArrayRules(rules);
  rules["OptionalFromValue"].emit = rules["OptionalNone"].emit = makeOptional;
  rules["OptionalGetValue"].emit = getOptional;
  addHostOps(rules,
             {{"OptionalHasValue", [](const Node &) { return Shapes(1); }}});
}
