// Control flow here is plain blocks, since a failed run returns from any depth.
#include "targets/cpu/HostProgram.h"

#include "runtime/Abi.h"

#include "targets/cpu/ChainKernel.h"
#include "targets/cpu/MapKernel.h"
#include "targets/cpu/TileKernel.h"
#include "targets/kernels/Structure.h"

#include <llvm/Support/SaveAndRestore.h>
#include <mlir/Dialect/Arith/IR/Arith.h>

#include <ranges>

namespace onnxrule::cpu {

using namespace stage;
using emit::scalarsAmong;
using emit::Values;
using kernels::Place;
using mlir::Value;
using mlir::ValueRange;
namespace LLVM = mlir::LLVM;

namespace {

constexpr size_t statementsPerPart = 256;

constexpr int64_t wordOffset(size_t bytes) { return static_cast<int64_t>(bytes / sizeof(int64_t)); }

/// The size and the start, which tell most weights apart without reading all of them.
std::pair<size_t, std::string_view> sampleOf(std::span<const std::byte> bytes) {
  return {bytes.size(), {reinterpret_cast<const char *>(bytes.data()), std::min<size_t>(bytes.size(), 4096)}};
}

} // namespace

HostEmitter::HostEmitter(Module &module, Program &program, const TilePlans &plans, Compiled &compiled,
                         const kernels::MemoryScope &scope)
    : FunctionEmitter(module, module.addFunction(compiled.entry, {module.pointerType(), module.pointerType()}, true)),
      program(program), compiled(compiled), host{kernels::planMemory(program, scope)}, plans(plans),
      parts(module, function) {}

void HostEmitter::emitProgram() {
  compiled.arenaBytes = host.plan.arenaBytes;
  compiled.slotCount = host.plan.slotCount;
  host.weightBytes = compiled.weightBytes;
  for (const Compiled::Weight &weight : compiled.weights)
    earlierWeights.emplace(sampleOf(weight.bytes), weight);
  fillFunction([&] {
    host.arena =
        loadWord(module.pointerType(), function.getArgument(0), wordOffset(offsetof(runtime::CallHeader, arena)));
    begin();
    for (auto [position, handle] : llvm::enumerate(program.inputHandles))
      bind(handle, loadWord(module.wordType(), function.getArgument(1), static_cast<int64_t>(position)));
    runStatements(program.body.statements);
    for (auto [position, output] : llvm::enumerate(program.body.yields))
      giveOutput(static_cast<int64_t>(position), output);
  });
  parts.connect();
  llvm::append_range(compiled.weights, host.weights);
  compiled.weightBytes = host.weightBytes;
}

void HostEmitter::fillFunction(Body body) {
  llvm::SaveAndRestore outerExit(exit, addBlock());
  body();
  LLVM::BrOp::create(builder, exit);
  builder.setInsertionPointToEnd(exit);
  LLVM::ReturnOp::create(builder, ValueRange());
}

void HostEmitter::giveOutput(int64_t number, Operand output) {
  if (auto *const *tensor = std::get_if<Tensor *>(&output))
    deliver(*tensor, host, {Place::Kind::Output, number});
  else
    callRuntime("onnxrule_output_handle", nullptr, {word(number), evaluate(std::get<Expr>(output))});
}

Value HostEmitter::resolve(Expr var) {
  if (var->op == Op::Index && var->range.high == 0)
    return word(0);
  if (var == kernels::threadCount())
    return loadWord(module.wordType(), function.getArgument(0), wordOffset(offsetof(runtime::CallHeader, threads)));
  throw std::logic_error("nothing defines " + toString(var));
}

Value HostEmitter::pointerTo(Tensor *tensor) { return addressIn(host, tensor); }

Value HostEmitter::addressIn(Memory &memory, Tensor *tensor) {
  if (!tensor->isConstant())
    return memory.pointers.at(tensor);
  auto [entry, isNew] = memory.weightOffsets.try_emplace(tensor, memory.weightBytes);
  if (isNew) {
    std::span bytes(tensor->data, static_cast<size_t>(kernels::bytesOf(tensor)->bits));
    auto [first, last] = earlierWeights.equal_range(sampleOf(bytes));
    auto shared = std::find_if(first, last, [&](const auto &each) {
      const std::byte *earlier = each.second.bytes.data();
      return earlier == bytes.data() || std::memcmp(earlier, bytes.data(), bytes.size()) == 0;
    });
    if (shared != last) {
      entry->second = shared->second.offset;
    } else {
      memory.weights.push_back({entry->second, bytes});
      memory.weightBytes += static_cast<int64_t>(llvm::alignTo(std::max<size_t>(bytes.size(), 1), 64));
    }
  }
  Value start = &memory == &host ? LLVM::AddressOfOp::create(builder, module.weights()) : memory.weightStart;
  return offsetBy(start, builder.getI8Type(), word(entry->second));
}

Value HostEmitter::callHost(Expr call) {
  mayHaveFailed = true;
  return FunctionEmitter::callHost(call);
}

void HostEmitter::require(Expr condition, std::string_view text, ExprSpan arguments) {
  mayHaveFailed = true;
  FunctionEmitter::require(condition, text, arguments);
}

mlir::Block *HostEmitter::addBlock(ExprSpan parameters) {
  mlir::Block *block = function.addBlock();
  for (Expr parameter : parameters)
    block->addArgument(emit::valueType(builder, parameter->type), builder.getLoc());
  return block;
}

void HostEmitter::stopIfFailed() {
  if (!std::exchange(mayHaveFailed, false))
    return;
  Value failed =
      loadWord(module.wordType(), function.getArgument(0), wordOffset(offsetof(runtime::CallHeader, failed)));
  mlir::Block *next = addBlock();
  LLVM::CondBrOp::create(builder, LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, failed, word(0)), exit, next);
  builder.setInsertionPointToEnd(next);
}

