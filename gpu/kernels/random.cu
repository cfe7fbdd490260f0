// A Philox is a block of Philox-4x32-10 (Salmon and others, 2011). The state is a key and a counter.
struct Philox {
  u32 words[4];

  Philox(Array<u64> state, i64 block) {
    const u64 key = state[0], counter = state[1] + u64(block);
    u32 k0 = u32(key), k1 = u32(key >> 32), c0 = u32(counter), c1 = u32(counter >> 32), c2 = 0, c3 = 0;
    for (int turn = 0; turn < 10; turn++, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
      const u64 p0 = 0xD2511F53ull * c0, p1 = 0xCD9E8D57ull * c2;
      c0 = u32(p1 >> 32) ^ c1 ^ k0, c1 = u32(p1), c2 = u32(p0 >> 32) ^ c3 ^ k1, c3 = u32(p0);
    }
    words[0] = c0, words[1] = c1, words[2] = c2, words[3] = c3;
  }

  u64 pair(int i) const { return words[2 * i] | u64(words[2 * i + 1]) << 32; }
  f64 unit(int i) const { return f64(pair(i) >> 11) / 9007199254740992.0; }
};

enum Distribution { uniform, normal, below };

template <Distribution distribution, class Out> struct Random {
  Array<Out> out;
  Array<u64> state;
  i64 size, high;

  enum { perBlock = distribution == uniform && !IS(Out, f64) ? 4 : 2 };

  Out draw(const Philox& block, int i) const {
    if constexpr (distribution == below) return i64(__umul64hi(u64(high), block.pair(i)));
    else if constexpr (distribution == normal) {
      const f64 angle = 6.283185307179586 * block.unit(1);
      return cast<Out>(sqrt(-2 * log(1 - block.unit(0))) * (i == 0 ? cos(angle) : sin(angle)));
    }
    else if constexpr (IS(Out, f64)) return block.unit(i);
    else {
      const int significand = IS(Out, f32) ? 24 : IS(Out, f16) ? 11 : 8;
      return cast<Out>(f32(block.words[i] >> (32 - significand)) / f32(1 << significand));
    }
  }

  void run() const {
    EACH(number, (size + perBlock - 1) / perBlock) {
      const Philox block(state, number);
#pragma unroll
      for (int i = 0; i < perBlock; i++)
        if (number * perBlock + i < size) out[number * perBlock + i] = draw(block, i);
    }
  }
};

// The counter moves in a launch of its own, after every block has read it.
struct AdvanceRandom {
  Array<u64> state;
  u64 blocks;

  void run() const { EACH(i, 1) state[1] += blocks; }
};
