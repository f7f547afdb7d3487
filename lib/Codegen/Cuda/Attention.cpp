// CUDA kernels for softmax(scores(Q K')) V, with no scores ever stored.
//
// A block has 64 queries of one head, 16 to a warp. The keys and values pass
// through shared memory a tile at a time, and each row keeps a running maximum,
// by which all that it has summed so far is scaled:
//
//   for each tile of keys:  s = scores(Q K');  top' = max(top, s)
//                           p = exp(s - top');  shrink = exp(top - top')
//                           total = total * shrink + sum(p)
//                           out = out * shrink + p V
//   out / total
//
// The scale, the mask and the like are whatever ops stand between the first
// product and the softmax.

#include "dv/Dialect/Attention.h"
#include "Cuda/TensorCores.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

/// Rows of float32 in shared memory, widened by zeros to whole instructions.
class SharedRows {
public:
  SharedRows(GpuEmitter &e, int64_t height, int64_t width)
      : height(height), width(width),
        padded(llvm::divideCeilSigned(width, kMmaColumns) * kMmaColumns), e(e),
        shared(e.allocateShared(e.builder.getF32Type(),
                                height * (padded + kRowPadding))) {}

  /// `read` gives an element of one of the first `count` rows.
  void fill(Int count, function_ref<Value(Int row, Int column)> read) const {
    int64_t vector = findVectorWidth(e.constant(width)),
            across = padded / vector;
    auto fillVector = [&](Int item) {
      Int row = item / across, first = item % across * vector;
      auto readVector = [&] {
        Values values;
        for (int64_t i = 0; i < vector; ++i)
          values.push_back(read(row, first + i));
        return values;
      };
      Values values = e.branch(
          e.both(e.isBelow(row, count), e.isBelow(first, e.constant(width))),
          readVector, [&] { return Values(vector, e.number(0)); });
      for (int64_t i = 0; i < vector; ++i)
        shared.set(getSlot(row, first + i), values[i]);
    };
    e.loop(e.getThread(), e.constant(height * across), fillVector,
           e.constant(e.grid.threads));
  }

  Value get(Int row, Int column) const {
    return shared.get(getSlot(row, column));
  }

  const int64_t height, width, padded;

private:
  /// It puts the words of a fragment in different banks.
  static constexpr int64_t kRowPadding = 4;

  Int getSlot(Int row, Int column) const {
    return row * (padded + kRowPadding) + column;
  }

  GpuEmitter &e;
  SharedArray shared;
};

/// What a lane keeps for its two rows, from one tile of keys to the next.
struct RunningSoftmax {
  explicit RunningSoftmax(ValueRange all)
      : tops(all.slice(0, 2)), totals(all.slice(2, 2)),
        outs(all.drop_front(4)) {}

  Values flatten() const {
    return llvm::to_vector(llvm::concat<const Value>(tops, totals, outs));
  }

  /// `totals` are of this lane's columns alone.
  Values tops, totals, outs;
};

class FusedAttention {
public:
  FusedAttention(GpuEmitter &e, plan::Attention ops)
      : e(e), ops(std::move(ops)),
        cores(e, e.builder.getF32Type(), Infinities::Kept),
        batchShape(e.getShape(this->ops.valueProduct.getLhs())),
        keyCount(batchShape.pop_back_val()),
        queryCount(batchShape.pop_back_val()),
        queries(e, e.getSchedule().getTile()[0], this->ops.getKeyWidth()),
        keys(e, e.getSchedule().getTile()[1], this->ops.getKeyWidth()),
        values(e, keys.height, this->ops.getValueWidth()),
        g(e.getThread() % kWarp / 4), t(e.getThread() % 4),
        ownRow(e.getThread() / kWarp * kMmaRows + g) {}

  void emit() {
    int64_t rows = queries.height;
    // Each head starts a new block.
    if (std::optional<int64_t> count = queryCount.getConstant())
      rows = *count / llvm::divideCeilSigned(*count, rows);
    e.grid.rows = rows * values.width;
    Ints counts = batchShape;
    counts.push_back(ceilDiv(queryCount, queries.height));
    e.forBlockItems(e.product(counts), [&](Int item) {
      batch = e.delinearize(item, counts);
      firstQuery = batch.pop_back_val() * queries.height;
      emitBlock();
    });
  }

private:
  Ints inBatch(Int row, Int column) const {
    Ints at = batch;
    at.append({row, column});
    return at;
  }

