// Compiled programs over the simulated driver: on unusual machines, and with
// faults planted in their kernels.

#include "Cuda/Simulation.h"
#include "Simulator/Gpu.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Runtime/Instance.h"

#include "mlir/Parser/Parser.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

#include <gmock/gmock.h>

using namespace dv;
using testing::HasSubstr;

namespace {

class Cuda : public testing::Test {
protected:
  void SetUp() override {
    rt::cuda::enableSimulator();
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    options.target = Target::CudaSim;
    options.architectures = {};
    options.show = [&](llvm::StringRef stage, auto print) {
      llvm::raw_string_ostream stream(stages[stage] = "");
      print(stream);
    };
  }
  void TearDown() override {
    rt::cuda::sim::getHardware() = {};
    EXPECT_EQ(rt::cuda::sim::takeLeaks(), "");
  }

  /// `body` computes %y from %x.
  rt::Program build(llvm::StringRef type, llvm::StringRef body) {
    std::string text =
        llvm::formatv("!x = tensor<{0}xf32>\n!y = tensor<*xf32>\n"
                      "func.func @f(%x: !x) -> !y {{ {1}\n return %y : !y }\n"
                      "dv.entry \"f\" = @f [\"x\"] -> [\"y\"]",
                      type, body);
    auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
    mlir::FailureOr<rt::Program> program;
    if (module)
      program = compile(*module, options);
    if (failed(program))
      rt::fail("it did not compile");
    return *program;
  }

  rt::Program buildSquare(llvm::StringRef type = "512x512") {
    return build(
        type,
        R"(%y = graph.op "MatMul"(%x, %x) {transpose_b = true} : (!x, !x) -> !y)");
  }
  rt::Program buildNegation() {
    return build("?", R"(%y = graph.op "Neg"(%x) : (!x) -> !y)");
  }

  static rt::Tensor run(rt::Instance &instance, const rt::Shape &shape) {
    rt::Tensor x = rt::Tensor::allocate(rt::DType::F32, shape);
    for (auto [i, value] : llvm::enumerate(x.values<float>()))
      value = std::sin(static_cast<float>(i));
    return instance.run(instance.getEntry(""), {x})[0];
  }

  /// The error, or else nothing.
  static std::string tryRun(const rt::Program &program, const rt::Shape &shape,
                            int device = 0) {
    try {
      rt::Instance instance(program, {.device = device});
      run(instance, shape);
      return "";
    } catch (const rt::Error &error) {
      return error.what();
    }
  }

  /// The error of the last program built, once `plant` has changed its code.
  std::string runPlanted(rt::Program program, const rt::Shape &shape,
                         llvm::function_ref<void(llvm::Module &)> plant) {
    llvm::LLVMContext llvm;
    llvm::SMDiagnostic problem;
    auto code = llvm::parseAssemblyString(stages["llvm"], problem, llvm);
    plant(*code);
    program.images[0].bytes = cantFail(codegen::buildSimulation(*code));
    return tryRun(program, shape);
  }

  /// The calls whose callee has `name` in its own, or the ops of that name.
  static std::vector<llvm::Instruction *> findAll(llvm::Module &code,
                                                  llvm::StringRef name) {
    std::vector<llvm::Instruction *> found;
    for (llvm::Function &function : code)
      for (llvm::Instruction &instruction : instructions(function)) {
        auto *call = dyn_cast<llvm::CallInst>(&instruction);
        if (call ? call->getCalledOperand()->getName().contains(name)
                 : name == instruction.getOpcodeName())
          found.push_back(&instruction);
      }
    return found;
  }

  /// Deletes each of the `count` such instructions in turn.
  void expectEachNeeded(const rt::Program &program, const rt::Shape &shape,
                        llvm::StringRef name, size_t count,
                        llvm::StringRef fault) {
    EXPECT_EQ(tryRun(program, shape), "");
    for (size_t victim = 0; victim < count; ++victim) {
      auto erase = [&](llvm::Module &code) {
        std::vector<llvm::Instruction *> found = findAll(code, name);
        ASSERT_EQ(found.size(), count);
        found[victim]->eraseFromParent();
      };
      EXPECT_THAT(runPlanted(program, shape, erase), HasSubstr(fault))
          << name.str() << victim;
    }
  }

