// What the stand-in's driver and the kernels that it runs know of each other.
#pragma once

struct Index { unsigned x, y, z; };

struct Machine {
  Index thread, block, grid;
  void (*barrier)(int line);
  unsigned (*shuffle)(unsigned members, unsigned word, int laneMask, int line);
  void* (*memory)(unsigned long long address, unsigned long bytes, unsigned long alignment);
  void* (*shared)(const void* site, unsigned long bytes);
};

struct Entry {
  unsigned long argumentBytes;
  void (*run)(const void* arguments);
};
