// Reduce folds the middle axis of [outer, length, inner], a chunk of it for each
// team, into [outer, chunks, inner]. The host repeats it until one chunk is left,
// so the merges form a tree and rounding does not grow with the length.
// With an inner axis, an item is a pack of N columns. With none, packs lie along the middle one.
template <class How, int N, class In, class Out> struct Reduce {
  typedef Lane<In> T;
  typedef Pack<T, N> Totals;
  Array<Out> out;
  Array<In> in;
  i64 items, length, inner, chunks, chunkLength, members, aligned;
  f64 divisor;

  static Totals merge(Totals x, Totals y) {
    EACH_LANE(k, Width<N>()) x.of[k] = How::merge(x.of[k], y.of[k]);
    return x;
  }

  Totals share(i64 item, const Team& team) const {
    Totals total;
    EACH_LANE(k, Width<N>()) total.of[k] = cast<T>(IS(How, Multiplying) ? 1 : 0);
    if (item >= items) return total;
    const i64 line = item * N / inner, from = line % chunks * chunkLength, to = Minimum(length, from + chunkLength);
    const i64 origin = line / chunks * length * inner + item * N % inner;
    if (IS(How, Maximizing) || IS(How, Minimizing)) total = in.load(Width<N>(), origin + from * inner);
    if (N > 1 || inner > 1) {
      for (i64 i = from + team.rank; i < to; i += team.size) total = merge(total, in.load(Width<N>(), origin + i * inner));
      return total;
    }
    team.sweep<In>(origin + from, origin + to, aligned != 0, [&](auto n, i64 i) {
      auto x = in.load(n, i);
      EACH_LANE(k, n) if (k > 0) x.of[0] = How::merge(x.of[0], x.of[k]);
      total.of[0] = How::merge(total.of[0], x.of[0]);
    });
    return total;
  }

  void run() const {
    const Team team(members, inner == 1);
    EACH_ITEM(item, items, team) {
      Totals total = team.fold<Reduce>(share(item, team));
      if (item >= items || team.rank != 0) continue;
      EACH_LANE(k, Width<N>()) {
        T& x = total.of[k];
        if constexpr (IS(T, c128)) x = {x.re / divisor, x.im / divisor};
        else if constexpr (IS_FLOAT(T)) x /= T(divisor);
      }
      out.store(item * N, total);
    }
  }
};

template <class T> struct Candidate { T value; i64 position; };

// Choosing prefers NaN, then the better value, then the earlier position. Position -1 is no candidate.
template <bool greatest> struct Choosing {
  template <class T> static Candidate<T> merge(Candidate<T> x, Candidate<T> y) {
    if (x.position < 0 || y.position < 0) return x.position < 0 ? y : x;
    const bool xNaN = x.value != x.value, yNaN = y.value != y.value;
    if (xNaN != yNaN) return xNaN ? x : y;
    if (xNaN || x.value == y.value) return x.position < y.position ? x : y;
    return (x.value > y.value) == greatest ? x : y;
  }
};

template <bool greatest, class In> struct ArgBest {
  Array<i64> out;
  Array<In> in;
  Rows rows;

  void run() const {
    typedef Candidate<Lane<In>> C;
    const Team team(rows.members);
    EACH_ITEM(row, rows.count, team) {
      C best = {0, -1};
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        const auto x = in.load(n, i);
        EACH_LANE(k, n) best = Choosing<greatest>::merge(best, C{x.of[k], i + k - rows.from(row)});
      });
      best = team.fold<Choosing<greatest>>(best);
      if (row < rows.count && team.rank == 0) out[row] = best.position;
    }
  }
};

// In CumSum each member sums a stretch of the row, and then goes over it again
// from the total of the stretches before.
template <class In, class Out> struct CumSum {
  Array<Out> out;
  Array<In> in;
  Rows rows;

  void run() const {
    typedef Wide<In> T;
    SHARED(totals, Team::Slots<T>);
    const Team team(rows.members);
    const i64 stretch = (rows.length + team.size - 1) / team.size;
    EACH_ITEM(row, rows.count, team) {
      const i64 from = row * rows.length + team.rank * stretch;
      const i64 to = row < rows.count ? Minimum(from + stretch, (row + 1) * rows.length) : from;
      T total = cast<T>(0);
      for (i64 i = from; i < to; i++) total = Add(total, cast<T>(in[i]));
      totals.of[threadIdx.x] = total;
      __syncthreads();
      total = cast<T>(0);
      for (int member = 0; member < team.rank; member++) total = Add(total, totals.of[threadIdx.x - team.rank + member]);
      for (i64 i = from; i < to; i++) out.set(i, total = Add(total, cast<T>(in[i])));
      __syncthreads();
    }
  }
};

// Products are taken in order, by one thread a row: a stretch by itself could
// overflow where the running product does not.
template <class In, class Out> struct CumProd {
  Array<Out> out;
  Array<In> in;
  i64 rows, length;

  void run() const {
    typedef Wide<In> T;
    EACH(row, rows) {
      T total = cast<T>(in[row * length]);
      out.set(row * length, total);
      for (i64 i = row * length + 1; i < (row + 1) * length; i++) out.set(i, total = Mul(total, cast<T>(in[i])));
    }
  }
};

template <class In> struct Recurrence {
  Array<In> out, a, b;
  i64 rows, length;

  void run() const {
    typedef Wide<In> T;
    EACH(row, rows) {
      T y = cast<T>(b[row * length]);
      out.set(row * length, y);
      for (i64 i = row * length + 1; i < (row + 1) * length; i++) out.set(i, y = Add(Mul(cast<T>(a[i]), y), cast<T>(b[i])));
    }
  }
};
