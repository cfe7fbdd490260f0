// PlainMatMul is for what cuBLAS cannot do: integers, and lengths beyond 32 bits.
template <class In> struct PlainMatMul {
  struct Operand { Array<In> data; i64 batchStride, rowStride, columnStride; };
  Array<In> out;
  Operand a, b;
  i64 size, rows, columns, depth;

  void run() const {
    typedef Wide<In> T;
    EACH(i, size) {
      const i64 batch = i / columns / rows;
      const i64 left = batch * a.batchStride + i / columns % rows * a.rowStride;
      const i64 right = batch * b.batchStride + i % columns * b.columnStride;
      T total = cast<T>(0);
      for (i64 k = 0; k < depth; k++)
        total = Add(total, Mul(cast<T>(a.data[left + k * a.columnStride]), cast<T>(b.data[right + k * b.rowStride])));
      out.set(i, total);
    }
  }
};
