// Retargets CUDA kernels to the CPU, for the simulated driver.
//
// libdevice has been inlined by now, so NVIDIA's own exp and tanh are what run.
// A thread becomes a coroutine, which suspends wherever it meets other threads:
//
//   an access to device memory    =>   the driver checks and maps the address
//   tid.x, ctaid.x and the like   =>   a field of rt::SimulatedThread
//   barrier, shuffle, ballot      =>   llvm.coro.suspend
//   cp.async, fences, atomics     =>   a request to the driver
//   ldmatrix, mma                 =>   a request, and then a suspension
//   other NVVM intrinsics         =>   plain LLVM, from Instructions.cpp

#include "Cuda/Simulation.h"

#include "Cuda/Instructions.h"
#include "Native.h"
#include "dv/Runtime/KernelABI.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace dv;
using Thread = rt::SimulatedThread;
using Request = Thread::Request;

namespace {

class Retargeter {
public:
  explicit Retargeter(Module &module) : b(module.getContext()) {
    auto *type = ArrayType::get(b.getInt8Ty(), sizeof(Thread));
    thread = new GlobalVariable(
        module, type, /*isConstant=*/false, GlobalValue::ExternalLinkage,
        Constant::getNullValue(type), rt::kSimulatorSymbol);
    thread->setAlignment(Align(alignof(Thread)));
  }

  Error retarget(Function &function) {
    // What was inferred about memory no longer holds once the driver is called.
    function.setAttributes({});
    frame = nullptr;
    exit = nullptr;
    ownOperands = nullptr;
    for (Instruction *instruction :
         to_vector(make_pointer_range(instructions(function))))
      if (Error error = visit(*instruction))
        return error;
    for (BasicBlock &block : function)
      if (exit && &block != exit && isa<ReturnInst>(block.getTerminator()))
        ReplaceInstWithInst(block.getTerminator(), BranchInst::Create(exit));
    return Error::success();
  }

private:
  Error visit(Instruction &instruction) {
    b.SetInsertPoint(&instruction);
    if (auto *load = dyn_cast<LoadInst>(&instruction))
      check(load->getOperandUse(LoadInst::getPointerOperandIndex()),
            load->getType(), load->getAlign(), Request::Read);
    else if (auto *store = dyn_cast<StoreInst>(&instruction))
      check(store->getOperandUse(StoreInst::getPointerOperandIndex()),
            store->getValueOperand()->getType(), store->getAlign(),
            Request::Write);
    else if (auto *call = dyn_cast<CallInst>(&instruction))
      return visitCall(*call);
    else if (auto *atomic = dyn_cast<AtomicRMWInst>(&instruction);
             atomic && isForWholeDevice(*atomic))
      check(atomic->getOperandUse(AtomicRMWInst::getPointerOperandIndex()),
            atomic->getType(), atomic->getAlign(), Request::Atomic);
    else if (auto *fence = dyn_cast<FenceInst>(&instruction);
             fence && isForWholeDevice(*fence) &&
             fence->getOrdering() == AtomicOrdering::AcquireRelease)
      request(Request::Fence, {});
    else if (instruction.mayReadOrWriteMemory())
      return unknown(instruction.getOpcodeName());
    return Error::success();
  }

  static Error unknown(StringRef what) {
    return createStringError("cuda-sim cannot run '" + what +
                             "'; use --target=cuda on a GPU");
  }

  bool isForWholeDevice(const Instruction &atomic) {
    return getAtomicSyncScopeID(&atomic) ==
           b.getContext().getOrInsertSyncScopeID("device");
  }

  static bool isLocal(Value *pointer) {
    SmallVector<const Value *> objects;
    getUnderlyingObjects(pointer, objects, nullptr, /*MaxLookup=*/0);
    return all_of(objects, IsaPred<AllocaInst, GlobalVariable>);
  }

  /// Whether it leads to the launch's parameters, which are the host's.
  static bool isParameter(const Use &pointer) {
    const BasicBlock *block = cast<Instruction>(pointer.getUser())->getParent();
    return block->isEntryBlock() && block->getParent()->hasExternalLinkage();
  }

  Value *getField(size_t offset) {
    return b.CreateConstGEP1_64(b.getInt8Ty(), thread, offset);
  }

  Value *callDriver(size_t field, ArrayRef<Value *> arguments) {
    auto types =
        map_to_vector(arguments, [](Value *x) { return x->getType(); });
    return b.CreateCall(FunctionType::get(b.getPtrTy(), types, false),
                        b.CreateLoad(b.getPtrTy(), getField(field)), arguments);
  }

