// Attention works on square tiles of scores, one thread for each, which exist
// only in shared memory. A block makes one tile's rows of a result, or a slab of
// their columns if they are wide, and keeps those in registers.

enum { side = 16, slabParts = 8, slab = side * slabParts };

// Heads is a view of shape [batch, heads, rows, columns].
template <class In> struct Heads {
  Array<In> data;
  i64 heads, rows, columns, strides[4];

  // at is 0 past the edges. Heads are counted through the batch.
  Lane<In> at(i64 origin, i64 row, i64 column) const {
    return row < rows && column < columns ? data.get(origin + row * strides[2] + column * strides[3]) : 0;
  }
  i64 originOf(i64 head) const { return head / heads * strides[0] + head % heads * strides[1]; }
};

// The extra column keeps a column's elements in different banks.
template <class T> struct Square { T of[side][side + 1]; };

// A Tile is a block's task. The whole block must call its methods together.
template <class In> struct Tile {
  typedef Lane<In> T;
  int y, x; // the thread's place in the square
  i64 head, top, left;
  T sums[slabParts];

  static i64 slabs(i64 columns) { return Maximum(i64(1), (columns + slab - 1) / slab); }
  static i64 perHead(i64 rows, i64 columns) { return (rows + side - 1) / side * slabs(columns); }

  Tile(i64 task, i64 rows, i64 columns) : y(threadIdx.x / side), x(threadIdx.x % side), sums() {
    head = task / perHead(rows, columns);
    top = task % perHead(rows, columns) / slabs(columns) * side;
    left = task % slabs(columns) * slab;
  }

  // dot returns the product of row top+y of a and row other+x of b.
  T dot(const Heads<In>& a, const Heads<In>& b, i64 other) const {
    SHARED(ours, Square<T>);
    SHARED(theirs, Square<T>);
    const i64 aOrigin = a.originOf(head), bOrigin = b.originOf(head);
    T total = 0;
    for (i64 column = 0; column < a.columns; column += side) {
      ours.of[y][x] = a.at(aOrigin, top + y, column + x);
      theirs.of[y][x] = b.at(bOrigin, other + y, column + x);
      __syncthreads();
      for (int k = 0; k < side; k++) total = fma(ours.of[y][k], theirs.of[x][k], total);
      __syncthreads();
    }
    return total;
  }

  // add scales the sums, and adds the square of weights times the rows of b from other on.
  void add(T scale, T weight, const Heads<In>& b, i64 other) {
    SHARED(weights, Square<T>);
    SHARED(values, Square<T>);
    const i64 origin = b.originOf(head);
    weights.of[y][x] = weight;
#pragma unroll
    for (int part = 0; part < slabParts; part++) {
      if (left + part * side >= b.columns) break;
      values.of[y][x] = b.at(origin, other + y, left + part * side + x);
      __syncthreads();
      T total = 0;
      for (int k = 0; k < side; k++) total = fma(weights.of[y][k], values.of[k][x], total);
      sums[part] = sums[part] * scale + total;
      __syncthreads();
    }
  }

  void store(Array<In> out, i64 rows, i64 columns, T scale) const {
#pragma unroll
    for (int part = 0; part < slabParts; part++) {
      const i64 column = left + part * side + x;
      if (top + y < rows && column < columns) out.set((head * rows + top + y) * columns + column, sums[part] * scale);
    }
  }
};

// Scoring is what the forward and the backward kernels share.
template <class In> struct Scoring {
  Heads<In> q, k, v;
  Heads<bool> mask; // may be absent
  i64 heads, causal;
  f64 scale;

  // reach returns the number of keys up to the last that a query may see.
  i64 reach(i64 query) const { return causal ? Minimum(k.rows, query + 1 + k.rows - q.rows) : k.rows; }

  bool sees(i64 head, i64 query, i64 key) const {
    return query < q.rows && key < reach(query) && (!mask.data.address || mask.at(mask.originOf(head), query, key));
  }
};

// The softmax is taken as the keys go by: when a greater score turns up, the sums so far shrink.
template <class In> struct Attention {
  Scoring<In> s;
  Array<In> out;
  Array<f64> logSums;

  void run() const {
    typedef Lane<In> T;
    const Team team(side);
    const T none = -infinity();
    EACH_BLOCK(task, s.heads * Tile<In>::perHead(s.q.rows, s.v.columns)) {
      Tile<In> t(task, s.q.rows, s.v.columns);
      T shift = none, total = 0;
      for (i64 key = 0; key < s.reach(t.top + side - 1); key += side) {
        const T product = t.dot(s.q, s.k, key);
        const T score = s.sees(t.head, t.top + t.y, key + t.x) ? product * T(s.scale) : none;
        const T greatest = Maximum(shift, team.fold<Maximizing>(score));
        const T kept = greatest == none ? T(1) : exp(shift - greatest), weight = greatest == none ? T(0) : exp(score - greatest);
        shift = greatest, total = total * kept + weight;
        t.add(kept, weight, s.v, key);
      }
      total = team.fold<Adding>(total);
      t.store(out, s.q.rows, s.v.columns, shift == none ? T(0) : 1 / total);
      if (t.left == 0 && t.x == 0 && t.top + t.y < s.q.rows)
        logSums[t.head * s.q.rows + t.top + t.y] = shift == none ? 0 : f64(shift) + log(f64(total));
    }
  }
};

enum Gradient { byQueries, byKeys, byValues };

// For the gradients of k and v, a tile's rows are keys and its columns queries.
template <Gradient which, class In> struct AttentionGrad {
  Scoring<In> s;
  Heads<In> g;
  Array<In> out;
  Array<f64> logSums, deltas;

  void run() const {
    typedef Lane<In> T;
    const bool across = which == byQueries;
    const i64 rows = across ? s.q.rows : s.k.rows, columns = which == byValues ? s.v.columns : s.q.columns;
    EACH_BLOCK(task, s.heads * Tile<In>::perHead(rows, columns)) {
      Tile<In> t(task, rows, columns);
      const i64 from = across || !s.causal ? 0 : Maximum(i64(0), t.top + s.q.rows - s.k.rows);
      const i64 to = across ? s.reach(t.top + side - 1) : s.q.rows;
      for (i64 other = from; other < to; other += side) {
        const i64 query = across ? t.top + t.y : other + t.x, key = across ? other + t.x : t.top + t.y;
        const bool seen = s.sees(t.head, query, key);
        const T score = t.dot(across ? s.q : s.k, across ? s.k : s.q, other) * T(s.scale);
        T weight = seen ? exp(T(score - logSums[t.head * s.q.rows + query])) : T(0);
        if (which != byValues) {
          const T slope = t.dot(across ? g : s.v, across ? s.v : g, other);
          if (seen) weight *= T(slope - deltas[t.head * s.q.rows + query]);
        }
        t.add(1, weight, across ? s.k : which == byKeys ? s.q : g, other);
      }
      t.store(out, rows, columns, which == byValues ? T(1) : T(s.scale));
    }
  }
};
