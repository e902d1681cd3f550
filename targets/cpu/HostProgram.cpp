// Control flow here is plain blocks, since a failed run returns from any depth.
#include "targets/cpu/HostProgram.h"

#include "runtime/Abi.h"
#include "targets/cpu/ByteDots.h"
#include "targets/cpu/ChainKernel.h"
#include "targets/cpu/MapKernel.h"
#include "targets/cpu/TileKernel.h"
#include "targets/kernels/MemoryPlan.h"

#include <llvm/Support/SaveAndRestore.h>
#include <mlir/Dialect/Arith/IR/Arith.h>

namespace onnxrule::cpu {

using namespace stage;
using emit::scalarsAmong;
using emit::Values;
using kernels::Place;
using kernels::tensorsAmong;
using mlir::Value;
using mlir::ValueRange;
namespace LLVM = mlir::LLVM;

namespace {

constexpr int64_t wordOffset(size_t bytes) { return static_cast<int64_t>(bytes / sizeof(int64_t)); }

class HostEmitter : public FunctionEmitter {
public:
  HostEmitter(Module &module, Program &program, const TilePlans &plans, Compiled &compiled)
      : FunctionEmitter(module,
                        module.addFunction("onnxrule_entry", {module.pointerType(), module.pointerType()}, true)),
        program(program), plans(plans), compiled(compiled), memory(kernels::planMemory(program)) {}

  void run() {
    compiled.arenaBytes = memory.arenaBytes;
    compiled.slotCount = memory.slotCount;
    exit = addBlock();
    arena = loadWord(module.pointerType(), function.getArgument(0), wordOffset(offsetof(runtime::CallHeader, arena)));
    for (auto [position, handle] : llvm::enumerate(program.inputHandles))
      bind(handle, loadWord(module.wordType(), function.getArgument(1), static_cast<int64_t>(position)));
    runStatements(program.body);
    for (auto [position, output] : llvm::enumerate(program.body.yields)) {
      auto number = static_cast<int64_t>(position);
      if (auto *const *tensor = std::get_if<Tensor *>(&output))
        deliver(*tensor, {Place::Kind::Output, number});
      else
        callRuntime("onnxrule_output_handle", nullptr, {word(number), evaluate(std::get<Expr>(output))});
    }
    LLVM::BrOp::create(builder, exit);
    builder.setInsertionPointToEnd(exit);
    LLVM::ReturnOp::create(builder, ValueRange());
  }

private:
  Value resolve(Expr var) override {
    if (var->op == Op::Index && var->range.high == 0)
      return word(0);
    throw std::logic_error("nothing defines " + toString(var));
  }

  Value pointerTo(Tensor *tensor) override {
    if (!tensor->isConstant())
      return pointers.at(tensor);
    auto [entry, isNew] = weightOffsets.try_emplace(tensor, compiled.weightBytes);
    if (isNew) {
      auto bytes = static_cast<size_t>(kernels::bytesOf(tensor)->bits);
      compiled.weights.push_back({entry->second, {tensor->data, bytes}});
      compiled.weightBytes += static_cast<int64_t>(llvm::alignTo(std::max<size_t>(bytes, 1), 64));
    }
    return offsetBy(LLVM::AddressOfOp::create(builder, module.weights()), builder.getI8Type(), word(entry->second));
  }

  Value callHost(Expr call) override {
    mayHaveFailed = true;
    return FunctionEmitter::callHost(call);
  }

  void require(Expr condition, std::string_view text, ExprSpan arguments) override {
    mayHaveFailed = true;
    FunctionEmitter::require(condition, text, arguments);
  }

  mlir::Block *addBlock(ExprSpan parameters = {}) {
    mlir::Block *block = function.addBlock();
    for (Expr parameter : parameters)
      block->addArgument(emit::valueType(builder, parameter->type), builder.getLoc());
    return block;
  }

  void stopIfFailed() {
    if (!std::exchange(mayHaveFailed, false))
      return;
    Value failed =
        loadWord(module.wordType(), function.getArgument(0), wordOffset(offsetof(runtime::CallHeader, failed)));
    mlir::Block *next = addBlock();
    LLVM::CondBrOp::create(builder, LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, failed, word(0)), exit,
                           next);
    builder.setInsertionPointToEnd(next);
  }

  Values evaluateAll(ExprSpan exprs) {
    Values values = emitAll(exprs);
    stopIfFailed();
    return values;
  }

  Value evaluate(Expr expr) { return evaluateAll({&expr, 1})[0]; }

  /// The element type, rank and dims, as the runtime takes them.
  Values describe(const Tensor *tensor) {
    Values dims = evaluateAll(tensor->shape);
    return {word(static_cast<int64_t>(tensor->type)), word(tensor->rank()), spill(dims)};
  }

