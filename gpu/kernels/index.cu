struct Arange {
  Array<i64> out;
  i64 count;

  void run() const { EACH(i, count) out[i] = i; }
};

// Positions counts indices from the start of their axis. A bad one is reported, and becomes -1.
template <class In> struct Positions {
  Guard guard;
  Array<i64> out;
  Array<In> indices;
  i64 count, length;

  void run() const {
    EACH(i, count) {
      const i64 index = i64(indices[i]);
      const bool valid = index < length && index >= (IS(In, u64) ? 0 : -length);
      if (!valid) guard.report(IS(In, u64) ? badUnsignedIndex : badIndex, index, length);
      out[i] = !valid ? -1 : index < 0 ? index + length : index;
    }
  }
};

// Take goes from [outer, length, inner] to [outer, count, inner]. Inner is counted in packs of N.
template <int N, class In> struct Take {
  typedef Pack<In, N> T;
  Array<T> out, in;
  Array<i64> positions;
  i64 size, count, length, inner;

  void run() const {
    EACH(i, size) {
      const i64 position = positions[i / inner % count];
      out[i] = position < 0 ? T{} : in[(i / inner / count * length + position) * inner + i % inner];
    }
  }
};

// Untake is the adjoint of Take. With the positions sorted, each result finds and adds its
// own terms, so there are no atomic additions, whose order would vary.
template <class In> struct Untake {
  Array<In> out, in;
  Array<u64> keys;  // the sorted positions, as SortKeys makes them
  Array<i64> order; // where each came from
  i64 size, count, length, inner;

  void run() const {
    typedef Wide<In> T;
    EACH(i, size) {
      const u64 key = u64(i / inner % length) ^ 1ull << 63;
      const i64 origin = i / inner / length * count * inner + i % inner;
      i64 low = 0;
      for (i64 high = count; low < high;) {
        const i64 middle = (low + high) / 2;
        if (keys[middle] < key) low = middle + 1;
        else high = middle;
      }
      T total = cast<T>(0);
      for (; low < count && keys[low] == key; low++) total = Add(total, cast<T>(in[origin + order[low] * inner]));
      out.set(i, total);
    }
  }
};

// Unslice puts each row of its input among zeros, in a longer row. All is counted in packs of N.
template <int N, class In> struct Unslice {
  typedef Pack<In, N> T;
  Array<T> out, in;
  i64 size, length, start, count;

  void run() const {
    EACH(i, size) {
      const i64 row = length == size ? 0 : i / length, position = i - row * length - start;
      T x = {};
      if (position >= 0 && position < count) x = in[row * count + position];
      out[i] = x;
    }
  }
};
