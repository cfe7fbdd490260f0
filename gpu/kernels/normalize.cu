// A Standardizer maps the values of a row to mean 0 and mean square 1. It works
// in double precision and from the row's first value, so a large mean costs no accuracy.
template <class In> struct Standardizer {
  f64 origin, mean, factor;

  Standardizer(Array<In> x, i64 row, const Rows& rows, const Team& team, f64 epsilon, bool center) : origin(0), mean(0) {
    const auto each = [&](auto visit) {
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        const auto values = x.load(n, i);
        EACH_LANE(k, n) visit(values.of[k] - origin);
      });
    };
    const f64 share = 1 / f64(rows.length);
    if (center) {
      if (row < rows.count) origin = x.get(rows.from(row));
      each([&](f64 value) { mean += value * share; });
      mean = team.fold<Adding>(mean);
    }
    f64 unit = 1, square = 0;
    if constexpr (IS(In, f64)) { // only their squares can leave the range
      unit = sqrt(epsilon);
      each([&](f64 value) { unit = Maximum(unit, fabs(value - mean)); });
      unit = team.fold<Maximizing>(unit);
    }
    each([&](f64 value) {
      const f64 ratio = (value - mean) / unit;
      square += ratio * ratio;
    });
    factor = 1 / unit / sqrt(team.fold<Adding>(square) * share + epsilon / unit / unit);
  }

  Lane<In> of(f64 value) const { return Lane<In>((value - origin - mean) * factor); }
};

template <class In> struct Normalize {
  Array<In> out, x, weight, bias; // the bias may be absent
  Rows rows;
  f64 epsilon;
  i64 center;

  void run() const {
    const Team team(rows.members);
    EACH_ITEM(row, rows.count, team) {
      const Standardizer<In> standard(x, row, rows, team, epsilon, center != 0);
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        auto y = x.load(n, i);
        const auto w = weight.load(n, i - rows.from(row));
        EACH_LANE(k, n) y.of[k] = standard.of(y.of[k]) * w.of[k];
        if (bias.address) {
          const auto b = bias.load(n, i - rows.from(row));
          EACH_LANE(k, n) y.of[k] += b.of[k];
        }
        out.store(i, y);
      });
    }
  }
};

// The sum of terms over the rows is the weight's gradient.
template <class In> struct NormalizeGrad {
  Array<In> byX;
  Array<Lane<In>> terms;
  Array<In> x, weight, g;
  Rows rows;
  f64 epsilon;
  i64 center;

  void run() const {
    typedef Lane<In> T;
    const Team team(rows.members);
    EACH_ITEM(row, rows.count, team) {
      const Standardizer<In> standard(x, row, rows, team, epsilon, center != 0);
      f64 mean = 0, along = 0;
      if (center) {
        rows.sweep<In>(row, team, [&](auto n, i64 i) {
          const auto grad = g.load(n, i), w = weight.load(n, i - rows.from(row));
          EACH_LANE(k, n) mean += grad.of[k] * w.of[k];
        });
        mean = team.fold<Adding>(mean) / f64(rows.length);
      }
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        const auto grad = g.load(n, i), w = weight.load(n, i - rows.from(row)), values = x.load(n, i);
        EACH_LANE(k, n) along += (grad.of[k] * w.of[k] - mean) * standard.of(values.of[k]);
      });
      along = team.fold<Adding>(along) / f64(rows.length);
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        auto grad = g.load(n, i), w = weight.load(n, i - rows.from(row)), values = x.load(n, i);
        EACH_LANE(k, n) {
          const T y = standard.of(values.of[k]);
          values.of[k] = T((grad.of[k] * w.of[k] - mean - along * y) * standard.factor);
          grad.of[k] *= y;
        }
        terms.store(i, grad);
        byX.store(i, values);
      });
    }
  }
};
