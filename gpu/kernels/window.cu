// Pooling, and the halves of a convolution that are not matrix products. Each result gathers its own terms,
// so there are no atomic additions. I is the type of indices: i32 if they all fit, or else i64.

// A Length divides numbers that are not negative. A GPU has no instruction for that, so
// 32-bit ones are multiplied by its reciprocal, 2^63 / length rounded up, which is exact.
template <class I> struct Length {
  i64 length;
  u64 reciprocal;

  operator I() const { return I(length); }
  friend I operator%(I n, const Length& d) { return n - n / d * I(d.length); }
  friend I operator/(I n, const Length& d) {
    if constexpr (IS(I, i64)) return n / d.length;
    const u32 twice = 2 * u32(n);
    return I((u64(twice) * u32(d.reciprocal >> 32) + (u64(twice) * u32(d.reciprocal) >> 32)) >> 32);
  }
};

// A Sweep is the movement of a window along one axis of an image.
template <class I> struct Sweep {
  Length<I> in, out, taps, stride, before, dilation;

  // under returns the input position under a tap, or -1 in the padding.
  I under(I position, I tap) const {
    const I at = position * stride + tap * dilation - before;
    return at < 0 || at >= in ? -1 : at;
  }

  // The output positions from first to last are those whose windows span an input position.
  I first(I at) const { return (Maximum<I>(0, at + before - (taps - 1) * dilation) + stride - 1) / stride; }
  I last(I at) const { return Minimum<I>(out - 1, (at + before) / stride); }

  // tapOver returns the tap of such a window that is over the input position, or -1.
  I tapOver(I at, I position) const {
    const I distance = at + before - position * stride;
    return distance % dilation ? -1 : distance / dilation;
  }
};

// Pixels are counted through the whole batch.
template <class I> struct Window {
  Sweep<I> down, across;
  Length<I> taps, channels;

  // under returns the input pixel under a tap of an output pixel's window, or -1.
  I under(I pixel, I tap) const {
    const I line = pixel / across.out;
    const I y = down.under(line % down.out, tap / across.taps), x = across.under(pixel % across.out, tap % across.taps);
    return y < 0 || x < 0 ? -1 : (line / down.out * down.in + y) * across.in + x;
  }

  // eachOver calls visit with each output pixel and tap that is over an input pixel.
  template <class Visit> void eachOver(I pixel, Visit visit) const {
    const I x = pixel % across.in, y = pixel / across.in % down.in, image = pixel / across.in / down.in;
    for (I row = down.first(y); row <= down.last(y); row++) {
      for (I column = across.first(x); column <= across.last(x); column++) {
        const I tapDown = down.tapOver(y, row), tapAcross = across.tapOver(x, column);
        if (tapDown >= 0 && tapAcross >= 0) visit((image * down.out + row) * across.out + column, tapDown * across.taps + tapAcross);
      }
    }
  }
};

template <class I, class In> struct MaxPool {
  Window<I> w;
  i64 size;
  Array<In> y, x;
  Array<i32> taps;

  void run() const {
    EACH(i, size) {
      Lane<In> best = -infinity();
      I where = -1;
      for (I tap = 0; tap < w.taps; tap++) {
        const I pixel = w.under(I(i) / w.channels, tap);
        if (pixel < 0) continue;
        const Lane<In> value = x.get(pixel * w.channels + I(i) % w.channels);
        if (where < 0 || value > best || value != value) best = value, where = tap;
      }
      y.set(i, best);
      taps[i] = i32(where);
    }
  }
};

template <class I, class In> struct AvgPool {
  Window<I> w;
  i64 size;
  Array<In> y, x;

  void run() const {
    EACH(i, size) {
      f64 total = 0;
      for (I tap = 0; tap < w.taps; tap++) {
        const I pixel = w.under(I(i) / w.channels, tap);
        if (pixel >= 0) total += x.get(pixel * w.channels + I(i) % w.channels);
      }
      y.set(i, total / f64(w.taps.length));
    }
  }
};

// Unpool is the gradient of MaxPool, or, with no taps, of AvgPool.
template <class I, class In> struct Unpool {
  Window<I> w;
  i64 size;
  Array<In> x, y;
  Array<i32> taps;

  void run() const {
    EACH(i, size) {
      Lane<In> total = 0;
      w.eachOver(I(i) / w.channels, [&](I pixel, I tap) {
        const I at = pixel * w.channels + I(i) % w.channels;
        if (!taps.address || taps[at] == tap) total += y.get(at);
      });
      x.set(i, taps.address ? total : total / Lane<In>(w.taps.length));
    }
  }
};

// The patches of a range of output pixels have the shape [pixels, groups, taps, width].
// Channels are counted in packs of N.
template <class I, int N, class In> struct GatherPatches {
  typedef Pack<In, N> T;
  Window<I> w;
  Length<I> width, patch;
  Array<T> patches, x;
  i64 from, to;

  void run() const {
    EACH(k, (to - from) * patch.length) {
      const I i = I(k), slot = i % patch / width, pixel = w.under(I(from) + i / patch, slot % w.taps);
      patches[i] = pixel < 0 ? T{} : x[pixel * w.channels + slot / w.taps * width + i % patch % width];
    }
  }
};

// AddPatches is its adjoint, for a range of the packs of x. The first of them,
// so many as are resumed, already hold the terms of earlier pixels.
template <class I, int N, class T, class Out> struct AddPatches {
  Window<I> w;
  Length<I> width, patch;
  Array<Pack<T, N>> patches;
  Array<Out> x;
  i64 from, to, first, count, resumed;

  void run() const {
    EACH(k, count) {
      const I i = I(first + k), channel = i % w.channels, origin = channel / width * w.taps * width + channel % width;
      Pack<T, N> total = {};
      if (k < resumed) total = x.load(Width<N>(), i * N);
      w.eachOver(i / w.channels, [&](I pixel, I tap) {
        if (pixel >= I(from) && pixel < I(to)) total = Lanewise<Adding>::merge(total, patches[(pixel - I(from)) * patch + tap * width + origin]);
      });
      x.store(i * N, total);
    }
  }
};