Values HostEmitter::evaluateAll(ExprSpan exprs) {
  Values values = emitAll(exprs);
  stopIfFailed();
  return values;
}

Value HostEmitter::evaluate(Expr expr) { return evaluateAll({&expr, 1})[0]; }

Values HostEmitter::describe(const Tensor *tensor) {
  Values dims = evaluateAll(tensor->shape);
  return {word(static_cast<int64_t>(tensor->type)), word(tensor->rank()), spill(dims)};
}

Value HostEmitter::askForMemory(const Tensor *tensor, llvm::StringRef callee, mlir::Type result, ValueRange arguments) {
  Value asker = offsetBy(function.getArgument(0), builder.getI8Type(), word(offsetof(runtime::CallHeader, asker)));
  LLVM::StoreOp::create(builder, pointerToText(tensor->origin), asker);
  Value answer = callRuntime(callee, result, arguments);
  LLVM::StoreOp::create(builder, word(0), asker);
  mayHaveFailed = true;
  return answer;
}

Value HostEmitter::reserve(const Tensor *tensor, Memory &memory, Place place) {
  Value number = word(place.number);
  if (place.kind == Place::Kind::Arena)
    return offsetBy(memory.arena, builder.getI8Type(), number);
  Values arguments = place.kind == Place::Kind::Slot ? Values{evaluate(kernels::bytesOf(tensor))} : describe(tensor);
  arguments.insert(arguments.begin(), number);
  Value pointer = askForMemory(tensor, place.kind == Place::Kind::Slot ? memory.reserveSlot : "onnxrule_output_tensor",
                               module.pointerType(), arguments);
  stopIfFailed();
  return pointer;
}

Value HostEmitter::deliver(Tensor *tensor, Memory &memory, Place place) {
  if (auto own = memory.plan.places.find(tensor); own != memory.plan.places.end() && own->second == place)
    return addressIn(memory, tensor);
  Value pointer = reserve(tensor, memory, place);
  copy(tensor, memory, pointer);
  return pointer;
}

void HostEmitter::copy(Tensor *tensor, Memory & /*memory*/, Value target) {
  Value bytes = evaluate(kernels::bytesOf(tensor));
  LLVM::MemcpyOp::create(builder, target, pointerTo(tensor), bytes, /*isVolatile=*/false);
}

void HostEmitter::allocate(Tensor *tensor, Memory &memory) {
  Value pointer = reserve(tensor, memory, memory.plan.places.at(tensor));
  memory.pointers[tensor] = pointer;
}

