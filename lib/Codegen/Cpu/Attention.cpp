// CPU kernels for softmax(scores(Q K')) V, with no scores stored but a block on
// the stack.
//
// A tile of queries meets the keys a block at a time. Each row keeps a running
// maximum, by which all that it has summed so far is scaled:
//
//   for each block of keys:  s = scores(micro-kernel(Q, K))
//                            top' = max(top, s);  shrink = exp(top - top')
//                            p = exp(s - top');  total = total * shrink +
//                            sum(p) out = out * shrink + micro-kernel(p, V)
//   out / total

#include "dv/Dialect/Attention.h"
#include "Cpu/Loops.h"
#include "Cpu/MicroKernel.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

/// One of the two products, with its panels and a tile of its sums.
struct PanelProduct {
  PanelProduct(KernelEmitter &e, core::DotOp op, size_t number,
               int64_t mostColumns)
      : e(e), op(op),
        micro(op, e.getSchedule(), e.getSchedule().getTile()[1 + number], ""),
        width(core::getPanels(op).getWidth()),
        stride(llvm::divideCeilSigned(mostColumns, width) * width),
        sources(e.allocate(e.builder.getI64Type(), micro.getHeight())),
        sums(e.allocate(micro.sumType, micro.getHeight() * stride)) {}

  /// Fills the sums from `count` panels, over `depth` of their rows.
  void multiply(Int rows, ArrayRef<Int> batch, Int firstPanel, Int count,
                Int firstStep, Int depth) const {
    Value panels = core::getPanels(op).getInput();
    Int zero = e.constant(0);
    e.loop(zero, count, [&](Int i) {
      Ints at(batch);
      at.append({firstPanel + i, firstStep, zero});
      Value panel = e.advance(e.getBuffer(panels), micro.weightType,
                              e.linearize(at, e.getShape(panels)));
      micro.call(e, {rows, sources, e.constant(1), depth, panel,
                     e.advance(sums, micro.sumType, i * width),
                     e.constant(stride), panel, zero});
    });
  }

  Value getRow(Int row) const {
    return e.advance(sums, micro.sumType, row * stride);
  }

  KernelEmitter &e;
  core::DotOp op;
  MicroKernel micro;
  int64_t width, stride;
  Value sources, sums;
};

class CpuAttention {
public:
  explicit CpuAttention(KernelEmitter &e)
      : e(e), ops(plan::matchAttention(e.getRoot())),
        f32(e.builder.getF32Type()), zero(e.constant(0)),
        valueWidth(e.constant(ops.getValueWidth())),
        scores(e, ops.scoreProduct, 0, kKeysPerBlock),
        values(e, ops.valueProduct, 1, ops.getValueWidth()),
        height(scores.micro.getHeight()),
        batchShape(e.getShape(ops.valueProduct.getLhs())),
        keyCount(batchShape.pop_back_val()),
        queryCount(batchShape.pop_back_val()), tops(e.allocate(f32, height)),
        totals(e.allocate(f32, height)), shrinks(e.allocate(f32, height)) {}

  void emit(Task task) {
    Ints counts = batchShape;
    counts.push_back(ceilDiv(queryCount, height));
    Int items = e.product(counts);
    e.loop(task.begin(items), task.end(items), [&](Int item) {
      batch = e.delinearize(item, counts);
      firstQuery = batch.pop_back_val() * height;
      rows = min(queryCount - firstQuery, height);
      e.loop(zero, rows, [&](Int row) { startRow(row); });
      e.loop(
          zero, keyCount, [&](Int firstKey) { addBlock(firstKey); },
          e.constant(scores.stride));
      e.loop(zero, rows, [&](Int row) { finishRow(row); });
    });
  }

private:
  static constexpr int64_t kKeysPerBlock = 256;

  Ints inBatch(Int row, Int column) const {
    Ints at = batch;
    at.append({firstQuery + row, column});
    return at;
  }
  Position locateScore(Int row, Int key) {
    return e.followViews(ops.afterSoftmax, {inBatch(row, key)});
  }
  /// Where the row starts in the first product, and so among the queries.
  Ints locateQuery(Int row) {
    return e.followViews(ops.beforeSoftmax, locateScore(row, zero)).coordinates;
  }
  /// The result holds the weighted sums until their row is finished.
  Value getOutputRow(Int row) {
    return e.advance(e.getResultBuffer(), f32,
                     e.linearize(inBatch(row, zero), e.getResultShape()));
  }

