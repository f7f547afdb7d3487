// The stages of a tf.data pipeline, as code that takes one element at a time.

#ifndef DV_LIB_TENSORFLOW_IMPORT_STAGES_H
#define DV_LIB_TENSORFLOW_IMPORT_STAGES_H

#include "Flow.h"

namespace dv::importer {

class Stages {
public:
  /// Given the values that a loop carries and an element, gives the next ones.
  using Fold = llvm::function_ref<Outcome(Values carried, const Values &)>;
  using Test = llvm::function_ref<mlir::Value(const Values &carried)>;

  /// `consumer` takes the dataset as its first operand.
  Stages(Model &model, mlir::OpBuilder &builder, const Site &consumer)
      : model(model), builder(builder), consumer(consumer),
        flow(builder, consumer.loc) {}

  /// Whether a dataset node of this kind can be a stage.
  static bool knows(llvm::StringRef kind);
  /// Whether each node of the pipeline is a stage. It emits nothing.
  bool find() { return find(consumer.operands[0]).has_value(); }
  /// A loop over the elements, for as long as `wantsMore`, which may be null.
  Outcome fold(const Values &initial, Test wantsMore, Fold add);

  /// Inlines the function in a node's attribute, which must give `results`.
  Outcome call(const Site &site, const std::string &attr,
               llvm::ArrayRef<mlir::ValueRange> arguments,
               mlir::TypeRange results);
  /// The element types in one of a node's attributes.
  llvm::SmallVector<mlir::Type> getTypes(const Site &site,
                                         const std::string &attr) const;

private:
  enum class Kind : uint8_t;
  struct Stage {
    Kind kind;
    const Site &site;
    /// The numbers of the stages that feed it.
    llvm::SmallVector<size_t, 2> inputs;
    /// Its operands other than those.
    Values operands;
    /// Where its counter or its state starts among those of all the stages.
    size_t slot = 0;
  };
  /// What follows a step, given the new state. A step emits `take` only once,
  /// and `end` may be emitted often.
  struct Next {
    Fold take;
    llvm::function_ref<Outcome(Values state)> end;
  };
  /// A loop's results: whether the stage ran out, its state, and the rest.
  struct Drained {
    mlir::Value ended;
    Values state, carried;
  };

  static std::optional<Kind> classify(llvm::StringRef kind);
  std::optional<size_t> find(mlir::Value dataset, size_t depth = 0);
  void start(Stage &stage, Values &state);
  mlir::FailureOr<Drained> drain(size_t stage, const Values &state,
                                 const Values &initial, Test wantsMore,
                                 Fold add);
  Outcome step(size_t number, Values state, Next next);
  Outcome stepSource(const Stage &stage, Values state, Next next);
  Outcome stepZip(llvm::ArrayRef<size_t> inputs, Values state,
                  const Values &earlier, Next next);
  Outcome stepFilter(const Stage &stage, const Values &state, Next next);
  Outcome stepBatch(const Stage &stage, Values state, Next next);
  Outcome stepScan(const Stage &stage, Values state, Next next);
  Outcome judge(const Stage &stage, const Values &element);
  /// Refuses values whose element types are not `types`.
  mlir::LogicalResult expect(const Site &site, mlir::ValueRange values,
                             mlir::TypeRange types) const;

  Model &model;
  mlir::OpBuilder &builder;
  const Site &consumer;
  Flow flow;
  /// Each after those that feed it. A dataset that is used twice is two stages.
  std::vector<Stage> stages;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_STAGES_H