  void expectEveryBarrierNeeded(llvm::StringRef type, const rt::Shape &shape,
                                llvm::StringRef body, size_t count) {
    expectEachNeeded(build(type, body), shape, "barrier", count,
                     "shared memory");
  }

  mlir::MLIRContext context;
  CompileOptions options;
  llvm::StringMap<std::string> stages;
  rt::cuda::sim::Hardware &hardware = rt::cuda::sim::getHardware();
};

} // namespace

TEST_F(Cuda, SaysWhatTheMachineLacks) {
  rt::Program program = buildNegation();
  EXPECT_EQ(tryRun(program, {3}, 1), "");
  EXPECT_THAT(tryRun(program, {3}, 2),
              HasSubstr("no GPU number 2; --device can be 0 to 1"));
  hardware.chip = 70;
  EXPECT_THAT(tryRun(program, {3}),
              HasSubstr("it is sm_70 and dv needs sm_75"));
  hardware.driverVersion = 10020;
  EXPECT_THAT(tryRun(program, {3}),
              HasSubstr("driver is too old: it is for CUDA 10.2"));
  hardware.devices = 0;
  EXPECT_THAT(tryRun(program, {3}), HasSubstr("the driver finds no GPU"));
}

TEST_F(Cuda, SurvivesRunningOutOfMemory) {
  hardware.memoryBytes = 1 << 20;
  rt::Instance instance(buildNegation());
  EXPECT_THAT(
      [&] { run(instance, {1 << 18}); },
      testing::ThrowsMessage<rt::Error>(HasSubstr("the GPU is out of memory")));
  // Each of these fits only once the pool has given up the one before.
  for (int64_t size : {120'000, 90'000, 110'000})
    EXPECT_EQ(run(instance, {size}).values<float>()[1], -std::sin(1.0F));
}

TEST_F(Cuda, PassesOverCodeForOtherChips) {
  rt::Program program = buildNegation();
  program.images.insert(program.images.begin(), {"sm_80", "not for this chip"});
  EXPECT_EQ(tryRun(program, {3}), "");
  program.images.pop_back();
  EXPECT_THAT(tryRun(program, {3}), HasSubstr("loading the kernels"));
}

TEST_F(Cuda, ResultsMayHaveSlotsAndDestinations) {
  for (int32_t destination : {-1, 0}) {
    rt::Program program = buildNegation();
    // A kernel that writes every element may claim any destination.
    program.kernels.at(0).destination = destination;
    rt::Function &entry = program.entries.at(0);
    entry.slotCount = 1;
    for (rt::Instruction &op : entry.body.instructions) {
      if (op.opcode != rt::Opcode::Launch)
        continue;
      op.slots = {0};
      // Its input then outlives it, and has to be copied.
      llvm::append_range(entry.body.releases, std::exchange(op.releases, {}));
    }
    rt::Instance instance(program);
    for (int64_t size : {100, 2, 0, 100, 1000}) {
      rt::Tensor answer = run(instance, {size});
      for (int64_t i = 0; i < size; ++i)
        ASSERT_FLOAT_EQ(answer.values<float>()[i],
                        -std::sin(static_cast<float>(i)));
    }
  }
}

TEST_F(Cuda, LeavesTheCallersContextAlone) {
  rt::Instance instance(buildNegation());
  run(instance, {2});
  EXPECT_EQ(rt::cuda::sim::getCurrent(), nullptr);
}

TEST_F(Cuda, SquareRootsAreExact) {
  build("?", R"(%y = graph.op "Sqrt"(%x) : (!x) -> !y)");
  EXPECT_THAT(stages["ptx"], HasSubstr("sqrt.rn.ftz.f32"));
}

TEST_F(Cuda, KernelsMayUseEveryRegister) {
  buildSquare();
  EXPECT_THAT(stages["ptx"], HasSubstr(".minnctapersm 1"));
}

TEST_F(Cuda, AnAnswerOutlivesItsInstance) {
  rt::Tensor answer;
  {
    rt::Instance instance(buildNegation());
    answer = run(instance, {2});
  }
  EXPECT_EQ(answer.values<float>()[1], -std::sin(1.0F));
}

TEST_F(Cuda, CublasTakesALargeLayerWithItsBias) {
  options.allowsTf32 = true;
  rt::Program program = build("?x512", R"(
      %w = dv.constant dense<0.25> : tensor<512x520xf32>
      %b = dv.constant dense<3.0> : tensor<520xf32>
      %z = graph.op "MatMul"(%x, %w) : (!x, tensor<512x520xf32>) -> !y
      %y = graph.op "BiasAdd"(%z, %b) : (!y, tensor<520xf32>) -> !y)");
  rt::Instance instance(program);
  for (auto [rows, libraryCalls] : {std::pair(8, 0), std::pair(1024, 1)}) {
    rt::Tensor answer = run(instance, {rows, 512});
    EXPECT_EQ(
        instance.getDeviceCounts().value_or(rt::DeviceCounts()).libraryCalls,
        libraryCalls);
    double sum = 0;
    for (int i = 512; i < 1024; ++i)
      sum += std::sin(i);
    EXPECT_NEAR(answer.values<float>()[520 + 7], 3 + sum / 4, 0.01);
  }
}

TEST_F(Cuda, AChipWithoutTensorCoresHasItsOwnModule) {
  options.target = Target::Cuda;
  rt::Program program = buildSquare("64x64");
  ASSERT_EQ(program.images.size(), 2);
  EXPECT_THAT(
      program.images[0].bytes,
      testing::AllOf(HasSubstr(".target sm_80"), HasSubstr("mma.sync")));
  EXPECT_THAT(program.images[1].bytes,
              testing::AllOf(HasSubstr(".target sm_75"),
                             testing::Not(HasSubstr("mma.sync"))));
}

TEST_F(Cuda, TensorCoresNeedTheirCopiesWaitedFor) {
  options.tile = "32x32";
  rt::Program program = buildSquare("32x512");
  expectEachNeeded(program, {32, 512}, "cp.async.wait", 1,
                   "before its cp.async was waited for");
  auto allowOneMore = [](llvm::Module &code) {
    llvm::Instruction *wait = findAll(code, "cp.async.wait").at(0);
    auto *groups = cast<llvm::ConstantInt>(wait->getOperand(0));
    wait->setOperand(
        0, llvm::ConstantInt::get(groups->getType(), groups->getValue() + 1));
  };
  EXPECT_THAT(runPlanted(program, {32, 512}, allowOneMore),
              HasSubstr("before its cp.async was waited for"));
}

TEST_F(Cuda, ASplitDepthNeedsBothFences) {
  options.tile = "32x32";
  options.splits = 3;
  expectEachNeeded(buildSquare("40x512"), {40, 512}, "fence", 2,
                   "device memory");
}

TEST_F(Cuda, AProductNeedsEachOfItsBarriers) {
  expectEveryBarrierNeeded("40x40", {40, 40},
                           R"(%y = graph.op "MatMul"(%x, %x) : (!x, !x) -> !y)",
                           2);
}

TEST_F(Cuda, ATransposeNeedsEachOfItsBarriers) {
  expectEveryBarrierNeeded("?x?", {300, 300}, R"(
      %order = dv.constant dense<[1, 0]> : tensor<2xi32>
      %y = graph.op "Transpose"(%x, %order) : (!x, tensor<2xi32>) -> !y)",
                           2);
}

TEST_F(Cuda, ALongRowNeedsEachOfItsBarriers) {
  expectEveryBarrierNeeded("?x3000", {70, 3000}, R"(
      %axis = dv.constant dense<1> : tensor<i32>
      %y = graph.op "Sum"(%x, %axis) : (!x, tensor<i32>) -> !y)",
                           2);
}

TEST_F(Cuda, TheSimulatorRefusesWhatItDoesNotModel) {
  for (llvm::StringRef body :
       {"%old = cmpxchg ptr %p, i32 0, i32 1 monotonic monotonic",
        "call void asm \"trap;\", \"\"()",
        "%lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()",
        "call void @llvm.memset(ptr %p, i8 0, i64 9, i1 0)"}) {
    llvm::LLVMContext llvm;
    llvm::SMDiagnostic problem;
    auto code = llvm::parseAssemblyString(
        ("define ptx_kernel void @k(ptr %p) {\n" + body + "\nret void\n}")
            .str(),
        problem, llvm);
    ASSERT_TRUE(code) << problem.getMessage().str();
    EXPECT_THAT(toString(codegen::buildSimulation(*code).takeError()),
                HasSubstr("cannot run"));
  }
}
