// Imports the nodes of a graph, or of one call of a function.

#ifndef DV_LIB_TENSORFLOW_IMPORT_BODY_H
#define DV_LIB_TENSORFLOW_IMPORT_BODY_H

#include "Resources.h"
#include "Schedule.h"
#include "Schemas.h"
#include "Tracing.h"
#include "dv/TensorFlow/Rules/Nodes.h"

namespace dv::importer {

using Values = llvm::SmallVector<mlir::Value>;
struct Site;

/// What all the bodies of one model share.
struct Model {
  /// Inlining can multiply a small file without bound.
  static constexpr int64_t kMaxNodes = 5'000'000;
  static constexpr int kMaxCallDepth = 100;
  Model(const format::LoadedModel &file, mlir::SymbolTable &symbols);

  /// At most how many nodes a call of the function becomes.
  int64_t countInlined(llvm::StringRef function, int depth = 0);

  mlir::SymbolTable &symbols;
  Resources resources;
  Schemas schemas;
  llvm::StringMap<const format::Function *> functions;
  Tracing tracing{functions};
  /// The handles that stand for only some rows of their variable.
  llvm::DenseMap<mlir::Value, Shard> shards;
  /// The handles that stand for reference variables, which read when used.
  llvm::DenseSet<mlir::Value> references;
  /// The functions that ops take as attributes, which cannot be inlined.
  llvm::StringMap<mlir::FlatSymbolRefAttr> outlined;
  /// The nodes that could be stages of a loop, by the dataset that each gives.
  llvm::MapVector<mlir::Value, std::shared_ptr<const Site>> datasets;
  /// Nodes so far, counting each inlined copy.
  int64_t nodeCount = 0;
  llvm::StringMap<int64_t> inlinedCounts;
  bool keepsJitCompile = true;
  bool keepsPipelines = false;
  int64_t jitCallCount = 0;
};

/// Where a node runs. The nodes of a function inherit it from the call.
struct Place {
  std::string device;
  Traced traced;
  /// How many replicas the enclosing functions show.
  unsigned replicas = 1;
  /// The replica, in a TPU cluster of several.
  CaptureAttr replica;
  int callDepth = 0;
  /// The number of the enclosing call of a `jit_compile` function, from 1.
  int64_t jitCall = 0;
  /// The resource in the object graph that the enclosing top-level node makes.
  std::optional<int> resource;
};

/// A node that is being imported, with its operands.
struct Site {
  const format::Node &node;
  mlir::Location loc;
  Place place;
  Values operands;
};

class Body {
public:
  /// `function` is null for the top-level graph.
  Body(Model &model, mlir::OpBuilder &builder, const Nodes &nodes,
       const format::Function *function = nullptr, Place place = {});

  /// Gives a tensor or an argument a value, in place of whatever computes it.
  void feed(llvm::StringRef tensor, mlir::Value value);

  /// Imports what `tensors` and the nodes `targets` need, in the file's order
  /// as far as their edges allow.
  mlir::FailureOr<Values> run(llvm::ArrayRef<std::string> tensors,
                              llvm::ArrayRef<std::string> targets);

  const format::Node *findNode(llvm::StringRef tensor) const;

private:
  struct Imported {
    /// One list of results, or one for each replica of a TPU cluster.
    llvm::SmallVector<Values, 1> results;
  };

  mlir::Location locate(llvm::StringRef node) const;
  mlir::LogicalResult importSteps(llvm::ArrayRef<Step> steps);
  mlir::LogicalResult importBranch(const Step &step);
  mlir::LogicalResult importLoop(const Step &step);
  /// The value of a tensor now, even if it is a reference variable's.
  mlir::Value evaluate(llvm::StringRef tensor);
  /// What reaches each of a step's Merge nodes by its edge number `side`.
  mlir::FailureOr<Values> gatherJoins(const Step &step, size_t side);
  void bindJoins(const Step &step, mlir::ValueRange values);
  mlir::Value resolve(llvm::StringRef tensor, unsigned replica,
                      mlir::Location user);
  mlir::FailureOr<unsigned> countReplicas(const format::Node &node) const;
  mlir::LogicalResult findPlace(int position, Site &site) const;
  mlir::LogicalResult importNode(int position);

  Model &model;
  mlir::OpBuilder &builder;
  const Nodes &nodes;
  const format::Function *function;
  Place place;
  llvm::StringMap<int> positions;
  /// A node whose name an earlier one has.
  const format::Node *repeated = nullptr;
  llvm::StringMap<mlir::Value> feeds;
  /// The number of replicas in each TPU cluster.
  llvm::StringMap<int64_t> clusters;
  std::vector<Imported> imported;
};

/// Emits the ops for one node.
mlir::FailureOr<Values> importOp(Model &model, mlir::OpBuilder &builder,
                                 Site site);

/// Imports a function that a node takes as an attribute. Null after a
/// diagnostic.
mlir::FlatSymbolRefAttr importOutlined(Model &model, const Site &site,
                                       llvm::StringRef name);

/// Emits the nodes of a function, which `site` calls.
mlir::FailureOr<Values> inlineCall(Model &model, mlir::OpBuilder &builder,
                                   const Site &site, llvm::StringRef name,
                                   mlir::ValueRange arguments);

/// Remembers an imported node if it is a stage of a tf.data pipeline.
void noteDataset(Model &model, const Site &site, mlir::ValueRange results);
/// Erases the stages that have become loops, and their functions.
void eraseUnusedDatasets(Model &model);

// The kinds of node that do not become a `graph.op`. Each gives nothing if the
// node is not of its kind.
using Handled = std::optional<mlir::FailureOr<Values>>;
Handled importControlFlow(Model &model, mlir::OpBuilder &builder,
                          const Site &site);
Handled importBatchFunction(Model &model, mlir::OpBuilder &builder,
                            const Site &site);
Handled importDatasetConsumer(Model &model, mlir::OpBuilder &builder,
                              const Site &site);
Handled importStateOp(Model &model, mlir::OpBuilder &builder, const Site &site);
Handled importOptimizer(Model &model, mlir::OpBuilder &builder,
                        const Site &site);

/// Gives each of a call's handles the component that it stands for. `isBound`
/// says that the object graph lists the call's captures.
mlir::LogicalResult identifyCaptures(Model &model, mlir::OpBuilder &builder,
                                     const Site &site,
                                     const format::Function &callee,
                                     bool isBound, Values &arguments);

/// Records on an access or a handle what the file says of its replica.
void addEvidence(Model &model, const Site &site, HandleOp handle,
                 mlir::Operation *op);

/// Records a node's device, colocation and `jit_compile` on an op made for it.
void setPlacement(mlir::Operation *op, const Site &site);

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_BODY_H
