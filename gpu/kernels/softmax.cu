// Exponentials holds a row's maximum, and the sum of exp(x - shift) over the row.
template <class In> struct Exponentials {
  Lane<In> shift;
  f64 total;

  Exponentials(Array<In> in, i64 row, const Rows& rows, const Team& team) : shift(-infinity()), total(0) {
    EACH_COLUMN(i, row, rows, team) shift = Maximum(shift, in.get(row * rows.length + i));
    shift = team.fold<Maximizing>(shift);
    EACH_COLUMN(i, row, rows, team) total += exp(in.get(row * rows.length + i) - shift);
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
      EACH_COLUMN(i, row, rows, team) {
        const T shifted = in.get(row * rows.length + i) - e.shift;
        out.set(row * rows.length + i, logarithm ? shifted - term : exp(shifted) * term);
      }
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
      EACH_COLUMN(i, row, rows, team) {
        const T x = logits.get(row * rows.length + i), weight = exp(x - e.shift);
        slopes.set(row * rows.length + i, i == label ? T((weight - e.total) / e.total) : weight * factor);
        if (i == label) losses.set(row, f64(e.shift) - f64(x) + log(e.total));
      }
    }
  }
};
