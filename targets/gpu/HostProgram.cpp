#include "targets/gpu/HostProgram.h"

#include "targets/cpu/HostProgram.h"
#include "targets/gpu/Schedules.h"
#include "targets/kernels/Uses.h"

#include <llvm/ADT/StringExtras.h>

namespace onnxrule::gpu {

using namespace stage;
using emit::Values;
using mlir::Value;

namespace {

/// A scalar as the low bits of a word, which is how kernels take it.
Expr asWord(Expr value) {
  if (value->type == DType::Bool)
    return cast(value, DType::I64);
  int bytes = byteSize(value->type);
  DType bits = bytes == 1 ? DType::U8 : bytes == 2 ? DType::U16 : bytes == 4 ? DType::U32 : DType::I64;
  return cast(bitcast(value, bits), DType::I64);
}

class DeviceHostEmitter : public cpu::HostEmitter {
public:
  DeviceHostEmitter(cpu::Module &module, Kernels &kernels, Program &program, const Placement &placement, bool optimize,
                    Compiled &result)
      : HostEmitter(module, program, noTiles, result.host,
                    {[&](const Tensor *tensor) { return placement.onHost.contains(tensor); }}),
        kernels(kernels), placement(placement), optimize(optimize), result(result),
        device{kernels::planMemory(program, {[&](const Tensor *tensor) { return placement.onDevice.contains(tensor); },
                                             /*holdsOutputs=*/false}),
               "onnxrule_device_reserve", "onnxrule_device_swap_slots"} {
    memories.push_back(&device);
  }

  void recordNeeds() {
    result.usesDevice = usesDevice();
    result.arenaBytes = device.plan.arenaBytes;
    result.slotCount = device.plan.slotCount;
    result.weightOffset = compiled.weightBytes;
    result.weightBytes = device.weightBytes;
    for (auto [offset, bytes] : device.weights)
      compiled.weights.push_back({result.weightOffset + offset, bytes});
    compiled.weightBytes += device.weightBytes;
    result.launchOnDevice.resize(compiled.launchNames.size());
  }

private:
  static inline const cpu::TilePlans noTiles;

  [[nodiscard]] bool usesDevice() const { return !placement.onDevice.empty(); }
  [[nodiscard]] bool isOnHost(const Tensor *tensor) const {
    return tensor->isConstant() || placement.onHost.contains(tensor);
  }
  [[nodiscard]] bool isOnDevice(const Tensor *tensor) const {
    return tensor->isConstant() || placement.onDevice.contains(tensor);
  }

  /// Any of the runtime's functions for the device may learn that the run has failed.
  Value callDevice(llvm::StringRef name, mlir::Type type, mlir::ValueRange arguments) {
    Value value = callRuntime(("onnxrule_device_" + name).str(), type, arguments);
    mayHaveFailed = true;
    stopIfFailed();
    return value;
  }

  void begin() override {
    if (!usesDevice())
      return;
    Value frame = callDevice("begin", module.pointerType(), {});
    auto field = [&](size_t offset) {
      return loadWord(module.pointerType(), frame, static_cast<int64_t>(offset / sizeof(int64_t)));
    };
    device.arena = field(offsetof(runtime::DeviceFrame, arena));
    device.weightStart = field(offsetof(runtime::DeviceFrame, weights));
    status = field(offsetof(runtime::DeviceFrame, status));
  }

  void fetch(Expr handle) {
    if (usesDevice())
      callDevice("fetch", nullptr, {evaluate(handle)});
  }

  Value callHost(Expr call) override {
    if (!usesDevice())
      return HostEmitter::callHost(call);
    // This may be inside a loop of an expression, which cannot return.
    if (call->text == "image_decode")
      callRuntime("onnxrule_device_fetch", nullptr, {emit(call->operands[0])});
    if (call->text != "sequence_stack")
      return HostEmitter::callHost(call);
    mayHaveFailed = true;
    return callRuntime("onnxrule_device_sequence_stack", module.wordType(), {emit(call->operands[0])});
  }

  void copy(Tensor *tensor, Memory &memory, Value target) override {
    bool toHost = &memory == &host;
    if (toHost && isOnHost(tensor))
      return HostEmitter::copy(tensor, memory, target);
    transfer(tensor, isOnDevice(tensor) ? device : host, memory, target);
  }

  void transfer(Tensor *tensor, Memory &from, Memory &to, Value target) {
    Values arguments = {target, addressIn(from, tensor), evaluate(kernels::bytesOf(tensor))};
    callDevice(&from == &to ? "copy" : &to == &host ? "download" : "upload", nullptr, arguments);
  }

  void giveOutput(int64_t number, Operand output) override {
    auto *const *tensor = std::get_if<Tensor *>(&output);
    if (tensor == nullptr)
      fetch(std::get<Expr>(output));
    if (tensor == nullptr || isOnHost(*tensor))
      return HostEmitter::giveOutput(number, output);
    Values arguments = describe(*tensor);
    arguments.insert(arguments.begin(), {word(number), addressIn(device, *tensor)});
    callDevice("output", nullptr, arguments);
  }

