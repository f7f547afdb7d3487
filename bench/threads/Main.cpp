// dv-throughput FILE.dvm REQUESTS.jsonl [SECONDS]
//
// For each request, prints how many calls a second one thread and two threads
// get from one loaded model, and what a call allocates in steady state. Kernels
// run on their caller's thread, so that any gain comes from overlapping calls.

#include "Allocations.h"
#include "dv/Runtime/Serving.h"

#include <algorithm>
#include <iostream>
#include <latch>
#include <numeric>
#include <thread>

using namespace dv::rt;
using Clock = std::chrono::steady_clock;

static constexpr int kWarmUps = 2;

static double measureRate(Instance &instance, const Request &request,
                          int threadCount, std::chrono::duration<double> span) {
  std::vector<double> rates(threadCount);
  std::latch warm(threadCount);
  std::vector<std::jthread> threads;
  threads.reserve(threadCount);
  for (double &rate : rates)
    threads.emplace_back([&] {
      std::vector<Tensor> inputs, outputs;
      inputs.reserve(request.inputs.size());
      for (const Tensor &input : request.inputs)
        inputs.push_back(input.clone());
      for (int i = 0; i < kWarmUps; ++i)
        instance.run(*request.entry, inputs, outputs);
      warm.arrive_and_wait();
      auto start = Clock::now();
      double calls = 0;
      std::chrono::duration<double> taken{};
      for (; taken < span; taken = Clock::now() - start, ++calls)
        instance.run(*request.entry, inputs, outputs);
      rate = calls / taken.count();
    });
  threads.clear();
  return std::reduce(rates.begin(), rates.end());
}

static double measureAllocations(Instance &instance, const Request &request) {
  constexpr int kCalls = 4;
  std::vector<Tensor> outputs;
  for (int i = 0; i < kWarmUps; ++i)
    instance.run(*request.entry, request.inputs, outputs);
  int64_t before = countAllocations();
  for (int i = 0; i < kCalls; ++i)
    instance.run(*request.entry, request.inputs, outputs);
  return static_cast<double>(countAllocations() - before) / kCalls;
}

int main(int argc, char **argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: dv-throughput FILE.dvm REQUESTS.jsonl [SECONDS]\n";
    return 2;
  }
  // Rounds alternate, so that a change in the machine's load touches both.
  constexpr int kRounds = 3;
  std::chrono::duration<double> span(argc == 4 ? std::stod(argv[3]) : 1);
  Instance instance(readProgram(argv[1]), {.threads = 1});
  std::unique_ptr<std::istream> requests = openRequests(argv[2]);
  for (std::string text; readRequestText(*requests, text);) {
    Request request = parseRequest(instance.getEntries(), text);
    double allocations = measureAllocations(instance, request);
    std::array<double, kRounds> one{}, two{};
    for (int round = 0; round < kRounds; ++round) {
      one[round] = measureRate(instance, request, 1, span);
      two[round] = measureRate(instance, request, 2, span);
    }
    std::ranges::sort(one);
    std::ranges::sort(two);
    bool hasBatch = !request.inputs.empty() && request.inputs[0].getRank() > 0;
    std::cout << "{\"batch\": " << (hasBatch ? request.inputs[0].dim(0) : 1)
              << ", \"one_thread\": " << one[kRounds / 2]
              << ", \"two_threads\": " << two[kRounds / 2]
              << ", \"allocations\": " << allocations << "}\n";
  }
} catch (const std::exception &error) {
  std::cerr << "dv-throughput: " << error.what() << '\n';
  return 1;
}