  /// Sends an access to device memory through the driver. The back end splits
  /// a vector into the pieces that its stated alignment allows.
  void check(Use &pointer, Type *accessed, Align alignment, Request kind) {
    if (isLocal(pointer) || isParameter(pointer))
      return;
    uint64_t bytes = thread->getDataLayout().getTypeStoreSize(accessed);
    pointer.set(callDriver(
        offsetof(Thread, access),
        {b.CreatePtrToInt(pointer, b.getInt64Ty()), b.getInt64(bytes),
         b.getInt64(std::min(bit_floor(bytes), alignment.value())),
         b.getInt32(to_underlying(kind))}));
  }

  Value *getOwnOperand(unsigned number) {
    constexpr unsigned kMostOperands = 10;
    if (!ownOperands) {
      IRBuilder<>::InsertPointGuard guard(b);
      b.SetInsertPoint(b.GetInsertBlock()->getParent()->front().begin());
      ownOperands =
          b.CreateAlloca(ArrayType::get(b.getInt64Ty(), kMostOperands));
    }
    return b.CreateConstGEP1_32(b.getInt64Ty(), ownOperands, number);
  }

  /// Each operand is an address or has 32 bits.
  Value *request(Request kind, ArrayRef<Value *> operands) {
    for (auto [i, operand] : enumerate(operands)) {
      Value *word = operand->getType()->isPointerTy()
                        ? b.CreatePtrToInt(operand, b.getInt64Ty())
                        : b.CreateZExt(b.CreateBitCast(operand, b.getInt32Ty()),
                                       b.getInt64Ty());
      b.CreateStore(word, getOwnOperand(i));
    }
    return callDriver(offsetof(Thread, access),
                      {b.CreatePtrToInt(getOwnOperand(0), b.getInt64Ty()),
                       b.getInt64(0), b.getInt64(0),
                       b.getInt32(to_underlying(kind))});
  }

  /// Makes a kernel a coroutine, whose every way out returns its frame.
  void addFrame(Function &kernel) {
    IRBuilder<>::InsertPointGuard guard(b);
    kernel.setPresplitCoroutine();
    b.SetInsertPointPastAllocas(&kernel);
    Value *null = Constant::getNullValue(b.getPtrTy()),
          *id = b.CreateIntrinsic(Intrinsic::coro_id,
                                  {b.getInt32(0), null, null, null}),
          *size = b.CreateIntrinsic(Intrinsic::coro_size, b.getInt64Ty(), {});
    frame = b.CreateIntrinsic(
        Intrinsic::coro_begin,
        {id, callDriver(offsetof(Thread, allocateFrame), size)});
    exit = BasicBlock::Create(b.getContext(), "", &kernel);
    b.SetInsertPoint(exit);
    b.CreateIntrinsic(
        Intrinsic::coro_end,
        {frame, b.getFalse(), ConstantTokenNone::get(b.getContext())});
    b.CreateRet(frame);
  }

  /// Hands the thread to the driver, with the words for its `mask`, `value` and
  /// `lane`. Gives the `value` that it gets back.
  Value *wait(CallInst &call, Thread::Wait reason, ArrayRef<Value *> operands) {
    if (!frame)
      addFrame(*call.getFunction());
    b.CreateStore(b.getInt32(to_underlying(reason)),
                  getField(offsetof(Thread, wait)));
    b.CreateStore(b.getInt32(++sites), getField(offsetof(Thread, site)));
    for (auto [field, operand] :
         zip(std::array{offsetof(Thread, mask), offsetof(Thread, value),
                        offsetof(Thread, lane)},
             operands))
      b.CreateStore(operand, getField(field));
    BasicBlock *before = call.getParent(),
               *after = before->splitBasicBlock(&call);
    before->getTerminator()->eraseFromParent();
    b.SetInsertPoint(before);
    Value *state = b.CreateIntrinsic(
        Intrinsic::coro_suspend,
        {ConstantTokenNone::get(b.getContext()), b.getFalse()});
    b.CreateSwitch(state, exit)->addCase(b.getInt8(0), after);
    b.SetInsertPoint(&call);
    return b.CreateLoad(b.getInt32Ty(), getField(offsetof(Thread, value)));
  }