  Value reserve(const Tensor *tensor, Place place) {
    Value number = word(place.number);
    if (place.kind == Place::Kind::Arena)
      return offsetBy(arena, builder.getI8Type(), number);
    Values arguments = place.kind == Place::Kind::Slot ? Values{evaluate(kernels::bytesOf(tensor))} : describe(tensor);
    arguments.insert(arguments.begin(), number);
    Value pointer = callRuntime(place.kind == Place::Kind::Slot ? "onnxrule_reserve" : "onnxrule_output_tensor",
                                module.pointerType(), arguments);
    mayHaveFailed = true;
    stopIfFailed();
    return pointer;
  }

  /// Has the tensor's elements in `place`, and gives their address there.
  Value deliver(Tensor *tensor, Place place) {
    if (auto own = memory.places.find(tensor); own != memory.places.end() && own->second == place)
      return pointerTo(tensor);
    Value pointer = reserve(tensor, place);
    Value bytes = evaluate(kernels::bytesOf(tensor));
    LLVM::MemcpyOp::create(builder, pointer, pointerTo(tensor), bytes, /*isVolatile=*/false);
    return pointer;
  }

  void launch(const Launch &kernel, const std::string &name) {
    Values sizes = evaluateAll(Exprs{kernel.tasks, kernel.cycles, kernel.cost.operations, kernel.cost.bytes});
    Value arguments = passArguments(kernel.arguments);
    Value number = word(static_cast<int64_t>(compiled.launchNames.size()));
    compiled.launchNames.push_back(name);
    callRuntime("onnxrule_launch", nullptr,
                {LLVM::AddressOfOp::create(builder, kernel.function), arguments, sizes[0], sizes[1], number, sizes[2],
                 sizes[3]});
    mayHaveFailed = kernel.mayFail;
    stopIfFailed();
  }

  void runStatements(const Block &block) {
    for (const Statement &statement : block.statements) {
      std::visit([&](const auto &each) { run(each); }, statement);
      stopIfFailed();
    }
  }

  /// The map's own kernel comes last.
  std::vector<Launch> launchesOf(Tensor *map) {
    std::vector<Launch> launches;
    if (map->layout.zeroed)
      launches.push_back(emitMargins(module, map));
    Expr isEmpty = equal(map->size(), intConst(0));
    if (isTrue(isEmpty))
      return launches;
    auto plan = plans.find(map);
    Launch &own = launches.emplace_back(plan != plans.end() ? emitTiles(module, map, plan->second, isOddStep)
                                                            : emitMap(module, map));
    own.tasks = select(isEmpty, intConst(0), own.tasks);
    own.cost = kernels::costOf(map, plan != plans.end() && plan->second.usesByteDots ? bytesPerDot : 1);
    return launches;
  }

  void run(const Compute &compute) {
    Tensor *map = compute.tensor;
    pointers[map] = reserve(map, memory.places.at(map));
    std::vector<Launch> launches = launchesOf(map);
    for (auto [position, each] : llvm::enumerate(launches)) {
      if (position == 0 && map->layout.zeroed)
        launch(each, "margins of " + map->origin);
      else
        launch(each, map->origin);
    }
  }

  void runChain(const Loop &loop) {
    auto *result = std::get<Tensor *>(loop.carried[0]);
    pointers[result] = reserve(result, memory.places.at(result));
    Value threads =
        loadWord(module.wordType(), function.getArgument(0), wordOffset(offsetof(runtime::CallHeader, threads)));
    Expr workers = maximum(minimum(nameValue(DType::I64, threads, {1, maxDim}), extentOf(loop.index)), intConst(1));
    auto [chain, scratch] = emitChain(module, loop, workers, [&](Tensor *map) { return launchesOf(map); });
    compiled.slotCount = memory.slotCount + 1;
    pointers[scratch] = reserve(scratch, {Place::Kind::Slot, memory.slotCount});
    launch(chain, result->origin);
  }

  void run(const Update &update) {
    for (auto [position, tensor] : llvm::enumerate(update.tensors)) {
      Place place = memory.places.at(tensor);
      Value pointer = update.initial.empty() ? reserve(tensor, place) : deliver(update.initial[position], place);
      pointers[tensor] = pointer;
    }
    launch(emitUpdate(module, update), update.tensors[0]->origin);
  }

  void run(const Let &let) { bind(let.var, evaluate(let.value)); }

  void run(const Verify &verify) { require(verify.condition, verify.message.text, verify.message.arguments); }

  void run(const Box &box) {
    Values arguments = describe(box.tensor);
    arguments.insert(arguments.begin(), pointerTo(box.tensor));
    bind(box.handle, callRuntime("onnxrule_box", module.wordType(), arguments));
    mayHaveFailed = true;
  }

  void run(const Unbox &unbox) {
    Value box = LLVM::IntToPtrOp::create(builder, module.pointerType(), evaluate(unbox.handle));
    pointers[unbox.tensor] = loadWord(module.pointerType(), box, wordOffset(offsetof(runtime::BoxedTensor, data)));
    Value dims = loadWord(module.pointerType(), box, wordOffset(offsetof(runtime::BoxedTensor, dims)));
    for (Expr dim : unbox.binds)
      bind(dim, loadWord(module.wordType(), dims, llvm::find(unbox.tensor->shape, dim) - unbox.tensor->shape.begin()));
  }

