// `dv run` and `dv bench`.

#include "Serve.h"

#include "Bench.h"
#include "Process.h"
#include "llvm/Support/MemoryBuffer.h"

#include <iostream>

using namespace dv;
using namespace dv::tool;

static std::string answerRequest(Runner &runner, const std::string &text,
                                 const Options &options) {
  rt::Request request;
  {
    RequestScope scope;
    request = rt::parseRequest(runner.getEntries(), text);
  }
  // This may compile.
  rt::Instance &instance = runner.prepare(request);
  if (options.command == Command::Bench)
    return timeRequest(instance, request, options);
  RequestScope scope;
  return rt::formatAnswer(
      *request.entry, instance.run(*request.entry, std::move(request.inputs)));
}

static bool answerRequests(Runner &runner, const Options &options) {
  std::unique_ptr<std::istream> requests = rt::openRequests(options.requests);
  bool allSucceeded = true;
  for (std::string text; rt::readRequestText(*requests, text);) {
    std::string line;
    try {
      line = answerRequest(runner, text, options);
    } catch (const std::exception &error) {
      line = rt::formatError(error.what());
      allSucceeded = false;
    }
    // A client on a pipe waits for each answer.
    if (!(std::cout << line << '\n' << std::flush))
      rt::fail("cannot write the answers: ", std::strerror(errno));
  }
  return allSucceeded;
}

static rt::Tensor readNpy(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  try {
    if (!file)
      rt::fail(file.getError().message());
    return rt::decodeNpy((*file)->getBuffer());
  } catch (const rt::Error &error) {
    rt::fail("cannot read '", path, "': ", error.what());
  }
}

/// An output's name as one file name, whatever characters it has.
static std::string getFileName(llvm::StringRef output) {
  std::string name;
  for (char c : output)
    name += c == '/' || c == '%' || c == '\0'
                ? "%" + llvm::toHex(llvm::StringRef(&c, 1))
                : std::string(1, c);
  return name + ".npy";
}

static void answerArrays(Runner &runner, const Options &options) {
  const std::vector<std::string> &entries = options.pipeline.entries;
  const rt::Function &entry =
      rt::findEntry(runner.getEntries(), entries.size() == 1 ? entries[0] : "");
  std::vector<rt::Tensor> inputs;
  inputs.reserve(entry.inputs.size());
  for (const rt::Port &port : entry.inputs)
    inputs.push_back(port.defaultValue.value_or(rt::Tensor()));
  for (const auto &[name, path] : options.inputs) {
    auto port = std::ranges::find(entry.inputs, name, &rt::Port::name);
    if (port == entry.inputs.end())
      rt::failOnInput(entry, name);
    inputs[port - entry.inputs.begin()] = readNpy(path);
  }
  for (auto [port, input] : llvm::zip(entry.inputs, inputs))
    if (!input)
      rt::fail("the input '", port.name,
               "' is missing; pass --input=", port.name, "=FILE.npy");

  rt::Request request{&entry, inputs};
  rt::Instance &instance = runner.prepare(request);
  RequestScope scope;
  std::vector<std::string> files;
  for (const rt::Tensor &output : instance.run(*request.entry, inputs))
    files.push_back(rt::encodeNpy(output));
  for (auto [port, bytes] : llvm::zip(request.entry->outputs, files))
    writeText(options.output + "/" + getFileName(port.name), bytes);
}

bool tool::serve(Runner &&runner, const Options &options) {
  if (!options.loadState.empty())
    runner.getStateOwner().loadState(options.loadState);
  bool succeeded = true;
  if (!options.requests.empty())
    succeeded = answerRequests(runner, options);
  else if (options.command == Command::Bench)
    timeMadeUpRequests(runner, options);
  else
    answerArrays(runner, options);
  if (!options.saveState.empty())
    runner.getStateOwner().saveState(options.saveState);
  return succeeded;
}
