// One launch updates a group of parameters, a block taking a piece of one at a time.

enum { groupParameters = 64, pieceLength = 16 * blockThreads };

template <class In> struct Parameter {
  Array<In> values, grad;
  Array<Lane<In>> slots[2];
  Array<i64> steps;
  i64 size, firstPiece;
};

// A rule is made from the op's attributes in their order, the rate and the number of the step.
template <class T> inline T decayed(T grad, T value, T decay) { return decay == 0 ? grad : grad + decay * value; }

template <class T> struct SGDUpdate {
  T rate, decay;
  static SGDUpdate of(const f64* a, f64 rate, f64) { return {T(rate), T(a[0])}; }
  T apply(T value, T grad, const Array<T>*, i64) const { return value - rate * decayed(grad, value, decay); }
};

template <class T> struct MomentumUpdate {
  T rate, decay, kept;
  bool nesterov;
  static MomentumUpdate of(const f64* a, f64 rate, f64) { return {T(rate), T(a[0]), T(a[1]), a[2] != 0}; }

  T apply(T value, T grad, const Array<T>* slots, i64 i) const {
    grad = decayed(grad, value, decay);
    const T velocity = slots[0][i] = kept * slots[0][i] + grad;
    return value - rate * (nesterov ? grad + kept * velocity : velocity);
  }
};

template <class T> struct RMSPropUpdate {
  T rate, decay, kept, alpha, gain, epsilon;
  static RMSPropUpdate of(const f64* a, f64 rate, f64) { return {T(rate), T(a[0]), T(a[1]), T(a[2]), T(1 - a[2]), T(a[3])}; }

  T apply(T value, T grad, const Array<T>* slots, i64 i) const {
    grad = decayed(grad, value, decay);
    const T square = slots[0][i] = alpha * slots[0][i] + gain * grad * grad;
    T step = grad / (sqrt(square) + epsilon);
    if (kept != 0) step = slots[1][i] = step + kept * slots[1][i];
    return value - rate * step;
  }
};

template <class T> struct AdamUpdate {
  T gain1, beta2, gain2, epsilon, decay, shrink, stepSize, unbias;

  static AdamUpdate of(const f64* a, f64 rate, f64 step) {
    const bool decoupled = a[4] != 0;
    return {T(1 - a[0]), T(a[1]), T(1 - a[1]), T(a[2]), T(decoupled ? 0 : a[3]), T(decoupled ? 1 - rate * a[3] : 1),
            T(rate / (1 - pow(a[0], step))), T(1 / sqrt(1 - pow(a[1], step)))};
  }

  T apply(T value, T grad, const Array<T>* slots, i64 i) const {
    grad = decayed(grad, value, decay);
    const T mean = slots[0][i] = slots[0][i] + gain1 * (grad - slots[0][i]);
    const T square = slots[1][i] = beta2 * slots[1][i] + gain2 * grad * grad;
    return shrink * value - stepSize * (mean / (sqrt(square) * unbias + epsilon));
  }
};

template <template <class> class Rule, class In> struct Update {
  Guard guard;
  Array<f64> rate;
  f64 attributes[5];
  i64 count, pieces;
  Parameter<In> parameters[groupParameters];

  void run() const {
    SHARED(rule, Rule<Lane<In>>);
    if (guard.tripped()) return;
    EACH_BLOCK(piece, pieces) {
      int index = 0;
      while (index + 1 < count && parameters[index + 1].firstPiece <= piece) index++;
      const Parameter<In> p = parameters[index];
      if (threadIdx.x == 0) rule = Rule<Lane<In>>::of(attributes, rate[0], f64(p.steps[0] + 1));
      __syncthreads();
      const i64 from = (piece - p.firstPiece) * pieceLength, to = Minimum(p.size, from + pieceLength);
      for (i64 i = from + threadIdx.x; i < to; i += blockThreads) p.values.set(i, rule.apply(p.values.get(i), p.grad.get(i), p.slots, i));
      __syncthreads();
    }
  }
};

// The counts move in a launch of their own, after every block has read them.
struct CountSteps {
  Guard guard;
  i64 count;
  Array<i64> steps[groupParameters];

  void run() const {
    if (guard.tripped()) return;
    EACH(i, count) steps[i][0]++;
  }
};
