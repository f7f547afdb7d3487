// Converts one function of `core` ops to StableHLO.

#ifndef DV_STABLEHLO_CONVERTER_H
#define DV_STABLEHLO_CONVERTER_H

#include "dv/Dialect/Plan.h"
#include "dv/StableHlo/Builder.h"
#include "dv/StableHlo/StableHlo.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <variant>

namespace dv::hlo {

/// Why a function could not be converted, and at which node.
struct Refusal {
  mlir::Location loc;
  std::string reason;
  /// If a shape depends on data, the `core` value that would have to be known.
  mlir::Value culprit;
};

/// The host calls that have no counterpart in StableHLO.
bool needsHost(plan::CallOp call);

/// Its private steps refuse by throwing rt::Error, which `convert` catches.
class Converter {
public:
  Converter(mlir::MLIRContext *context, const StableHloOptions &options,
            bool isForTensorFlow = false)
      : b(context), options(options), loc(b.getUnknownLoc()) {
    b.guardsNaN = isForTensorFlow;
  }

  /// Arguments and results are sorted by their names, if any are given.
  std::variant<StableHlo, Refusal> convert(mlir::func::FuncOp function,
                                           mlir::ArrayAttr inputs = {},
                                           mlir::ArrayAttr outputs = {});

private:
  /// XLA needs each shape to follow from the shapes of the inputs.
  struct DependsOnData : rt::Error {
    explicit DependsOnData(mlir::Value culprit)
        : Error("a shape depends on the values of a tensor, which XLA cannot "
                "compile"),
          culprit(culprit) {}

    mlir::Value culprit;
  };

  // Function.cpp: the signature, control flow, state and checks.

  StableHlo convertFunction(mlir::func::FuncOp function, mlir::ArrayAttr inputs,
                            mlir::ArrayAttr outputs);
  mlir::Value addArgument(mlir::Type type, llvm::StringRef kind,
                          llvm::StringRef name);
  void addState(mlir::func::FuncOp function);
  /// Gives the terminator's operands.
  Values convertBlock(mlir::Block &block, mlir::ValueRange arguments);
  void convertOp(mlir::Operation *op);
  mlir::Value convertConstant(ConstantOp op);
  Values convertIf(mlir::scf::IfOp op);
  Values convertWhile(mlir::scf::WhileOp op);
  /// `values` and then the state; and the reverse, which sets the state.
  Values appendState(Values values) const;
  Values takeState(mlir::ValueRange values);
  /// Fails the request unless every element of what `emit` gives is true.
  void check(llvm::function_ref<mlir::Value()> emit, llvm::StringRef message,
             bool isOfData = true);
  void checkIndices(mlir::Value indices, Extent limit);

  // Tensors.cpp.

  Extent getExtent(mlir::Value index);
  /// The same for indices that must follow from shapes alone.
  Shape getKnown(mlir::ValueRange indices);
  Shape getResultShape(mlir::Operation *op);
  void convertIndex(mlir::Operation *op);
  mlir::Value convertTensorOp(mlir::Operation *op);
  mlir::Value convertMap(core::MapOp op);
  mlir::Value convertSlice(core::SliceOp op);
  mlir::Value convertUpdateSlice(core::UpdateSliceOp op);

  // Reductions.cpp.

  mlir::Value convertReduction(mlir::Operation *op);
  mlir::Value padForWindow(mlir::Operation *op, mlir::Value x,
                           mlir::Value value, mlir::ValueRange lows,
                           llvm::ArrayRef<Extent> spans,
                           llvm::ArrayRef<int64_t> strides);
  /// A contraction's operand, in the type of its accumulator.
  mlir::Value getAs(mlir::Value operand, mlir::Value result);
  mlir::Value convertConv(core::ConvOp op);
  mlir::Value convertPool(core::PoolOp op);
  mlir::Value convertScan(core::ScanOp op);
  mlir::Value convertSort(core::SortOp op);

  // Calls.cpp: lists, which become tensors of their items, and the few
  // other host calls that StableHLO has.

  Values convertCall(plan::CallOp call);
  mlir::Value convertListCall(plan::CallOp call);
  mlir::Value convertCollective(plan::CallOp call);
  mlir::Value convertFft(plan::CallOp call);
  mlir::Value convertRandom(plan::CallOp call);
  /// The elements of an integer tensor that must follow from shapes alone.
  Shape getKnownElements(mlir::Value tensor);
  /// A list that has no items yet, so that their shape is not known.
  mlir::Value makeEmptyList(Extent length);
  bool isEmptyList(mlir::Value list) const { return emptyLists.contains(list); }
  /// `list`, or if it is empty, zeros with rows of this shape and type.
  mlir::Value giveItems(mlir::Value list, Shape itemShape, mlir::Type element);

  mlir::Value get(mlir::Value original) const { return values.at(original); }

  Builder b;
  StableHloOptions options;
  mlir::Location loc;
  StableHlo result;
  mlir::func::FuncOp main;
  llvm::SmallVector<mlir::DictionaryAttr> argumentAttributes;

  /// Tensors and conditions; and indices, with those that depend on data.
  llvm::DenseMap<mlir::Value, mlir::Value> values;
  llvm::DenseMap<mlir::Value, Extent> indices;
  llvm::DenseSet<mlir::Value> dataIndices, emptyLists;
  llvm::DenseMap<mlir::Attribute, mlir::Value> weights;
  /// The current values of the variables that are written, and of the others.
  llvm::MapVector<mlir::StringAttr, mlir::Value> written, unwritten;
  llvm::DenseSet<mlir::StringAttr> scratch;
  /// 0, or the number of the first check that has failed. Null if not kept.
  mlir::Value status;
};

} // namespace dv::hlo

#endif // DV_STABLEHLO_CONVERTER_H
