// Times compiled kernels and models on made-up numbers.

#ifndef DV_BENCH_GPU_TIMING_H
#define DV_BENCH_GPU_TIMING_H

#include "dv/Runtime/Program.h"

/// Makes each large constant of floats zero, so that a file compresses well.
void blankWeights(dv::rt::Program &program);

/// The bytes that a copy within the GPU reads and writes in a second.
double measureCopyBandwidth(dv::rt::Target target);

struct Timing {
  double kernelMs = 0;
  /// The inputs' and outputs' sizes, and the products' work.
  double bytes = 0, flops = 0;
  int64_t libraryCalls = 0;
  /// As `dv bench --profile --json` prints it.
  std::string json;
};

/// Fills in blank weights first. A dynamic extent is 8.
Timing timeProgram(dv::rt::Program program);

struct RequestTiming {
  int64_t batch;
  /// With the inputs and outputs in host memory, and in the GPU's.
  double hostMs, residentMs;
};

/// Fills in blank weights first. Each batch is the size of every dynamic
/// extent.
std::vector<RequestTiming> timeRequests(dv::rt::Program program,
                                        std::span<const int64_t> batches);

#endif // DV_BENCH_GPU_TIMING_H
