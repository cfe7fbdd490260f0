// The arguments in a CUDA graph never change, so its checks are numbered from 1 in every
// replay, and marked by the top bit. This follows a replay, and gives its fault a true serial.
struct Renumber {
  Array<u64> record;
  u64 earlier;

  void run() const {
    EACH(i, 1) {
      if (record[0] >> 63) record[0] = (record[0] << 1 >> 1) + earlier;
    }
  }
};
