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

// A Query is one row of a block. There are fewer than 2^31 of those, and of keys.
struct Query {
  Array<bool> mask; // its row
  i64 maskStride;
  i64 number; // among the queries of all heads
  int reach;

  Query(const ScoreBlock& b, u32 row) : mask(b.mask.data), maskStride(b.mask.strides[3]) {
    const i64 head = b.firstHead + row / u32(b.queries), query = b.firstQuery + row % u32(b.queries);
    number = head * b.allQueries + query;
    reach = int(Maximum(i64(0), Minimum(b.keys, query + b.lead)));
    if (mask.address) mask = mask.from(head / b.mask.heads * b.mask.strides[0] + head % b.mask.heads * b.mask.strides[1] + query * b.mask.strides[2]);
  }

  // seen has a bit for each key of a pack that the query sees.
  template <int N> u32 seen(Width<N> n, i64 first) const {
    u32 bits = (1u << Maximum(0, Minimum(N, reach - int(first)))) - 1;
    if (mask.address) EACH_LANE(k, n) if (bits >> k & 1 && !mask[(first + k) * maskStride]) bits ^= 1u << k;
    return bits;
  }
};

// AttentionWeights takes the softmax of the scores. The weights may be in the same memory.
template <bool held, class In> struct AttentionWeights {
  typedef Lane<In> T;
  ScoreBlock b;
  Array<In> weights;
  Array<T> scores;
  Array<f64> logSums;

  void run() const {
    const Team team(b.rows.members);
    const T none = -infinity(), scale = T(b.scale);
    EACH_CHUNK(item, b.rows, team) {
      const Chunk row = b.rows.chunk(item);
      const Query q(b, u32(item));
      auto values = shareOf<held, In>(b.rows, row, team, [&](auto n, i64 key) {
        const u32 seen = q.seen(n, key);
        decltype(scores.load(n, 0)) x = {};
        if (seen) x = scores.load(n, row.start + key);
        EACH_LANE(k, n) x.of[k] = seen >> k & 1 ? x.of[k] * scale : none;
        return x;
      });
      T shift = none, total = 0;
      values.each([&](auto n, i64, auto& x) { EACH_LANE(k, n) shift = fmax(shift, x.of[k]); });
      shift = team.fold<Bounding>(shift);
      if (shift == none) shift = 0;
      values.each([&](auto n, i64, auto& x) { EACH_LANE(k, n) total += x.of[k] = exp(x.of[k] - shift); });
      total = team.fold<Adding>(total);
      if (total == 0) total = 1;
      const T factor = 1 / total;
      values.each([&](auto n, i64 key, auto& x) {
        EACH_LANE(k, n) x.of[k] = (held ? x.of[k] : exp(x.of[k] - shift)) * factor;
        weights.store(row.start + key, x);
      });
      if (item < b.rows.count && team.rank == 0) logSums[q.number] = f64(shift) + f64(log(total));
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
    const T scale = T(b.scale);
    EACH_CHUNK(item, b.rows, team) {
      if (item >= b.rows.count) continue;
      const Chunk row = b.rows.chunk(item);
      const Query q(b, u32(item));
      // The log-sum-exp is taken off in two parts, which keeps its precision without double arithmetic.
      const f64 logSum = logSums[q.number];
      const T shift = T(logSum), rest = T(logSum - shift), delta = T(deltas[q.number]);
      team.sweepPacks<In>(row.from, row.to, [&](auto n, i64 i) {
        decltype(scores.load(n, 0)) x = {}, y = {};
        if (const u32 seen = q.seen(n, i - row.start)) {
          x = scores.load(n, i), y = byWeights.load(n, i);
          EACH_LANE(k, n) {
            x.of[k] = seen >> k & 1 ? exp(x.of[k] * scale - shift - rest) : T(0);
            y.of[k] = seen >> k & 1 ? x.of[k] * (y.of[k] - delta) * scale : T(0);
          }
        }
        weights.store(i, x);
        slopes.store(i, y);
      });
    }
  }
};