  /// A block that takes the scalars among `operands`, and then the addresses of the tensors.
  mlir::Block *addJoin(const std::vector<Operand> &operands) {
    mlir::Block *block = addBlock(scalarsAmong(operands));
    for (size_t count = tensorsAmong(operands).size(); count > 0; --count)
      block->addArgument(module.pointerType(), builder.getLoc());
    return block;
  }

  void bindJoin(const std::vector<Operand> &operands, mlir::Block *join) {
    Exprs scalars = scalarsAmong(operands);
    bindAll(scalars, join->getArguments().take_front(scalars.size()));
    for (auto [tensor, pointer] : llvm::zip(tensorsAmong(operands), join->getArguments().drop_front(scalars.size())))
      pointers[tensor] = pointer;
  }

  /// The arguments with which `values` become `targets` at a join.
  Values pass(const std::vector<Operand> &values, const std::vector<Operand> &targets,
              const std::unordered_map<const Tensor *, Place> &places) {
    Values arguments = evaluateAll(scalarsAmong(values));
    for (auto [value, target] : llvm::zip_equal(tensorsAmong(values), tensorsAmong(targets)))
      arguments.push_back(value == target ? pointerTo(value) : deliver(value, places.at(target)));
    return arguments;
  }

  void run(const Branch &branch) {
    Value condition = evaluate(branch.condition);
    mlir::Block *then = addBlock();
    mlir::Block *otherwise = addBlock();
    mlir::Block *join = addJoin(branch.results);
    LLVM::CondBrOp::create(builder, condition, then, otherwise);
    for (auto [start, arm] : {std::pair(then, &branch.then), std::pair(otherwise, &branch.otherwise)}) {
      builder.setInsertionPointToEnd(start);
      inScope(Boundary::Wall, nullptr, [&] {
        runStatements(*arm);
        Values results = pass(arm->yields, branch.results, memory.places);
        LLVM::BrOp::create(builder, results, join);
      });
    }
    builder.setInsertionPointToEnd(join);
    bindJoin(branch.results, join);
  }

  void run(const Loop &loop) {
    if (loop.isParallel)
      return runChain(loop);
    Expr limit = loop.index != nullptr ? nameValue(DType::I64, evaluate(extentOf(loop.index))) : nullptr;
    Values initial = pass(loop.initial, loop.carried, memory.places);
    initial.push_back(word(0));
    mlir::Block *head = addJoin(loop.carried);
    Value steps = head->addArgument(module.wordType(), builder.getLoc());
    LLVM::BrOp::create(builder, initial, head);

    builder.setInsertionPointToEnd(head);
    bindJoin(loop.carried, head);
    Expr count = nameValue(DType::I64, steps);
    Value goesOn = evaluate(both(limit != nullptr ? lessThan(count, limit) : boolConst(true),
                                 loop.condition != nullptr ? loop.condition : boolConst(true)));
    mlir::Block *body = addBlock();
    mlir::Block *done = addBlock();
    LLVM::CondBrOp::create(builder, goesOn, body, done);

    builder.setInsertionPointToEnd(body);
    inScope(Boundary::Wall, nullptr, [&] {
      if (loop.index != nullptr)
        bind(loop.index, steps);
      llvm::SaveAndRestore parity(
          isOddStep, nameValue(DType::Bool, emit(equal(binary(Op::And, count, intConst(1)), intConst(1)))));
      runStatements(loop.body);
      Values next = pass(loop.body.yields, loop.carried, memory.nextPlaces);
      for (auto [value, carried] : llvm::zip_equal(tensorsAmong(loop.body.yields), tensorsAmong(loop.carried)))
        if (value != carried)
          callRuntime("onnxrule_swap_slots", nullptr,
                      {word(memory.places.at(carried).number), word(memory.nextPlaces.at(carried).number)});
      next.push_back(emit(add(count, intConst(1))));
      LLVM::BrOp::create(builder, next, head);
    });
    builder.setInsertionPointToEnd(done);
  }

  template <typename Other> void run(const Other & /*statement*/) {
    throw std::logic_error("a statement of a kernel stands in the host program");
  }

  Program &program;
  const TilePlans &plans;
  Compiled &compiled;
  kernels::MemoryPlan memory;
  std::unordered_map<const Tensor *, Value> pointers;
  std::unordered_map<const Tensor *, int64_t> weightOffsets;
  Value arena;
  mlir::Block *exit = nullptr;
  bool mayHaveFailed = false;
  Expr isOddStep = boolConst(false);
};

} // namespace

void emitProgram(Module &module, Program &program, const TilePlans &plans, Compiled &compiled) {
  HostEmitter(module, program, plans, compiled).run();
}

} // namespace onnxrule::cpu