void HostEmitter::allocate(const Update &update, Memory &memory) {
  for (auto [position, tensor] : llvm::enumerate(update.tensors)) {
    if (update.initial.empty()) {
      allocate(tensor, memory);
      continue;
    }
    Value pointer = deliver(update.initial[position], memory, memory.plan.places.at(tensor));
    memory.pointers[tensor] = pointer;
  }
}

Value HostEmitter::numberLaunch(const std::string &name) {
  compiled.launchNames.push_back(name);
  return word(static_cast<int64_t>(compiled.launchNames.size()) - 1);
}

void HostEmitter::launch(const Launch &kernel, const std::string &name) {
  Values sizes = evaluateAll(Exprs{kernel.tasks, kernel.cycles, kernel.cost.operations, kernel.cost.bytes});
  Value arguments = passArguments(kernel.arguments);
  Value number = numberLaunch(name);
  callRuntime(
      "onnxrule_launch", nullptr,
      {LLVM::AddressOfOp::create(builder, kernel.function), arguments, sizes[0], sizes[1], number, sizes[2], sizes[3]});
  mayHaveFailed = true;
  stopIfFailed();
}

void HostEmitter::runStatements(std::span<const Statement> statements) {
  if (statements.size() <= statementsPerPart) {
    for (const Statement &statement : statements) {
      runStatement(statement);
      stopIfFailed();
    }
    return;
  }
  for (std::span<const Statement> part : statements | std::views::chunk(statementsPerPart)) {
    inFunction(parts.addCall(builder), [&] { fillFunction([&] { runStatements(part); }); });
    mayHaveFailed = true;
    stopIfFailed();
  }
}

void HostEmitter::runStatement(const Statement &statement) {
  std::visit([&](const auto &each) { run(each); }, statement);
}

std::optional<Launch> HostEmitter::launchOf(Tensor *map) {
  Expr isEmpty = equal(map->size(), intConst(0));
  if (isTrue(isEmpty))
    return std::nullopt;
  auto plan = plans.find(map);
  Launch own = plan != plans.end() ? emitTiles(module, map, plan->second, isOddStep) : emitMap(module, map);
  own.tasks = select(isEmpty, intConst(0), own.tasks);
  own.cost = plan != plans.end() ? kernels::costOf(map, plan->second.nest.indices, plan->second.termsPerStep)
                                 : kernels::costOf(map, map->indices, 1);
  return own;
}

void HostEmitter::prepareResult(Tensor *tensor) {
  // An earlier part of it may have come first.
  if (host.pointers.contains(tensor))
    return;
  allocate(tensor, host);
  if (tensor->layout.zeroed)
    launch(emitMargins(module, tensor), "margins of " + tensor->origin);
}

void HostEmitter::run(const Compute &compute) {
  prepareResult(kernels::homeOf(compute.tensor));
  if (std::optional<Launch> kernel = launchOf(compute.tensor))
    launch(*kernel, compute.tensor->origin);
}

void HostEmitter::runChain(const Loop &loop) {
  prepareResult(std::get<Tensor *>(loop.carried[0]));
  auto [chain, scratch] = emitChain(module, loop, [&](Tensor *map) { return launchOf(map); });
  compiled.slotCount = host.plan.slotCount + 1;
  host.pointers[scratch] = reserve(scratch, host, {Place::Kind::Slot, host.plan.slotCount});
  auto originOf = [](const Statement &statement) { return std::get<Compute>(statement).tensor->origin; };
  auto first =
      llvm::find_if(loop.body.statements, [](const Statement &each) { return std::holds_alternative<Compute>(each); });
  launch(chain, originOf(*first) + " ... " + originOf(loop.body.statements.back()));
}

void HostEmitter::run(const Update &update) {
  allocate(update, host);
  launch(emitUpdate(module, update), update.tensors[0]->origin);
}

void HostEmitter::run(const Let &let) { bind(let.var, evaluate(let.value)); }

void HostEmitter::run(const Verify &verify) {
  require(verify.condition, verify.message.text, verify.message.arguments);
}

void HostEmitter::run(const Box &box) {
  Values arguments = describe(box.tensor);
  arguments.insert(arguments.begin(), pointerTo(box.tensor));
  bind(box.handle, askForMemory(box.tensor, "onnxrule_box", module.wordType(), arguments));
}

