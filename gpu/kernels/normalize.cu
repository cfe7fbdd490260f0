// A Standardizer maps the values of a row to mean 0 and mean square 1, in the compute type. The values are
// scaled by a power of two, which is exact, so that no square leaves the range. Their mean is taken off in two
// parts, a rough one and then the mean of what is left, so that a large mean costs no accuracy.
template <class T> struct Standardizer {
  T scale, rough, fine, factor;
  T slope; // 1 over the deviation of the values as they were given

  // each(visit) calls visit with each of this member's values. Root is that of epsilon.
  template <class Each> Standardizer(Each each, const Team& team, T length, T root, bool center) : rough(0), fine(0) {
    const T share = 1 / length, leastNormal = IS(T, f32) ? 1.17549435e-38 : 2.2250738585072014e-308;
    T largest = fmax(root, leastNormal);
    each([&](T x) { largest = fmax(largest, fabs(x)), rough += x * share; });
    scale = ldexp(T(1), -ilogb(team.fold<Bounding>(largest)));
    rough = center ? Maximum(T(-2), Minimum(T(2), team.fold<Adding>(rough) * scale)) : 0; // rounding can carry the sum to infinity
    if (center) {
      T total = 0;
      each([&](T x) { total += x * scale - rough; });
      fine = team.fold<Adding>(total) / length;
    }
    T squares = 0;
    each([&](T x) { squares += centered(x) * centered(x); });
    const T deviation = sqrt(team.fold<Adding>(squares) * share);
    factor = 1 / hypot(deviation, root > 0 ? fmax(root * scale, leastNormal) : root);
    slope = 1 / hypot(deviation / scale, root);
  }

  T centered(T x) const { return x * scale - rough - fine; }
  T of(T x) const { return centered(x) * factor; }
};

template <bool held, class In> struct Normalize {
  typedef Lane<In> T;
  Array<In> out, x, weight, bias; // the bias may be absent
  Rows rows;
  f64 root;
  i64 center;

  void run() const {
    const Team team(rows.members);
    EACH_CHUNK(item, rows, team) {
      const Chunk row = rows.chunk(item);
      auto values = valuesOf<held>(x, rows, row, team);
      const auto each = [&](auto visit) { values.each([&](auto n, i64, auto& x) { EACH_LANE(k, n) visit(x.of[k]); }); };
      const Standardizer<T> standard(each, team, T(rows.length), T(root), center != 0);
      values.each([&](auto n, i64 column, auto& y) {
        const auto w = weight.load(n, column);
        EACH_LANE(k, n) y.of[k] = standard.of(y.of[k]) * w.of[k];
        if (bias.address) y = Lanewise<Adding>::merge(y, bias.load(n, column));
        out.store(row.start + column, y);
      });
    }
  }
};

template <class Values> struct WithGrads { Values x, g; };

// The sum of terms over its rows is the weight's gradient. It has a row for each of x. But if rows are held,
// each thread keeps to its own columns and sums them as it goes, and terms has only a row for each block.
template <bool held, class In> struct NormalizeGrad {
  typedef Lane<In> T;
  enum { lanes = FullWidth<In>::lanes, packs = heldElements / lanes };
  Array<In> byX;
  Array<T> terms;
  Array<In> x, weight, g;
  Rows rows;
  f64 root;
  i64 center;

  void run() const {
    const Team team(rows.members);
    Pack<T, lanes> sums[packs] = {};
    EACH_CHUNK(item, rows, team) {
      const Chunk row = rows.chunk(item);
      auto values = shareOf<held, In>(rows, row, team, [&](auto n, i64 column) {
        return WithGrads<decltype(x.load(n, 0))>{x.load(n, row.start + column), g.load(n, row.start + column)};
      });
      const auto each = [&](auto visit) { values.each([&](auto n, i64, auto& v) { EACH_LANE(k, n) visit(v.x.of[k]); }); };
      const Standardizer<T> standard(each, team, T(rows.length), T(root), center != 0);
      // prepare standardizes x and weighs g, and returns the terms.
      const auto prepare = [&](auto n, i64 column, auto& v) {
        EACH_LANE(k, n) v.x.of[k] = standard.of(v.x.of[k]);
        const auto products = Lanewise<Multiplying>::merge(v.g, v.x);
        v.g = Lanewise<Multiplying>::merge(v.g, weight.load(n, column));
        return products;
      };
      Pack<T, 2> totals = {};
      int pack = 0;
      values.each([&](auto n, i64 column, auto& v) {
        const auto products = prepare(n, column, v);
        if constexpr (held) sums[pack] = Lanewise<Adding>::merge(sums[pack], products), pack++;
        else terms.store(row.start + column, products);
        EACH_LANE(k, n) totals.of[0] += v.g.of[k], totals.of[1] += v.g.of[k] * v.x.of[k];
      });
      totals = team.fold<Lanewise<Adding>>(totals);
      const T mean = center ? totals.of[0] / T(rows.length) : 0, along = totals.of[1] / T(rows.length);
      values.each([&](auto n, i64 column, auto& v) {
        if (!held) prepare(n, column, v);
        EACH_LANE(k, n) v.g.of[k] = (v.g.of[k] - mean - along * v.x.of[k]) * standard.slope;
        byX.store(row.start + column, v.g);
      });
    }
    if constexpr (held) {
      const Team sameColumns(blockThreads / team.size, false);
#pragma unroll
      for (int pack = 0; pack < packs; pack++) {
        const auto total = sameColumns.fold<Lanewise<Adding>>(sums[pack]);
        const int column = (team.rank + pack * team.size) * lanes;
        if (sameColumns.rank == 0 && column < rows.length) terms.store(blockIdx.x * rows.length + column, total);
      }
    }
  }
};
