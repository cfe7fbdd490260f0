// AssignAt writes [outer, count, inner] into a variable of [outer, length, inner]. After a fault, such as a bad position, it writes nothing.
template <class In> struct AssignAt {
  Guard guard;
  Array<In> variable, values;
  Array<i64> positions;
  i64 size, count, length, inner;

  void run() const {
    if (guard.tripped()) return;
    EACH(i, size) variable[(i / inner / count * length + positions[i / inner % count]) * inner + i % inner] = values[i];
  }
};
