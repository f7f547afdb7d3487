// dv-gpu-check: the runner in the bundle that scripts/gpu-check makes.

#include "Answers.h"
#include "Timing.h"
#include "dv/Simulator/Simulator.h"

#include <cstdio>
#include <fstream>
#include <set>

using namespace dv::rt;
namespace fs = std::filesystem;

static std::set<fs::path> list(const fs::path &folder,
                               std::string_view extension) {
  std::set<fs::path> paths;
  for (const fs::path &path : fs::directory_iterator(folder))
    if (path.extension() == extension)
      paths.insert(path);
  return paths;
}

static bool checkCases(const fs::path &bundle) {
  int passed = 0, failed = 0;
  for (const fs::path &folder : list(bundle / "cases", "")) {
    std::string problem = checkCase(folder);
    ++(problem.empty() ? passed : failed);
    if (!problem.empty())
      std::printf("FAIL %s: %s\n", folder.filename().c_str(), problem.c_str());
  }
  std::printf("%d models passed, %d failed\n\n", passed, failed);
  std::fflush(stdout);
  return failed == 0;
}

static void timeKernels(const fs::path &bundle) {
  std::set<fs::path> kernels = list(bundle / "kernels", ".dvm");
  Target target = readProgram(bundle / "kernels/add.dvm").target;
  if (target == Target::CudaSim)
    std::printf("This GPU is simulated, so the times mean nothing.\n");
  double copy = measureCopyBandwidth(target);
  std::printf("A copy moves %.0f GB/s.\n\n%-22s %10s %8s %8s\n", copy / 1e9,
              "Kernel", "ms", "Of copy", "TFLOP/s");
  for (const fs::path &path : kernels) {
    Timing timing = timeProgram(readProgram(path));
    bool lacksCublas =
        path.stem().string().ends_with("cublas") && timing.libraryCalls == 0;
    std::printf("%-22s %10.3f %7.0f%% %8.2f%s\n", path.stem().c_str(),
                timing.kernelMs, 1e5 * timing.bytes / timing.kernelMs / copy,
                timing.flops / timing.kernelMs / 1e9,
                lacksCublas ? "  (generated, and not cuBLASLt's)" : "");
  }
}

/// It also leaves the times in a file, for the script that times XLA.
static void timeModels(const fs::path &bundle) {
  constexpr std::array<int64_t, 3> kBatches = {1, 8, 64};
  std::ofstream table(bundle / "times.tsv");
  std::printf("\n%-30s %5s %10s %12s\n", "Model and precision", "Batch",
              "Host, ms", "Resident, ms");
  for (const fs::path &path : list(bundle / "models", ".dvm")) {
    Program program = readProgram(path);
    size_t count = program.target == Target::CudaSim ? 1 : kBatches.size();
    std::string name = path.stem();
    for (auto [batch, hostMs, residentMs] :
         timeRequests(std::move(program), std::span(kBatches).first(count))) {
      std::printf("%-30s %5jd %10.3f %12.3f\n", name.c_str(), batch, hostMs,
                  residentMs);
      table << join(name, "\t", batch, "\t", hostMs, "\t", residentMs, "\n");
    }
  }
}

static bool writeBlank(const char *from, const char *to) {
  Program program = readProgram(from);
  blankWeights(program);
  std::ofstream file(to, std::ios::binary);
  writeProgram(program, [&](std::string_view bytes) { file << bytes; });
  return file.flush().good();
}

int main(int argc, char **argv) try {
  cuda::enableSimulator();
  if (argc == 4 && argv[1] == std::string_view("--blank"))
    return writeBlank(argv[2], argv[3]) ? 0 : 1;
  if (argc == 3 && argv[1] == std::string_view("--profile"))
    return std::puts(timeProgram(readProgram(argv[2])).json.c_str()) < 0;
  if (argc != 2) {
    std::fputs("usage: dv-gpu-check BUNDLE | --profile FILE.dvm | --blank "
               "FROM.dvm TO.dvm\n",
               stderr);
    return 2;
  }
  bool passed = checkCases(argv[1]);
  timeKernels(argv[1]);
  timeModels(argv[1]);
  return passed ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "dv-gpu-check: %s\n", error.what());
  return 1;
}
