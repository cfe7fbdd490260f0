// Thread groups, for the kernels whose threads cooperate: reductions, and ops on whole rows.

enum { warpThreads = 32 };

struct Adding { template <class T> static T merge(T x, T y) { return Add(x, y); } };
struct Multiplying { template <class T> static T merge(T x, T y) { return Mul(x, y); } };
struct Maximizing { template <class T> static T merge(T x, T y) { return Maximum(x, y); } };
struct Minimizing { template <class T> static T merge(T x, T y) { return Minimum(x, y); } };
// Bounding is Maximizing in one instruction, for where NaN may be passed over.
struct Bounding { template <class T> static T merge(T x, T y) { return fmax(x, y); } };

template <class How> struct Lanewise {
  template <class T, int N> static Pack<T, N> merge(Pack<T, N> x, Pack<T, N> y) {
    EACH_LANE(k, Width<N>()) x.of[k] = How::merge(x.of[k], y.of[k]);
    return x;
  }
};

// shuffled swaps values between the threads of a warp whose numbers differ in one bit. The whole warp must call it.
template <class T> inline T shuffled(T value, int bit) {
  static_assert(sizeof(T) % 4 == 0, "a shuffle moves 32 bits");
  u32 words[sizeof(T) / 4];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (int i = 0; i < int(sizeof(T) / 4); i++) words[i] = __shfl_xor_sync(0xffffffffu, words[i], bit);
  memcpy(&value, words, sizeof value);
  return value;
}

// A Team is a thread group: a power of two of a block's threads, which cooperate on one item.
struct Team {
  int size, rank;
  int index; // among the block's teams
  int step;  // between the thread numbers of neighbouring members

  // Members are adjacent threads, or else interleaved with those of other teams.
  Team(i64 members, bool adjacent = true) : size(int(members)) {
    const int thread = threadIdx.x, teams = blockThreads / size;
    rank = adjacent ? thread % size : thread / teams;
    index = adjacent ? thread / size : thread % teams;
    step = adjacent ? 1 : teams;
  }

  // sweep shares out a range of elements, calling visit with a width and a place. If element 0
  // is aligned, it takes packs of T, and single elements only before the first and after the last.
  template <class T, class Visit> void sweep(i64 from, i64 to, bool aligned, Visit visit) const {
    const i64 n = FullWidth<T>::lanes;
    const i64 start = aligned ? Minimum(to, (from + n - 1) & -n) : to, packed = (to - start) & -n;
    sweepPacks<T>(start, start + packed, visit);
#pragma unroll 1
    for (i64 i = from + rank; i < to - packed; i += size) visit(Width<1>(), i < start ? i : i + packed);
  }

  // sweepPacks is for a range that is made of whole packs.
  template <class T, class Visit> void sweepPacks(i64 from, i64 to, Visit visit) const {
    const int n = FullWidth<T>::lanes;
    for (i64 i = from + rank * n; i < to; i += size * n) visit(FullWidth<T>(), i);
  }

  // fold is an all-reduce: it gives each member the merge of all their values, in a fixed order. That is by
  // shuffles within a warp, and by shared memory between warps. The whole block must call it, and merge must commute.
  template <class How, class T> T fold(T value) const {
    const int span = size * step;
    int gap = step;
#pragma unroll 1
    for (; gap < span && gap < warpThreads; gap *= 2) value = How::merge(value, shuffled(value, gap));
    if (gap == span) return value;
    SHARED(slots, Slots<T>);
    const int first = threadIdx.x & ~(span - gap);
    slots.of[threadIdx.x] = value;
    __syncthreads();
    value = slots.of[first];
#pragma unroll 1
    for (int other = gap; other < span; other += gap) value = How::merge(value, slots.of[first + other]);
    __syncthreads();
    return value;
  }

  template <class T> struct Slots { T of[blockThreads]; };
};

// EACH_ITEM spreads n items over the teams. All teams of a block make the same
// number of turns, so that they meet at barriers: item may therefore be n or more.
#define EACH_ITEM(item, n, team) \
  for (i64 item = i64(blockIdx.x) * (blockThreads / team.size) + team.index; item - team.index < (n); \
       item += i64(gridDim.x) * (blockThreads / team.size))

// arrivesLast reports whether a block is the last of so many to call it with a counter, which is then 0 again. That
// block sees what the others stored before, so it can finish a reduction with no second launch. None waits for another.
inline bool arrivesLast(u32& counter, i64 blocks) {
  SHARED(last, bool);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) last = atomicInc(&counter, u32(blocks - 1)) == u32(blocks - 1);
  __syncthreads();
  __threadfence();
  return last;
}

// A Chunk is the elements of a matrix that one team works on: a row, or part of a long one.
struct Chunk {
  i64 row, number; // the number is among its row's chunks
  i64 start;       // of the row
  i64 from, to;
};

// Rows is a dense matrix, with a team for each chunk. Aligned says that packs may be used.
// If a row has several chunks, a team is a whole block.
struct Rows {
  i64 count, length, members, aligned, chunks, chunkLength;

  // A chunk past the last is empty.
  Chunk chunk(i64 item) const {
    const i64 row = chunks == 1 ? item : item / chunks, number = item - row * chunks;
    const i64 start = row * length, from = start + number * chunkLength;
    return {row, number, start, from, row < count ? Minimum(from + chunkLength, start + length) : from};
  }
};

#define EACH_CHUNK(item, rows, team) EACH_ITEM(item, rows.count * rows.chunks, team)

enum { heldElements = 16 };

// A Share is one member's packs of a chunk, which a kernel goes over several times. Load gives what is wanted
// of a pack, from its width and its column. If held is set, that is done once and the values stay in registers,
// with any changes. The chunk must then be a row of whole packs, with at most heldElements for each member.
template <bool held, class In, class Load> struct Share {
  enum { lanes = FullWidth<In>::lanes, packs = held ? heldElements / lanes : 1 };
  const Team team;
  const Chunk chunk;
  const bool aligned;
  const Load load;
  decltype(load(FullWidth<In>(), 0)) values[packs];

  Share(const Rows& rows, const Chunk& chunk, const Team& team, Load load) : team(team), chunk(chunk), aligned(rows.aligned != 0), load(load) {
    if constexpr (held) each([&](auto n, int column, auto& value) { value = load(n, column); });
  }

  int columnOf(int pack) const { return (team.rank + pack * team.size) * lanes; }

  // each calls visit with a width, a column and the value there.
  template <class Visit> void each(Visit visit) {
    if constexpr (held) {
#pragma unroll
      for (int pack = 0; pack < packs; pack++) {
        if (columnOf(pack) >= int(chunk.to - chunk.from)) break;
        visit(FullWidth<In>(), columnOf(pack), values[pack]);
      }
    } else {
      team.sweep<In>(chunk.from, chunk.to, aligned, [&](auto n, i64 i) {
        auto value = load(n, i - chunk.start);
        visit(n, i - chunk.start, value);
      });
    }
  }
};

template <bool held, class In, class Load> inline Share<held, In, Load> shareOf(const Rows& rows, const Chunk& chunk, const Team& team, Load load) {
  return {rows, chunk, team, load};
}

// valuesOf is the share of the elements of one matrix.
template <bool held, class In> inline auto valuesOf(Array<In> matrix, const Rows& rows, const Chunk& chunk, const Team& team) {
  const Array<In> row = matrix.from(chunk.start);
  return shareOf<held, In>(rows, chunk, team, [row](auto n, i64 column) { return row.load(n, column); });
}