  Position locateScore(Int query, Int key) {
    return e.followViews(ops.afterSoftmax, {inBatch(query, key)});
  }

  /// The element of an operand of the first product that the score of `query`
  /// and `key` needs at `step`.
  Value readFactor(bool isLhs, Int query, Int key, Int step) {
    Ints at =
        e.followViews(ops.beforeSoftmax, locateScore(query, key)).coordinates;
    at[at.size() - (isLhs ? 1 : 2)] = step;
    return e.emitElement(ops.scoreProduct->getOperand(isLhs ? 0 : 1), {at});
  }

  void emitBlock() {
    Int zero = e.constant(0);
    bool queriesAreLhs = !ops.hasTransposedScores();
    queries.fill(queryCount - firstQuery, [&](Int row, Int step) {
      return readFactor(queriesAreLhs, firstQuery + row, zero, step);
    });
    Values start(4 + values.padded / kMmaColumns * kMmaSums, e.number(0));
    start[0] = start[1] = e.number(-INFINITY);
    auto addKeys = [&](Int firstKey, ValueRange before) {
      keys.fill(keyCount - firstKey, [&](Int row, Int step) {
        return readFactor(!queriesAreLhs, zero, firstKey + row, step);
      });
      values.fill(keyCount - firstKey, [&](Int row, Int column) {
        return e.emitElement(ops.valueProduct.getRhs(),
                             {inBatch(firstKey + row, column)});
      });
      e.barrier();
      RunningSoftmax running(before);
      Values weights = computeScores(firstKey);
      for (int half = 0; half < 2; ++half)
        exponentiate(half, weights, running);
      addValues(weights, running.outs);
      e.barrier();
      return running.flatten();
    };
    finish(RunningSoftmax(
        e.loop(zero, keyCount, start, addKeys, e.constant(keys.height))));
  }

