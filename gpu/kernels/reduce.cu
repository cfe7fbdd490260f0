// Reduce folds the middle axis of [outer, length, inner]. A block takes a tile of neighbouring items, and a
// chunk of that axis. The last of a tile's blocks to finish folds their totals, in the order of the chunks.
// With an inner axis, an item is a pack of N columns. With none, packs lie along the middle one.
template <class How, int N, class In, class Out> struct Reduce {
  typedef Lane<In> T;
  typedef Pack<T, N> Totals;
  enum { chooses = IS(How, Maximizing) || IS(How, Minimizing) }; // and so starts from any one of the values
  Array<Out> out;
  Array<In> in;
  Array<Totals> byChunk; // [chunks, items]
  Array<u32> arrivals;   // for each tile
  i64 items, tiles, length, inner, chunks, chunkLength, members, aligned;
  f64 divisor;

  Totals ofChunk(Totals total, i64 item, i64 chunk, const Team& team) const {
    const i64 outer = item * N / inner, origin = item * N + outer * (length - 1) * inner;
    const i64 from = chunk * chunkLength, to = Minimum(length, from + chunkLength);
    if (chooses) total = in.load(Width<N>(), origin + from * inner);
    if (N > 1 || inner > 1) {
      for (i64 i = from + team.rank; i < to; i += team.size) total = Lanewise<How>::merge(total, in.load(Width<N>(), origin + i * inner));
      return total;
    }
    team.sweep<In>(origin + from, origin + to, aligned != 0, [&](auto n, i64 i) {
      auto x = in.load(n, i);
      EACH_LANE(k, n) if (k > 0) x.of[0] = How::merge(x.of[0], x.of[k]);
      total.of[0] = How::merge(total.of[0], x.of[0]);
    });
    return total;
  }

  Totals ofAllChunks(Totals total, i64 item, const Team& team) const {
    if (chooses) total = byChunk[item];
#pragma unroll 1
    for (i64 chunk = team.rank; chunk < chunks; chunk += team.size) total = Lanewise<How>::merge(total, byChunk[chunk * items + item]);
    return total;
  }

  void run() const {
    const Team team(members, inner == 1);
    Totals none;
    EACH_LANE(k, Width<N>()) none.of[k] = cast<T>(IS(How, Multiplying) ? 1 : 0);
    EACH_BLOCK(work, tiles * chunks) {
      const i64 chunk = work / tiles, tile = work - chunk * tiles, item = tile * (blockThreads / team.size) + team.index;
      const bool stores = item < items && team.rank == 0;
      Totals total = team.fold<Lanewise<How>>(item < items ? ofChunk(none, item, chunk, team) : none);
      if (chunks > 1) {
        if (stores) byChunk[chunk * items + item] = total;
        if (!arrivesLast(arrivals[tile], chunks)) continue;
        total = team.fold<Lanewise<How>>(item < items ? ofAllChunks(none, item, team) : none);
      }
      if (!stores) continue;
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
  typedef Candidate<Lane<In>> C;
  typedef Choosing<greatest> How;
  Array<i64> out;
  Array<In> in;
  Array<C> byChunk;
  Array<u32> arrivals; // for each row
  Rows rows;

  void run() const {
    const Team team(rows.members);
    EACH_CHUNK(item, rows, team) {
      const Chunk chunk = rows.chunk(item);
      C best = {0, -1};
      valuesOf<false>(in, rows, chunk, team).each([&](auto n, i64 column, auto& x) { EACH_LANE(k, n) best = How::merge(best, C{x.of[k], column + k}); });
      best = team.fold<How>(best);
      if (rows.chunks > 1) {
        if (team.rank == 0) byChunk[item] = best;
        if (!arrivesLast(arrivals[chunk.row], rows.chunks)) continue;
#pragma unroll 1
        for (i64 i = team.rank; i < rows.chunks; i += team.size) best = How::merge(best, byChunk[chunk.row * rows.chunks + i]);
        best = team.fold<How>(best);
      }
      if (chunk.row < rows.count && team.rank == 0) out[chunk.row] = best.position;
    }
  }
};

// SumChunks comes before CumSum if rows have several chunks.
template <class In> struct SumChunks {
  typedef Wide<In> T;
  Array<T> byChunk;
  Array<In> in;
  Rows rows;

  void run() const {
    const Team team(rows.members);
    EACH_CHUNK(item, rows, team) {
      const Chunk chunk = rows.chunk(item);
      T total = cast<T>(0);
      for (i64 i = chunk.from + team.rank; i < chunk.to; i += team.size) total = Add(total, cast<T>(in[i]));
      total = team.fold<Adding>(total);
      if (team.rank == 0) byChunk[item] = total;
    }
  }
};

// In CumSum each member sums a stretch of the chunk, and then goes over it again
// from the total of the chunks and the stretches before.
template <class In, class Out> struct CumSum {
  typedef Wide<In> T;
  Array<Out> out;
  Array<In> in;
  Array<T> byChunk;
  Rows rows;

  void run() const {
    SHARED(totals, Team::Slots<T>);
    const Team team(rows.members);
    const i64 stretch = (rows.chunkLength + team.size - 1) / team.size;
    EACH_CHUNK(item, rows, team) {
      const Chunk chunk = rows.chunk(item);
      const i64 from = chunk.from + team.rank * stretch, to = Minimum(from + stretch, chunk.to);
      T total = cast<T>(0);
      for (i64 i = from; i < to; i++) total = Add(total, cast<T>(in[i]));
      totals.of[threadIdx.x] = total;
      __syncthreads();
      total = cast<T>(0);
#pragma unroll 1
      for (i64 earlier = item - chunk.number; earlier < item; earlier++) total = Add(total, byChunk[earlier]);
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