  /// Null if `name` is no copy or matrix instruction that is modelled.
  Value *emitRequest(CallInst &call, StringRef name) {
    auto kind =
        StringSwitch<std::optional<Request>>(name)
            .Case("cp.async.cg.shared.global.16", Request::CopyAsync)
            .Case("cp.async.cg.shared.global.16.s", Request::CopyAsync)
            .Case("cp.async.commit.group", Request::CommitCopies)
            .Case("cp.async.wait.group", Request::WaitForCopies)
            .Case("ldmatrix.sync.aligned.m8n8.x4.b16.p3", Request::LoadMatrices)
            .Case("mma.m16n8k8.row.col.tf32", Request::MultiplyTf32)
            .Case("mma.m16n8k16.row.col.f32.f32", Request::MultiplyF16)
            .Case("mma.m16n8k16.row.col.bf16", Request::MultiplyBf16)
            .Default(std::nullopt);
    if (!kind)
      return nullptr;
    auto operands = to_vector_of<Value *>(call.args());
    if (kind == Request::CopyAsync && operands.size() == 2)
      operands.push_back(b.getInt32(16));
    Value *done = request(*kind, operands);
    if (*kind < Request::LoadMatrices)
      return done;
    wait(call, Thread::Wait::Matrix, b.getInt32(UINT32_MAX));
    Value *results = PoisonValue::get(call.getType());
    for (auto [i, type] : enumerate(call.getType()->subtypes()))
      results =
          b.CreateInsertValue(results, b.CreateLoad(type, getOwnOperand(i)), i);
    return results;
  }

  /// Null if `name` does not involve other threads, or is not modelled.
  Value *emitCooperation(CallInst &call, StringRef name) {
    auto operand = [&](unsigned i) { return call.getArgOperand(i); };
    // Only a kernel is a coroutine.
    if (!call.getFunction()->hasExternalLinkage())
      return nullptr;
    if (name == "barrier.cta.sync.aligned.all" && operand(0) == b.getInt32(0))
      return wait(call, Thread::Wait::Barrier, {});
    if (name == "shfl.sync.idx.i32" &&
        operand(3) == b.getInt32(rt::kWarpSize - 1))
      return wait(call, Thread::Wait::Shuffle,
                  {operand(0), operand(1), operand(2)});
    if (name == "vote.ballot.sync")
      return wait(call, Thread::Wait::Ballot,
                  {operand(0), b.CreateZExt(operand(1), b.getInt32Ty())});
    return emitRequest(call, name);
  }

  /// LLVM makes these from neighbouring loads with a gap between them.
  Error splitMaskedLoad(CallInst &call) {
    auto *type = cast<FixedVectorType>(call.getType());
    auto *mask = dyn_cast<Constant>(call.getArgOperand(1));
    if (!mask)
      return unknown("a load under a mask that varies");
    Type *element = type->getElementType();
    uint64_t width = call.getDataLayout().getTypeStoreSize(element);
    Value *vector = call.getArgOperand(2);
    for (unsigned i = 0; i < type->getNumElements(); ++i) {
      if (!mask->getAggregateElement(i)->isOneValue())
        continue;
      LoadInst *load = b.CreateAlignedLoad(
          element, b.CreateConstGEP1_32(element, call.getArgOperand(0), i),
          commonAlignment(call.getParamAlign(0).valueOrOne(), i * width));
      cantFail(visit(*load));
      b.SetInsertPoint(&call);
      vector = b.CreateInsertElement(vector, load, i);
    }
    call.replaceAllUsesWith(vector);
    call.eraseFromParent();
    return Error::success();
  }

  /// A call that is not NVIDIA's runs on the CPU as it is, unless it would
  /// reach device memory unchecked.
  Error visitPortableCall(CallInst &call, StringRef name) {
    if (call.getIntrinsicID() == Intrinsic::masked_load)
      return splitMaskedLoad(call);
    bool takesDevicePointer = any_of(call.args(), [](Value *x) {
      return x->getType()->isPointerTy() && !isLocal(x);
    });
    if (isa<IntrinsicInst>(call) && call.mayReadOrWriteMemory() &&
        takesDevicePointer)
      return unknown(name);
    return Error::success();
  }

