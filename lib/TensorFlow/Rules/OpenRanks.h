// Ranks that depend on a file's contents.
//
// DecodeImage gives rank 4 for a GIF and rank 3 for other formats, and
// ParseTensor gives whatever its string holds. A compiled model needs one rank.
// It takes the one that the graph expects, and fails a request that has
// another. Inference assumes nothing, so `dv convert` keeps every case.

#ifndef DV_LIB_TENSORFLOW_RULES_OPENRANKS_H
#define DV_LIB_TENSORFLOW_RULES_OPENRANKS_H

#include "dv/Dialect/Graph.h"

namespace dv {

/// The option that holds the chosen rank, or -1 if nothing shows one.
constexpr llvm::StringLiteral kRankOption = "_rank";
/// The option which says that the result is only reshaped, so any rank will do.
constexpr llvm::StringLiteral kAnyRankOption = "_any_rank";

/// `options`, with those two if the node's rank is open.
mlir::DictionaryAttr addExpectedRank(graph::NodeOp node,
                                     mlir::DictionaryAttr options);

/// Whether `value` is a DecodeGif's frames, perhaps as another type. That is
/// what one branch of TensorFlow 1's decode_image gives.
bool isDecodedGif(mlir::Value value);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_OPENRANKS_H
