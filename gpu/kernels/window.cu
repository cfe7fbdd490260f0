// Pooling, and the halves of a convolution that are not matrix products. Each
// result gathers its own terms, so there are no atomic additions.

// A Sweep is the movement of a window along one axis of an image.
struct Sweep {
  i64 in, out, taps, stride, before, dilation;

  // under returns the input position under a tap, or -1 in the padding.
  i64 under(i64 position, i64 tap) const {
    const i64 at = position * stride + tap * dilation - before;
    return at < 0 || at >= in ? -1 : at;
  }

  // The output positions from first to last are those whose windows span an input position.
  i64 first(i64 at) const { return (Maximum(i64(0), at + before - (taps - 1) * dilation) + stride - 1) / stride; }
  i64 last(i64 at) const { return Minimum(out - 1, (at + before) / stride); }

  // tapOver returns the tap of such a window that is over the input position, or -1.
  i64 tapOver(i64 at, i64 position) const {
    const i64 distance = at + before - position * stride;
    return distance % dilation ? -1 : distance / dilation;
  }
};

// Pixels are counted through the whole batch.
struct Window {
  Sweep down, across;
  i64 channels;

  i64 taps() const { return down.taps * across.taps; }

  // under returns the input pixel under a tap of an output pixel's window, or -1.
  i64 under(i64 pixel, i64 tap) const {
    const i64 line = pixel / across.out;
    const i64 y = down.under(line % down.out, tap / across.taps), x = across.under(pixel % across.out, tap % across.taps);
    return y < 0 || x < 0 ? -1 : (line / down.out * down.in + y) * across.in + x;
  }

  // eachOver calls visit with each output pixel and tap that is over an input pixel.
  template <class Visit> void eachOver(i64 pixel, Visit visit) const {
    const i64 x = pixel % across.in, y = pixel / across.in % down.in, image = pixel / across.in / down.in;
    for (i64 row = down.first(y); row <= down.last(y); row++) {
      for (i64 column = across.first(x); column <= across.last(x); column++) {
        const i64 tapDown = down.tapOver(y, row), tapAcross = across.tapOver(x, column);
        if (tapDown >= 0 && tapAcross >= 0) visit((image * down.out + row) * across.out + column, tapDown * across.taps + tapAcross);
      }
    }
  }
};

template <class In> struct MaxPool {
  Window w;
  i64 size;
  Array<In> y, x;
  Array<i32> taps;

  void run() const {
    EACH(i, size) {
      Lane<In> best = -infinity();
      i64 where = -1;
      for (i64 tap = 0; tap < w.taps(); tap++) {
        const i64 pixel = w.under(i / w.channels, tap);
        if (pixel < 0) continue;
        const Lane<In> value = x.get(pixel * w.channels + i % w.channels);
        if (where < 0 || value > best || value != value) best = value, where = tap;
      }
      y.set(i, best);
      taps[i] = i32(where);
    }
  }
};

template <class In> struct AvgPool {
  Window w;
  i64 size;
  Array<In> y, x;

  void run() const {
    EACH(i, size) {
      f64 total = 0;
      for (i64 tap = 0; tap < w.taps(); tap++) {
        const i64 pixel = w.under(i / w.channels, tap);
        if (pixel >= 0) total += x.get(pixel * w.channels + i % w.channels);
      }
      y.set(i, total / f64(w.taps()));
    }
  }
};

// Unpool is the gradient of MaxPool, or, with no taps, of AvgPool.
template <class In> struct Unpool {
  Window w;
  i64 size;
  Array<In> x, y;
  Array<i32> taps;

  void run() const {
    EACH(i, size) {
      Lane<In> total = 0;
      w.eachOver(i / w.channels, [&](i64 pixel, i64 tap) {
        const i64 at = pixel * w.channels + i % w.channels;
        if (!taps.address || taps[at] == tap) total += y.get(at);
      });
      x.set(i, taps.address ? total : total / Lane<In>(w.taps()));
    }
  }
};

// The patches of a range of output pixels have the shape [pixels, groups, taps, width].
// Channels are counted in packs of N.
template <int N, class In> struct GatherPatches {
  typedef Pack<In, N> T;
  Window w;
  Array<T> patches, x;
  i64 from, to, width;

  void run() const {
    const i64 patch = w.taps() * w.channels;
    EACH(i, (to - from) * patch) {
      const i64 slot = i % patch / width, pixel = w.under(from + i / patch, slot % w.taps());
      patches[i] = pixel < 0 ? T{} : x[pixel * w.channels + slot / w.taps() * width + i % width];
    }
  }
};

// AddPatches is its adjoint, for a range of the elements of x. The first of them,
// so many as are resumed, already hold the terms of earlier pixels.
template <class T, class Out> struct AddPatches {
  Window w;
  Array<T> patches;
  Array<Out> x;
  i64 from, to, width, first, count, resumed;

  void run() const {
    EACH(k, count) {
      const i64 i = first + k, channel = i % w.channels;
      T total = k < resumed ? x.get(i) : 0;
      w.eachOver(i / w.channels, [&](i64 pixel, i64 tap) {
        if (pixel < from || pixel >= to) return;
        total += patches[(pixel - from) * w.taps() * w.channels + (channel / width * w.taps() + tap) * width + channel % width];
      });
      x.set(i, total);
    }
  }
};