  /// In the layout of `mma`'s sums. Those of keys past the end are -infinity.
  Values computeScores(Int firstKey) {
    auto addStep = [&](Int step, ValueRange before) {
      Values words, after;
      for (int64_t i = 0; i < 4; ++i)
        words.push_back(queries.get(ownRow + i % 2 * 8, step + t + i / 2 * 4));
      Fragment a = cores.prepare(words);
      for (int64_t key = 0; key < keys.height; key += kMmaColumns) {
        Fragment b = cores.prepare(
            {keys.get(g + key, step + t), keys.get(g + key, step + t + 4)});
        after.append(
            cores.multiplyAdd(a, b, before.slice(after.size(), kMmaSums)));
      }
      return after;
    };
    Values scores =
        e.loop(e.constant(0), e.constant(keys.padded),
               Values(keys.height / kMmaColumns * kMmaSums, e.number(0)),
               addStep, e.constant(kMmaColumns));
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      Int query = firstQuery + ownRow + i / 2 % 2 * 8,
          key = firstKey + t * 2 + (i / kMmaSums * kMmaColumns + i % 2);
      e.give(ops.scoreProduct, scores[i]);
      Value score =
          e.emitElement(ops.scores, locateScore(min(query, queryCount - 1),
                                                min(key, keyCount - 1)));
      scores[i] =
          e.select(e.isBelow(key, keyCount), score, e.number(-INFINITY));
    }
    return scores;
  }

  /// The sums in an array of fragments that belong to one of the two rows.
  static auto getRow(Values &sums, int half) {
    return llvm::make_filter_range(sums, [&sums, half](Value &sum) {
      return (&sum - sums.data()) / 2 % 2 == half;
    });
  }

  /// Joins the four lanes that have a row.
  template <typename Op>
  Value joinLanes(Value value) {
    for (int64_t distance : {1, 2})
      value = e.create<Op>(value,
                           e.shuffle(value, e.getThread() % kWarp ^ distance));
    return value;
  }

  void exponentiate(int half, Values &scores, RunningSoftmax &running) {
    // A NaN is passed over here, and spoils the row through its exponential.
    Value top = running.tops[half];
    for (Value score : getRow(scores, half))
      top = e.create<arith::MaxNumFOp>(top, score);
    top = joinLanes<arith::MaxNumFOp>(top);
    // A row may have met only masked keys so far.
    Value isMasked = e.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, top,
                                             e.number(-INFINITY));
    Value shift = e.select(isMasked, e.number(0), top);
    auto shiftedExp = [&](Value x) {
      return e.create<math::ExpOp>(e.create<arith::SubFOp>(x, shift));
    };
    Value shrink = shiftedExp(std::exchange(running.tops[half], top));
    Value &total = running.totals[half];
    total = e.create<arith::MulFOp>(total, shrink);
    for (Value &score : getRow(scores, half)) {
      score = shiftedExp(score);
      total = e.create<arith::AddFOp>(total, score);
    }
    for (Value &out : getRow(running.outs, half))
      out = e.create<arith::MulFOp>(out, shrink);
  }

  /// A lane has the weights of the keys 2t and 2t + 1, where `mma` wants those
  /// of t and t + 4. Reading the values in that order too needs no shuffle.
  void addValues(ArrayRef<Value> weights, Values &outs) {
    for (int64_t key = 0; key < keys.height; key += kMmaColumns) {
      ArrayRef<Value> own = weights.drop_front(key / kMmaColumns * kMmaSums);
      Fragment a = cores.prepare({own[0], own[2], own[1], own[3]});
      MutableArrayRef<Value> rest = outs;
      for (int64_t column = 0; column < values.padded; column += kMmaColumns) {
        Fragment b = cores.prepare({values.get(t * 2 + key, g + column),
                                    values.get(t * 2 + key + 1, g + column)});
        llvm::copy(cores.multiplyAdd(a, b, rest.take_front(kMmaSums)),
                   rest.begin());
        rest = rest.drop_front(kMmaSums);
      }
    }
  }

  /// Where the transposes and reshapes after the last product put an element.
  Position locateResult(Ints at) {
    Value tensor = ops.valueProduct;
    Int offset = e.linearize(at, e.getShape(tensor));
    while (tensor != e.getKernel().getResults()[0]) {
      Operation *user = *llvm::find_if(tensor.getUsers(),
                                       llvm::IsaPred<core::TensorOpInterface>);
      tensor = user->getResult(0);
      if (auto transpose = dyn_cast<core::TransposeOp>(user)) {
        at = applyPermutation(at, transpose.getPermutation());
        offset = e.linearize(at, e.getShape(tensor));
      } else if (isa<core::ReshapeOp>(user)) {
        at = e.delinearize(offset, e.getShape(tensor));
      }
    }
    return {at, offset};
  }

  void finish(RunningSoftmax running) {
    // With no keys the result is an empty sum.
    Value hasKeys = e.isBelow(e.constant(0), keyCount);
    for (int half = 0; half < 2; ++half) {
      Value total = e.select(
          hasKeys, joinLanes<arith::AddFOp>(running.totals[half]), e.number(1));
      Value scale = e.create<arith::DivFOp>(e.number(1), total);
      Int query = firstQuery + ownRow + int64_t{8} * half;
      e.when(e.isBelow(query, queryCount), [&] {
        for (int64_t i = 0; Value out : getRow(running.outs, half)) {
          Int column = t * 2 + (i / 2 * kMmaColumns + i % 2);
          e.when(e.isBelow(column, e.constant(values.width)), [&] {
            e.emitResult(locateResult(inBatch(query, column)),
                         e.create<arith::MulFOp>(out, scale));
          });
          ++i;
        }
      });
    }
  }

  GpuEmitter &e;
  plan::Attention ops;
  TensorCores cores;
  Ints batchShape;
  Int keyCount, queryCount;
  SharedRows queries, keys, values;
  /// As in TensorCores.h, and the first of the lane's two rows in the block.
  Int g, t, ownRow;
  /// What the block works on.
  Ints batch;
  Int firstQuery;
};

} // namespace

void codegen::emitAttention(GpuEmitter &e) {
  FusedAttention(e, plan::matchAttention(e.getReduction())).emit();
}