void HostEmitter::run(const Unbox &unbox) {
  Value box = LLVM::IntToPtrOp::create(builder, module.pointerType(), evaluate(unbox.handle));
  host.pointers[unbox.tensor] = loadWord(module.pointerType(), box, wordOffset(offsetof(runtime::BoxedTensor, data)));
  Value dims = loadWord(module.pointerType(), box, wordOffset(offsetof(runtime::BoxedTensor, dims)));
  for (Expr dim : unbox.binds)
    bind(dim, loadWord(module.wordType(), dims, llvm::find(unbox.tensor->shape, dim) - unbox.tensor->shape.begin()));
}

std::vector<HostEmitter::Copy> HostEmitter::copiesAmong(const std::vector<Operand> &operands) {
  std::vector<Copy> copies;
  for (auto [position, operand] : llvm::enumerate(operands))
    for (Memory *memory : memories)
      if (auto *const *tensor = std::get_if<Tensor *>(&operand); tensor && memory->plan.places.contains(*tensor))
        copies.push_back({position, *tensor, memory});
  return copies;
}

mlir::Block *HostEmitter::addJoin(const std::vector<Operand> &operands) {
  mlir::Block *block = addBlock(scalarsAmong(operands));
  for (size_t count = copiesAmong(operands).size(); count > 0; --count)
    block->addArgument(module.pointerType(), builder.getLoc());
  return block;
}

void HostEmitter::bindJoin(const std::vector<Operand> &operands, mlir::Block *join) {
  Exprs scalars = scalarsAmong(operands);
  bindAll(scalars, join->getArguments().take_front(scalars.size()));
  for (auto [each, pointer] : llvm::zip(copiesAmong(operands), join->getArguments().drop_front(scalars.size())))
    each.memory->pointers[each.tensor] = pointer;
}

Values HostEmitter::pass(const std::vector<Operand> &values, const std::vector<Operand> &targets, Places places) {
  Values arguments = evaluateAll(scalarsAmong(values));
  for (auto [position, target, memory] : copiesAmong(targets)) {
    auto *value = std::get<Tensor *>(values[position]);
    arguments.push_back(value == target ? addressIn(*memory, value)
                                        : deliver(value, *memory, (memory->plan.*places).at(target)));
  }
  return arguments;
}

void HostEmitter::run(const Branch &branch) {
  Value condition = evaluate(branch.condition);
  mlir::Block *then = addBlock();
  mlir::Block *otherwise = addBlock();
  mlir::Block *join = addJoin(branch.results);
  LLVM::CondBrOp::create(builder, condition, then, otherwise);
  for (auto [start, arm] : {std::pair(then, &branch.then), std::pair(otherwise, &branch.otherwise)}) {
    builder.setInsertionPointToEnd(start);
    inScope(Boundary::Wall, nullptr, [&] {
      runStatements(arm->statements);
      Values results = pass(arm->yields, branch.results, &kernels::MemoryPlan::places);
      LLVM::BrOp::create(builder, results, join);
    });
  }
  builder.setInsertionPointToEnd(join);
  bindJoin(branch.results, join);
}

void HostEmitter::run(const Loop &loop) {
  if (loop.isParallel)
    return runChain(loop);
  Expr limit = loop.index != nullptr ? nameValue(DType::I64, evaluate(extentOf(loop.index))) : nullptr;
  Values initial = pass(loop.initial, loop.carried, &kernels::MemoryPlan::places);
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
    callRuntime("onnxrule_heed_stop", nullptr, {});
    mayHaveFailed = true;
    stopIfFailed();
    if (loop.index != nullptr)
      bind(loop.index, steps);
    llvm::SaveAndRestore parity(isOddStep,
                                nameValue(DType::Bool, emit(equal(binary(Op::And, count, intConst(1)), intConst(1)))));
    runStatements(loop.body.statements);
    Values next = pass(loop.body.yields, loop.carried, &kernels::MemoryPlan::nextPlaces);
    for (auto [position, carried, memory] : copiesAmong(loop.carried))
      if (loop.body.yields[position] != Operand(carried))
        callRuntime(memory->swapSlots, nullptr,
                    {word(memory->plan.places.at(carried).number), word(memory->plan.nextPlaces.at(carried).number)});
    next.push_back(emit(add(count, intConst(1))));
    LLVM::BrOp::create(builder, next, head);
  });
  builder.setInsertionPointToEnd(done);
}

} // namespace onnxrule::cpu
