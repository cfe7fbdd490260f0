// Exponentials is the maximum of some values, and the sum of exp(x - shift) over them. The terms that are 1
// are counted apart, so that single precision keeps the small ones, which are all of a confident model's loss.
template <class T> struct Exponentials {
  T shift, ones, rest;

  T total() const { return ones + rest; }
  T logTotal() const { return log1p(ones - 1 + rest); }

  static Exponentials merge(Exponentials x, Exponentials y) {
    if (x.shift == y.shift) return {x.shift, x.ones + y.ones, x.rest + y.rest};
    const Exponentials high = x.shift > y.shift ? x : y, low = x.shift > y.shift ? y : x;
    return {high.shift, high.ones, high.rest + low.total() * exp(low.shift - high.shift)};
  }

  // With replace set, the values that the share holds become their terms.
  template <bool replace, class Values> static Exponentials ofChunk(Values& values, const Team& team) {
    T shift = -infinity();
    values.each([&](auto n, i64, auto& x) { EACH_LANE(k, n) shift = fmax(shift, x.of[k]); });
    shift = team.fold<Bounding>(shift);
    const T finiteShift = shift == -infinity() ? 0 : shift; // a chunk may be all masked, in a row that is not
    Pack<T, 2> sums = {};
    values.each([&](auto n, i64, auto& x) {
      EACH_LANE(k, n) {
        const T term = exp(x.of[k] - finiteShift);
        if (term == 1) sums.of[0] += 1;
        else sums.of[1] += term;
        if (replace) x.of[k] = term;
      }
    });
    sums = team.fold<Lanewise<Adding>>(sums);
    return {shift, sums.of[0], sums.of[1]};
  }

  // A row of several chunks has been through SumExponentials.
  template <bool held, bool replace, class Values>
  static Exponentials ofRow(Values& values, const Team& team, const Rows& rows, Array<Exponentials> byChunk) {
    if (held || rows.chunks == 1) return ofChunk<replace>(values, team);
    Exponentials e = {-infinity(), 0, 0};
#pragma unroll 1
    for (i64 i = team.rank; i < rows.chunks; i += team.size) e = merge(e, byChunk[values.chunk.row * rows.chunks + i]);
    return team.fold<Exponentials>(e);
  }
};

template <class In> struct SumExponentials {
  typedef Exponentials<Lane<In>> E;
  Array<E> byChunk;
  Array<In> in;
  Rows rows;

  void run() const {
    const Team team(rows.members);
    EACH_CHUNK(item, rows, team) {
      auto values = valuesOf<false>(in, rows, rows.chunk(item), team);
      const E e = E::template ofChunk<false>(values, team);
      if (team.rank == 0) byChunk[item] = e;
    }
  }
};

template <bool logarithm, bool held, class In> struct Softmax {
  typedef Lane<In> T;
  Array<In> out, in;
  Array<Exponentials<T>> byChunk;
  Rows rows;

  void run() const {
    const Team team(rows.members);
    EACH_CHUNK(item, rows, team) {
      const Chunk chunk = rows.chunk(item);
      auto values = valuesOf<held>(in, rows, chunk, team);
      const auto e = Exponentials<T>::template ofRow<held, !logarithm>(values, team, rows, byChunk);
      const T term = logarithm ? e.logTotal() : 1 / e.total();
      values.each([&](auto n, i64 column, auto& x) {
        EACH_LANE(k, n) x.of[k] = logarithm ? x.of[k] - e.shift - term : (held ? x.of[k] : exp(x.of[k] - e.shift)) * term;
        out.store(chunk.start + column, x);
      });
    }
  }
};

template <bool held, class In> struct CrossEntropy {
  typedef Lane<In> T;
  Guard guard;
  Array<In> losses, slopes, logits;
  Array<i64> labels;
  Array<Exponentials<T>> byChunk;
  Rows rows;

  void run() const {
    const Team team(rows.members);
    EACH_CHUNK(item, rows, team) {
      const Chunk chunk = rows.chunk(item);
      auto values = valuesOf<held>(logits, rows, chunk, team);
      const auto e = Exponentials<T>::template ofRow<held, true>(values, team, rows, byChunk);
      if (chunk.row >= rows.count) continue;
      const i64 label = labels[chunk.row];
      if (team.rank == 0 && chunk.number == 0) {
        if (label < 0 || label >= rows.length) guard.report(badLabel, label, rows.length);
        else losses.set(chunk.row, e.shift - logits.get(chunk.start + label) + e.logTotal());
      }
      const T factor = 1 / e.total();
      values.each([&](auto n, i64 column, auto& x) {
        EACH_LANE(k, n) {
          const T term = held ? x.of[k] : exp(x.of[k] - e.shift);
          x.of[k] = (column + k == label ? term - e.ones - e.rest : term) * factor;
        }
        slopes.store(chunk.start + column, x);
      });
    }
  }
};
