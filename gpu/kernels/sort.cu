// A bitonic sort of (key, position) pairs, in groups padded to a power of two. No
// two pairs of a row are equal, but for padding, so the result is that of a stable sort.

enum { sortTile = 8 * blockThreads };

// SortKeys maps values to unsigned integers of the same order. Padding sorts last.
template <class In> struct SortKeys {
  Array<u64> keys;
  Array<i64> order;
  Array<In> in;
  i64 size, length, padded, descending;

  static u64 keyOf(Lane<In> x) {
    if constexpr (IS_FLOAT(Lane<In>)) {
      if (x != x) return ~0ull;
      const u64 bits = x == 0 ? 0 : u64(__double_as_longlong(f64(x)));
      return bits >> 63 ? ~bits : bits | 1ull << 63;
    }
    else return IS(In, u64) ? u64(x) : u64(x) ^ 1ull << 63;
  }

  void run() const {
    EACH(i, size) {
      const i64 row = i / padded, position = i - row * padded;
      order[i] = position;
      keys[i] = position >= length ? ~0ull : keyOf(in.get(row * length + position)) ^ (descending ? ~0ull : 0);
    }
  }
};

// Shortlist fills rows with the first count pairs of each of their sorted groups.
struct Shortlist {
  Array<u64> keys;
  Array<i64> order;
  Array<u64> sortedKeys;
  Array<i64> sortedOrder;
  i64 size, padded, groups, group, count;

  void run() const {
    EACH(i, size) {
      const i64 row = i / padded, place = i - row * padded, number = place / count;
      const i64 from = (row * groups + number) * group + place - number * count;
      keys[i] = number < groups ? sortedKeys[from] : ~0ull;
      order[i] = number < groups ? sortedOrder[from] : i64(~0ull >> 1);
    }
  }
};

// lowerOfPair returns the first element of a pair whose elements are a gap apart.
template <class I> inline I lowerOfPair(I pair, I gap) { return (pair & ~(gap - 1)) * 2 + (pair & (gap - 1)); }

// Runs of a span rise and fall by turns, and one that is a whole group rises.
inline bool rises(i64 element, i64 span, i64 group) { return (element & (group - 1) & span) == 0; }

inline void arrange(u64& key, i64& position, u64& otherKey, i64& otherPosition, bool rising) {
  const u64 k = key;
  const i64 p = position;
  if ((k < otherKey || (k == otherKey && p < otherPosition)) == rising) return;
  key = otherKey, position = otherPosition;
  otherKey = k, otherPosition = p;
}

// SortStep is one step whose pairs are a tile or more apart.
struct SortStep {
  Array<u64> keys;
  Array<i64> order;
  i64 size, group, span, gap;

  void run() const {
    EACH(pair, size / 2) {
      const i64 i = lowerOfPair(pair, gap);
      arrange(keys[i], order[i], keys[i + gap], order[i + gap], rises(i, span, group));
    }
  }
};

// SortTiles makes, for a range of spans, all the steps that stay within a tile.
struct SortTiles {
  Array<u64> keys;
  Array<i64> order;
  i64 size, group, firstSpan, lastSpan;

  struct Pairs { u64 keys[sortTile]; i64 order[sortTile]; };

  void run() const {
    SHARED(tile, Pairs);
    EACH_BLOCK(number, (size + sortTile - 1) / sortTile) {
      const i64 start = number * sortTile;
      const int count = int(Minimum(i64(sortTile), size - start));
      for (int i = threadIdx.x; i < count; i += blockThreads) tile.keys[i] = keys[start + i], tile.order[i] = order[start + i];
      __syncthreads();
      for (i64 span = firstSpan; span <= lastSpan; span *= 2) {
        for (int gap = int(Minimum(span, i64(sortTile))) / 2; gap > 0; gap /= 2) {
          for (int pair = threadIdx.x; pair < count / 2; pair += blockThreads) {
            const int i = lowerOfPair(pair, gap);
            arrange(tile.keys[i], tile.order[i], tile.keys[i + gap], tile.order[i + gap], rises(start + i, span, group));
          }
          __syncthreads();
        }
      }
      for (int i = threadIdx.x; i < count; i += blockThreads) keys[start + i] = tile.keys[i], order[start + i] = tile.order[i];
      __syncthreads();
    }
  }
};