  Error visitCall(CallInst &call) {
    StringRef name;
    if (auto *assembly = dyn_cast<InlineAsm>(call.getCalledOperand())) {
      name = assembly->getAsmString().trim();
    } else {
      name = call.getCalledOperand()->getName();
      if (!name.consume_front("llvm.nvvm."))
        return visitPortableCall(call, name);
    }
    auto field = StringSwitch<std::optional<size_t>>(name)
                     .Case("read.ptx.sreg.tid.x", offsetof(Thread, threadId))
                     .Case("read.ptx.sreg.ctaid.x", offsetof(Thread, blockId))
                     .Case("read.ptx.sreg.ntid.x", offsetof(Thread, blockSize))
                     .Case("read.ptx.sreg.nctaid.x", offsetof(Thread, gridSize))
                     .Default(std::nullopt);
    Value *replacement = field ? b.CreateLoad(b.getInt32Ty(), getField(*field))
                               : emitCooperation(call, name);
    if (!replacement)
      replacement = codegen::emitInstruction(
          b, name, to_vector_of<Value *>(call.args()), call.getType());
    if (!replacement ||
        (!call.use_empty() && replacement->getType() != call.getType()))
      return unknown(name);
    if (!call.use_empty())
      call.replaceAllUsesWith(replacement);
    call.eraseFromParent();
    return Error::success();
  }

  IRBuilder<> b;
  GlobalVariable *thread;
  /// Of the function at hand, once it is a coroutine.
  Value *frame = nullptr;
  BasicBlock *exit = nullptr;
  Value *ownOperands = nullptr;
  uint32_t sites = 0;
};

} // namespace

/// Replaces `kernel` by an rt::SimulatedKernel that holds its code, after an
/// entry block that only loads the parameters.
static void unpackParameters(Function &kernel) {
  Module &module = *kernel.getParent();
  IRBuilder<> b(module.getContext());
  Function *entry =
      Function::Create(FunctionType::get(b.getPtrTy(), b.getPtrTy(), false),
                       GlobalValue::ExternalLinkage, "", &module);
  entry->takeName(&kernel);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", entry));
  std::string sizes;
  for (Argument &parameter : kernel.args()) {
    Value *slot = b.CreateConstGEP1_32(b.getPtrTy(), entry->getArg(0),
                                       parameter.getArgNo());
    parameter.replaceAllUsesWith(
        b.CreateLoad(parameter.getType(), b.CreateLoad(b.getPtrTy(), slot)));
    sizes += static_cast<char>(
        module.getDataLayout().getTypeStoreSize(parameter.getType()));
  }
  b.CreateGlobalString(sizes, entry->getName() + rt::kParametersSuffix)
      ->setLinkage(GlobalValue::ExternalLinkage);
  b.CreateBr(&kernel.front());
  entry->splice(entry->end(), &kernel);
  kernel.eraseFromParent();
  for (BasicBlock &block : *entry)
    if (auto *done = dyn_cast<ReturnInst>(block.getTerminator())) {
      b.SetInsertPoint(done);
      b.CreateRet(Constant::getNullValue(b.getPtrTy()));
      done->eraseFromParent();
    }
}

static void addResume(Module &module) {
  IRBuilder<> b(module.getContext());
  Function *resume = Function::Create(
      FunctionType::get(b.getVoidTy(), b.getPtrTy(), false),
      GlobalValue::ExternalLinkage, rt::kResumeSymbol, &module);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", resume));
  b.CreateIntrinsic(Intrinsic::coro_resume, {resume->getArg(0)});
  b.CreateRetVoid();
}

Expected<std::string> codegen::buildSimulation(Module &module) {
  auto machine = createCpuMachine(rt::getHostFeatures());
  if (!machine)
    return machine.takeError();
  // The driver's checks dominate the run time, so optimising gains little.
  (*machine)->setOptLevel(CodeGenOptLevel::None);
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  for (GlobalVariable &global : make_early_inc_range(module.globals()))
    if (global.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED) {
      if (!global.isDeclaration())
        return createStringError("cuda-sim has only dynamic shared memory");
      global.replaceAllUsesWith(ConstantExpr::getIntToPtr(
          ConstantInt::get(Type::getInt64Ty(module.getContext()),
                           Thread::kSharedBase),
          global.getType()));
      global.eraseFromParent();
    }
  for (Function &function : make_early_inc_range(module))
    if (function.getCallingConv() == CallingConv::PTX_Kernel)
      unpackParameters(function);

  Retargeter retargeter(module);
  for (Function &function : module)
    if (!function.isDeclaration())
      if (Error error = retargeter.retarget(function))
        return error;
  addResume(module);
  optimize(module, **machine, "coro-early,cgscc(coro-split),coro-cleanup");
  return linkSharedObject(
      emitFile(module, **machine, CodeGenFileType::ObjectFile));
}
