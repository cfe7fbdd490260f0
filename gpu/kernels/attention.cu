// The parts of attention that are not matrix products. They work on one block of
// scores, for some queries of some heads, whose rows are padded to whole packs.

// A Mask is a view of shape [batch, heads, queries, keys].
struct Mask {
  Array<bool> data; // may be absent
  i64 heads, strides[4];
};

struct ScoreBlock {
  Rows rows; // the length is with the padding
  i64 keys;  // and this without
  i64 firstHead, firstQuery, queries, allQueries;
  i64 lead; // query i sees the keys before i + lead
  Mask mask;
  f64 scale;
};

// A Query is one row of a block.
struct Query {
  const Mask& mask;
  i64 from, to; // in the block
  i64 number;   // among the queries of all heads
  i64 reach, maskOrigin;

  Query(const ScoreBlock& b, i64 row) : mask(b.mask), from(b.rows.from(row)), to(b.rows.to(row)), maskOrigin(0) {
    const i64 head = b.firstHead + row / b.queries, query = b.firstQuery + row % b.queries;
    number = head * b.allQueries + query;
    reach = Minimum(b.keys, query + b.lead);
    if (mask.data.address) maskOrigin = head / mask.heads * mask.strides[0] + head % mask.heads * mask.strides[1] + query * mask.strides[2];
  }

  // sees takes a place in the block.
  bool sees(i64 i) const { return i - from < reach && (!mask.data.address || mask.data[maskOrigin + (i - from) * mask.strides[3]]); }
};

// AttentionWeights takes the softmax of the scores. The weights may be in the same memory.
template <class In> struct AttentionWeights {
  typedef Lane<In> T;
  ScoreBlock b;
  Array<In> weights;
  Array<T> scores;
  Array<f64> logSums;

  void run() const {
    const Team team(b.rows.members);
    const T none = -infinity();
    EACH_ITEM(row, b.rows.count, team) {
      const Query q(b, row);
      const auto each = [&](auto visit) {
        team.sweepPacks<In>(q.from, q.to, [&](auto n, i64 i) {
          auto x = scores.load(n, i);
          EACH_LANE(k, n) x.of[k] = q.sees(i + k) ? x.of[k] * T(b.scale) : none;
          visit(n, i, x);
        });
      };
      T shift = none, total = 0;
      each([&](auto n, i64, auto x) { EACH_LANE(k, n) shift = Maximum(shift, x.of[k]); });
      shift = team.fold<Maximizing>(shift);
      if (shift == none) shift = 0;
      each([&](auto n, i64, auto x) { EACH_LANE(k, n) total += exp(x.of[k] - shift); });
      total = team.fold<Adding>(total);
      if (total == 0) total = 1;
      const T factor = 1 / total;
      each([&](auto n, i64 i, auto x) {
        EACH_LANE(k, n) x.of[k] = exp(x.of[k] - shift) * factor;
        weights.store(i, x);
      });
      if (row < b.rows.count && team.rank == 0) logSums[q.number] = f64(shift) + log(f64(total));
    }
  }
};

// AttentionScoreGrads recovers the weights from the scores, and turns the gradient of the weights
// into that of the unscaled scores. Each result may be in the memory of what it comes from.
template <class In> struct AttentionScoreGrads {
  typedef Lane<In> T;
  ScoreBlock b;
  Array<In> weights, slopes;
  Array<T> scores, byWeights;
  Array<f64> logSums, deltas;

  void run() const {
    const Team team(b.rows.members);
    EACH_ITEM(row, b.rows.count, team) {
      if (row >= b.rows.count) continue;
      const Query q(b, row);
      // The log-sum-exp is taken off in two parts, which keeps its precision without double arithmetic.
      const f64 logSum = logSums[q.number];
      const T shift = T(logSum), rest = T(logSum - shift), delta = T(deltas[q.number]);
      team.sweepPacks<In>(q.from, q.to, [&](auto n, i64 i) {
        auto x = scores.load(n, i), y = byWeights.load(n, i);
        EACH_LANE(k, n) {
          const bool seen = q.sees(i + k);
          x.of[k] = seen ? exp(x.of[k] * T(b.scale) - shift - rest) : T(0);
          y.of[k] = seen ? x.of[k] * (y.of[k] - delta) * T(b.scale) : T(0);
        }
        weights.store(i, x);
        slopes.store(i, y);
      });
    }
  }
};
