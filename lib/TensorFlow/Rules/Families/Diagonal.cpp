// Rules for the diagonals and bands of matrices.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

namespace {

/// The diagonals from `low` to `high`, packed as rows from the highest down.
struct Band {
  /// The first version of each op has only the main diagonal.
  Band(const Node &n, size_t position) : n(n) {
    if (position >= n.inputs.size())
      return;
    Axes bounds = n.b.getIntegers(n[position], "k");
    if (bounds.empty() || bounds.size() > 2 || bounds.front() > bounds.back())
      rt::fail("k must be one diagonal, or the lowest and the highest");
    low = bounds.front();
    high = bounds.back();
    align = n.kind.ends_with("V3") ? n.getString("align", "RIGHT_LEFT")
                                   : "LEFT_LEFT";
  }

  int64_t count() const { return high - low + 1; }

  void setSize(Dim rowCount, Dim columnCount) {
    rows = rowCount;
    columns = columnCount;
    for (Dim k : {low, high})
      n.b.require((0 - rows <= k) & (k <= columns),
                  "a matrix of {} by {} has no diagonal {}",
                  {rows, columns, k});
    longest = min(rows + std::min<int64_t>(high, 0),
                  columns - std::max<int64_t>(low, 0));
  }

  Dims getPackedShape() const {
    return count() == 1 ? Dims{longest} : Dims{count(), longest};
  }
  Expr getLength(Expr k) const {
    return min(min(k, 0) + rows, columns - max(k, 0));
  }

  /// The padding before a diagonal in its row.
  Expr getOffset(Expr k) const {
    Expr room = longest - getLength(k), none = k.like(0);
    return select(k > 0, align.starts_with("RIGHT") ? room : none,
                  select(k < 0, align.ends_with("RIGHT") ? room : none,
                         align == "RIGHT_RIGHT" ? room : none));
  }

  /// `packed` in its place, and `background` around it.
  Expr unpack(Expr packed, Expr background) const {
    int64_t batchRank = packed.rank() - std::ssize(getPackedShape());
    n.b.unify(dimsOf(packed, batchRank), getPackedShape(),
              "the diagonals and the band");
    Expr row = countAlong(n.b, rows, 0, 2), column = countAlong(n.b, columns),
         k = column - row;
    Expr isInside = (k >= Dim(low)) & (k <= Dim(high));
    Expr at = (Dim(high) - k) * longest + min(row, column) + getOffset(k);
    // The places outside the band read a first element, so there must be one.
    Expr flat = flatten(packed, batchRank, packed.rank());
    flat = resizeAxis(flat, -1, max(flat.dim(-1), 1));
    return select(isInside, n.b.gather(flat, keepIf(isInside, at), batchRank),
                  background);
  }

  const Node &n;
  int64_t low = 0, high = 0;
  StringRef align;
  Dim rows, columns, longest;
};

} // namespace

static Results makeMatrices(const Node &n) {
  Band band(n, 1);
  Dim length = n[0].dim(-1);
  Dim rows = length - std::min<int64_t>(band.high, 0),
      columns = length + std::max<int64_t>(band.low, 0);
  if (n.inputs.size() > 1) {
    Dim givenRows = toDim(n[2]), givenColumns = toDim(n[3]);
    Dim isSquare = (givenRows < 0) & (givenColumns < 0),
        side = max(rows, columns);
    rows = choose(isSquare, side, choose(givenRows < 0, rows, givenRows));
    columns =
        choose(isSquare, side, choose(givenColumns < 0, columns, givenColumns));
  }
  band.setSize(rows, columns);
  return band.unpack(n[0], n.inputs.size() > 1 ? n.getScalar(4) : n[0].like(0));
}

static Results setDiagonals(const Node &n) {
  Band band(n, 2);
  band.setSize(n[0].dim(-2), n[0].dim(-1));
  n.b.unify(n[1].dims(),
            chain({dimsOf(n[0], 0, n[0].rank() - 2), band.getPackedShape()}),
            "the diagonals and the input");
  return band.unpack(n[1], n[0]);
}

static Results takeDiagonals(const Node &n) {
  Band band(n, 1);
  band.setSize(n[0].dim(-2), n[0].dim(-1));
  Expr k = Dim(band.high) - countAlong(n.b, band.count(), 0, 2);
  Expr step = countAlong(n.b, band.longest) - band.getOffset(k);
  Expr isInside = (step >= 0) & (step < band.getLength(k));
  Expr at = (step - min(k, 0)) * band.columns + step + max(k, 0);
  int64_t batchRank = n[0].rank() - 2;
  Expr taken = n.b.gather(flatten(n[0], batchRank, batchRank + 2),
                          keepIf(isInside, at), batchRank);
  return reshape(select(isInside, taken,
                        n.inputs.size() > 1 ? n.getScalar(2) : n[0].like(0)),
                 chain({dimsOf(n[0], 0, batchRank), band.getPackedShape()}));
}

static Results keepBand(const Node &n) {
  Dim rows = n[0].dim(-2), columns = n[0].dim(-1), below = toDim(n[1]),
      above = toDim(n[2]);
  n.b.require((below <= rows) & (above <= columns),
              "a band of {} and {} does not fit {} by {}",
              {below, above, rows, columns});
  Expr k = countAlong(n.b, columns) - countAlong(n.b, rows, 0, 2);
  return keepIf((-k <= choose(below < 0, rows, below)) &
                    (k <= choose(above < 0, columns, above)),
                n[0]);
}

void dv::addDiagonalRules(RuleTable &rules) {
  rules["Diag"].emit = [](const Node &n) {
    Dim size = n[0].size();
    Expr square =
        keepIf(equal(countAlong(n.b, size, 0, 2), countAlong(n.b, size)),
               reshape(n[0], size));
    return reshape(square, chain({n[0].dims(), n[0].dims()}));
  };
  rules["DiagPart"].emit = [](const Node &n) {
    Dims shape = n.b.unify(dimsOf(n[0], 0, n[0].rank() / 2),
                           dimsOf(n[0], n[0].rank() / 2), "the two halves");
    Dim size = product(shape);
    return reshape(narrow(reshape(n[0], size * size), 0, 0, size, size + 1),
                   shape);
  };
  rules["MatrixBandPart"].emit = keepBand;
  for (std::string version : {"", "V2", "V3"}) {
    rules["MatrixDiag" + version].emit = makeMatrices;
    rules["MatrixDiagPart" + version].emit = takeDiagonals;
    rules["MatrixSetDiag" + version].emit = setDiagonals;
  }
}