  void runStatement(const Statement &statement) override {
    if (const auto *box = std::get_if<Box>(&statement); box != nullptr && !isOnHost(box->tensor))
      return boxOnDevice(*box);
    if (const auto *unbox = std::get_if<Unbox>(&statement))
      return unboxAnywhere(*unbox, statement);
    const auto *update = std::get_if<Update>(&statement);
    const auto *compute = std::get_if<Compute>(&statement);
    if (update == nullptr && compute == nullptr)
      return HostEmitter::runStatement(statement);

    kernels::Tensors results = update != nullptr ? update->tensors : kernels::Tensors{compute->tensor};
    bool runsOnDevice = placement.computedOnDevice.contains(results[0]);
    if (!runsOnDevice) {
      HostEmitter::runStatement(statement);
      describeLaunch("host", results[0]);
    } else if (update != nullptr) {
      allocate(*update, device);
      launch(emitUpdate(kernels, *update), results[0], boolConst(true), {});
    } else {
      computeOnDevice(compute->tensor);
    }
    Memory &other = runsOnDevice ? host : device;
    for (Tensor *tensor : results) {
      if (other.plan.places.contains(tensor)) {
        allocate(tensor, other);
        transfer(tensor, runsOnDevice ? device : host, other, addressIn(other, tensor));
      }
    }
  }

  void boxOnDevice(const Box &box) {
    Values arguments = describe(box.tensor);
    arguments.insert(arguments.begin(), addressIn(device, box.tensor));
    bind(box.handle, callDevice("box", module.wordType(), arguments));
  }

  void unboxAnywhere(const Unbox &unbox, const Statement &statement) {
    if (isOnHost(unbox.tensor))
      fetch(unbox.handle);
    HostEmitter::runStatement(statement);
    if (isOnDevice(unbox.tensor))
      device.pointers[unbox.tensor] = callDevice("view", module.pointerType(), {evaluate(unbox.handle)});
  }

  void computeOnDevice(Tensor *map) {
    allocate(map, device);
    Expr hasElements = negation(equal(map->size(), intConst(0)));
    if (isFalse(hasElements))
      return;
    kernels::Cost cost = kernels::costOf(map, map->indices, 1);
    for (const Launch &variant : scheduleMap(kernels, map, optimize))
      launch(variant, map, hasElements, cost);
  }

  void launch(const Launch &kernel, const Tensor *first, Expr isNeeded, kernels::Cost cost) {
    Expr groups = select(isNeeded, kernel.groups, intConst(0));
    for (Expr extent : kernel.extents) {
      Expr isCountable = either(atMost(extent, intConst(maxExtent)), equal(groups, intConst(0)));
      if (!isTrue(isCountable))
        HostEmitter::runStatement(Verify{isCountable, {tooLarge, {extent}}});
    }
    Values sizes = evaluateAll(Exprs{groups, cost.operations, cost.bytes});
    Values words;
    for (const auto &argument : kernel.arguments) {
      if (const auto *scalar = std::get_if<Expr>(&argument))
        words.push_back(emit(asWord(*scalar)));
      else
        words.push_back(std::holds_alternative<Tensor *>(argument) ? addressIn(device, std::get<Tensor *>(argument))
                                                                   : status);
    }
    for (Tensor *tensor : llvm::concat<Tensor *const>(kernel.writes, kernel.reads))
      words.append({addressIn(device, tensor), emit(kernels::bytesOf(tensor))});
    Value number = numberLaunch(first->origin);
    result.launchOnDevice.resize(compiled.launchNames.size());
    result.launchOnDevice.back() = 1;
    callDevice("launch", nullptr,
               {word(static_cast<int64_t>(kernel.kernel)), spill(words), sizes[0], number, sizes[1], sizes[2]});
    describeLaunch("kernel" + std::to_string(kernel.kernel) + " " + kernel.schedule, first);
  }

  void describeLaunch(const std::string &schedule, const Tensor *first) {
    llvm::raw_string_ostream out(result.schedule);
    out << schedule << ' ' << nameOf(first->type) << '['
        << llvm::join(llvm::map_range(first->shape, stage::toString), ", ") << "] # " << first->origin << '\n';
  }

  static inline const std::string tooLarge = std::string("a kernel would take ") + Message::integerMark +
                                             " steps along one axis, and a GPU takes at most 2^30";

  Kernels &kernels;
  const Placement &placement;
  bool optimize;
  Compiled &result;
  Memory device;
  Value status;
};

} // namespace

void emitProgram(cpu::Module &module, Kernels &kernels, Program &program, const Placement &placement, bool optimize,
                 Compiled &compiled) {
  DeviceHostEmitter emitter(module, kernels, program, placement, optimize, compiled);
  emitter.emitProgram();
  emitter.recordNeeds();
}

} // namespace onnxrule::gpu
