// Times compiled kernels and models on made-up numbers.

#ifndef DV_BENCH_GPU_TIMING_H
#define DV_BENCH_GPU_TIMING_H

#include "dv/Runtime/Program.h"

/// Makes each large float32 constant zero, so that a file compresses well.
void blankWeights(dv::rt::Program &program);

/// The bytes that a copy within the GPU reads and writes in a second.
double measureCopyBandwidth(dv::rt::Target target);

struct Timing {
  /// Of a request with its transfers, and of its kernels alone.
  double requestMs = 0, kernelMs = 0;
  /// The inputs' and outputs' sizes, and the products' work.
  double bytes = 0, flops = 0;
  int64_t libraryCalls = 0;
  /// As `dv bench --profile --json` prints it.
  std::string json;
};

/// Fills in blank weights first. A dynamic extent is 8.
Timing timeProgram(dv::rt::Program program);

#endif // DV_BENCH_GPU_TIMING_H
