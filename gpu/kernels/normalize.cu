// A Standardizer maps the values of a row to mean 0 and mean square 1. It works
// in double precision and from the row's first value, so a large mean costs no accuracy.
template <class In> struct Standardizer {
  f64 origin, mean, factor;

  Standardizer(Array<In> x, i64 row, const Rows& rows, const Team& team, f64 epsilon, bool center) : origin(0), mean(0) {
    const i64 start = row * rows.length;
    const f64 share = 1 / f64(rows.length);
    if (center) {
      if (row < rows.count) origin = x.get(start);
      EACH_COLUMN(i, row, rows, team) mean += (x.get(start + i) - origin) * share;
      mean = team.fold<Adding>(mean);
    }
    f64 unit = 1, square = 0;
    if constexpr (IS(In, f64)) { // only their squares can leave the range
      unit = sqrt(epsilon);
      EACH_COLUMN(i, row, rows, team) unit = Maximum(unit, fabs(x.get(start + i) - origin - mean));
      unit = team.fold<Maximizing>(unit);
    }
    EACH_COLUMN(i, row, rows, team) {
      const f64 ratio = (x.get(start + i) - origin - mean) / unit;
      square += ratio * ratio;
    }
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
      EACH_COLUMN(i, row, rows, team) {
        const Lane<In> y = standard.of(x.get(row * rows.length + i)) * weight.get(i);
        out.set(row * rows.length + i, bias.address ? y + bias.get(i) : y);
      }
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
      const i64 start = row * rows.length;
      f64 mean = 0, along = 0;
      if (center) {
        EACH_COLUMN(i, row, rows, team) mean += g.get(start + i) * weight.get(i);
        mean = team.fold<Adding>(mean) / f64(rows.length);
      }
      EACH_COLUMN(i, row, rows, team) along += (g.get(start + i) * weight.get(i) - mean) * standard.of(x.get(start + i));
      along = team.fold<Adding>(along) / f64(rows.length);
      EACH_COLUMN(i, row, rows, team) {
        const T grad = g.get(start + i), y = standard.of(x.get(start + i));
        terms[start + i] = grad * y;
        byX.set(start + i, (grad * weight.get(i) - mean - along * y) * standard.factor);
      }
    }
  }
};
