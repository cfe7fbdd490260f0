// Exponentials holds a row's maximum, and the sum of exp(x - shift) over the row.
template <class In> struct Exponentials {
  Lane<In> shift;
  f64 total;

  Exponentials(Array<In> in, i64 row, const Rows& rows, const Team& team) : shift(-infinity()), total(0) {
    rows.sweep<In>(row, team, [&](auto n, i64 i) {
      const auto x = in.load(n, i);
      EACH_LANE(k, n) shift = Maximum(shift, x.of[k]);
    });
    shift = team.fold<Maximizing>(shift);
    rows.sweep<In>(row, team, [&](auto n, i64 i) {
      const auto x = in.load(n, i);
      EACH_LANE(k, n) total += exp(x.of[k] - shift);
    });
    total = team.fold<Adding>(total);
  }
};

template <bool logarithm, class In> struct Softmax {
  Array<In> out, in;
  Rows rows;

  void run() const {
    typedef Lane<In> T;
    const Team team(rows.members);
    EACH_ITEM(row, rows.count, team) {
      const Exponentials<In> e(in, row, rows, team);
      const T term = logarithm ? T(log(e.total)) : T(1 / e.total);
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        auto x = in.load(n, i);
        EACH_LANE(k, n) x.of[k] = logarithm ? x.of[k] - e.shift - term : exp(x.of[k] - e.shift) * term;
        out.store(i, x);
      });
    }
  }
};

template <class In> struct CrossEntropy {
  Guard guard;
  Array<In> losses, slopes, logits;
  Array<i64> labels;
  Rows rows;

  void run() const {
    typedef Lane<In> T;
    const Team team(rows.members);
    EACH_ITEM(row, rows.count, team) {
      const Exponentials<In> e(logits, row, rows, team);
      if (row >= rows.count) continue;
      const i64 label = labels[row];
      if (team.rank == 0 && (label < 0 || label >= rows.length)) guard.report(badLabel, label, rows.length);
      const T factor = T(1 / e.total);
      rows.sweep<In>(row, team, [&](auto n, i64 i) {
        auto x = logits.load(n, i);
        EACH_LANE(k, n) {
          const T weight = exp(x.of[k] - e.shift);
          const bool labelled = i + k - rows.from(row) == label;
          if (labelled) losses.set(row, f64(e.shift) - f64(x.of[k]) + log(e.total));
          x.of[k] = labelled ? T((weight - e.total) / e.total) : weight * factor;
        }
        slopes.store(i, x);
      });
    }
  }
};