  void startRow(Int row) {
    Value queries = ops.scoreProduct.getLhs(), output = getOutputRow(row);
    e.storePointer(
        e.advance(e.getBuffer(queries), f32,
                  e.linearize(locateQuery(row), e.getShape(queries))),
        scores.sources, row);
    e.storePointer(scores.getRow(row), values.sources, row);
    e.store(e.number(-INFINITY), tops, row);
    e.store(e.number(0), totals, row);
    e.loop(zero, valueWidth, [&](Int i) { e.store(e.number(0), output, i); });
  }

  void addBlock(Int firstKey) {
    Int count = min(keyCount - firstKey, scores.stride);
    // The product may have a single key, which a broadcast repeats.
    Int ownKeys = e.getShape(ops.scoreProduct).back(),
        varies = min(ownKeys - 1, 1);
    Ints query = locateQuery(zero);
    scores.multiply(rows, ArrayRef(query).drop_back(2),
                    firstKey * varies / scores.width,
                    ceilDiv(min(count, ownKeys), scores.width), zero,
                    e.constant(ops.getKeyWidth()));
    e.loop(zero, rows, [&](Int row) {
      Value own = scores.getRow(row), first = e.load(f32, own, zero);
      e.loop(ownKeys, count, [&](Int i) { e.store(first, own, i); });
      exponentiate(row, firstKey, count);
    });
    values.multiply(rows, batch, zero, ceilDiv(valueWidth, values.width),
                    firstKey, count);
    e.loop(zero, rows, [&](Int row) {
      Value output = getOutputRow(row), added = values.getRow(row),
            shrink = e.load(f32, shrinks, row);
      e.loop(zero, valueWidth, [&](Int i) {
        e.store(e.create<LLVM::FMulAddOp>(e.load(f32, output, i), shrink,
                                          e.load(f32, added, i)),
                output, i);
      });
    });
  }

  /// Turns a row of the first product's sums into weights.
  void exponentiate(Int row, Int firstKey, Int count) {
    Value own = scores.getRow(row), oldTop = e.load(f32, tops, row);
    auto scoreKey = [&](Int i, ValueRange top) {
      e.give(ops.scoreProduct, e.load(f32, own, i));
      Value score = e.emitElement(ops.scores, locateScore(row, firstKey + i));
      e.store(score, own, i);
      return Values{e.create<arith::MaximumFOp>(top[0], score)};
    };
    Value top = e.loop(zero, count, oldTop, scoreKey)[0];
    e.store(top, tops, row);
    // A row may have met only masked keys so far.
    Value isMasked = e.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, top,
                                             e.number(-INFINITY));
    Value base = e.select(isMasked, e.number(0), top);
    auto weigh = [&](Value score) {
      return e.create<math::ExpOp>(e.create<arith::SubFOp>(score, base));
    };
    Value shrink = weigh(oldTop);
    e.store(shrink, shrinks, row);
    auto weighKey = [&](Int i, ValueRange total) {
      Value weight = weigh(e.load(f32, own, i));
      e.store(weight, own, i);
      return Values{e.create<arith::AddFOp>(total[0], weight,
                                            arith::FastMathFlags::reassoc)};
    };
    Value kept = e.create<arith::MulFOp>(e.load(f32, totals, row), shrink);
    e.store(e.loop(zero, count, kept, weighKey)[0], totals, row);
  }

  void finishRow(Int row) {
    // With no keys the result is an empty sum.
    Value output = getOutputRow(row),
          total = e.select(e.isEqual(keyCount, zero), e.number(1),
                           e.load(f32, totals, row));
    e.loop(zero, valueWidth, [&](Int i) {
      e.store(e.create<arith::DivFOp>(e.load(f32, output, i), total), output,
              i);
    });
  }

  KernelEmitter &e;
  plan::Attention ops;
  Type f32;
  Int zero, valueWidth;
  PanelProduct scores, values;
  int64_t height;
  Ints batchShape;
  Int keyCount, queryCount;
  /// For each row of the tile.
  Value tops, totals, shrinks;
  /// Where the tile is, and how many rows it has.
  Ints batch;
  Int firstQuery, rows;
};

} // namespace

void codegen::emitCpuAttention(KernelEmitter &e, Task task) {
  CpuAttention(e).emit(task);
}
