// Answers requests on stdin with a .dvm file, using the runtime and nothing
// else: dv-runtime-only FILE.dvm [THREADS]. Each thread answers all of them.

#include "dv/Runtime/Serving.h"
#include "dv/Simulator/Simulator.h"

#include <iostream>
#include <thread>

using namespace dv::rt;

int main(int argc, char **argv) {
  if (argc < 2)
    return 2;
  cuda::enableSimulator();
  Instance instance(readProgram(argv[1]));
  std::vector<std::string> requests, printed(argc > 2 ? std::stoi(argv[2]) : 1);
  for (std::string text; readRequestText(std::cin, text);)
    requests.push_back(text);
  std::vector<std::jthread> threads;
  threads.reserve(printed.size());
  for (std::string &own : printed)
    threads.emplace_back([&] {
      for (const std::string &text : requests)
        own += answer(instance, text) + '\n';
    });
  threads.clear();
  for (const std::string &own : printed)
    std::cout << own;
}
