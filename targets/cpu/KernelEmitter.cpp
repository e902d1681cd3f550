#include "targets/cpu/KernelEmitter.h"

#include "gen/stage/Polynomial.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <mlir/Dialect/Arith/IR/Arith.h>

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using mlir::Value;
using mlir::ValueRange;
namespace LLVM = mlir::LLVM;

namespace {

/// Independent partial results hide the latency of each step.
constexpr int64_t partialResults = 4;
constexpr int64_t maxUnrolledTerms = 9;
constexpr int64_t maxUnrolledWork = 32;

Expr identityOf(Op op, DType type) {
  if (op == Op::Add || op == Op::Or)
    return isFloat(type) ? floatConst(-0.0, type) : zero(type);
  if (op == Op::Mul || op == Op::And)
    return intConst(op == Op::Mul ? 1 : -1, type);
  return floatConst(op == Op::Min ? HUGE_VAL : -HUGE_VAL, type);
}

/// Whether a loop's iterations are independent and only read and write, at addresses that follow from its index. Data
/// may decide an address, a guard or a check only for all iterations alike.
bool canRunInLanes(const Loop &loop) {
  Exprs varying = {loop.index};
  auto isSameInLanes = [&](Expr expr) { return !dependsOnAny(expr, varying); };
  auto isPlain = [&](const auto &access) {
    auto isPredictable = [&](Expr expr) { return !expr->readsData || isSameInLanes(expr); };
    return std::ranges::all_of(access.indices, isPredictable) && isPredictable(access.guard) &&
           dependsOn(kernels::addressOf(access.tensor, access.indices), loop.index);
  };
  return loop.isParallel && loop.carried.empty() && loop.condition == nullptr &&
         std::ranges::all_of(loop.body.statements, [&](const Statement &statement) {
           if (const auto *write = std::get_if<Write>(&statement))
             return isPlain(*write) && !write->value->hasLoop && canVectorize(write->value, loop.index);
           if (const auto *verify = std::get_if<Verify>(&statement))
             return isSameInLanes(verify->condition) && std::ranges::all_of(verify->message.arguments, isSameInLanes);
           const auto *read = std::get_if<Read>(&statement);
           if (read == nullptr)
             return false;
           varying.push_back(read->var);
           return isPlain(*read);
         });
}

/// A reduction of a few cheap terms written out, so that their addresses and guards share their work. Otherwise null.
Expr unrolled(Expr loop) {
  std::optional<Reduction> reduction = asReduction(loop);
  if (!reduction || reduction->term->hasLoop || workOf(reduction->term) > maxUnrolledWork)
    return nullptr;
  int64_t count = asInt(product(extentsOf(reduction->indices))).value_or(maxDim);
  if (count > maxUnrolledTerms)
    return nullptr;
  Expr total = reduction->initial;
  for (int64_t step = 0; step < count; ++step)
    total =
        binary(reduction->op, total, substitute(reduction->term, kernels::unravel(intConst(step), reduction->indices)));
  return total;
}

} // namespace

Launch launchFromScratch(llvm::function_ref<Launch()> make) {
  Launch launch;
  withScratch([&] {
    launch = make();
    Exprs kept = emit::scalarsAmong(launch.arguments);
    kept.insert(kept.end(), {launch.tasks, launch.cycles});
    return kept;
  });
  return launch;
}

bool canVectorize(Expr body, Expr index) {
  bool can = true;
  walk(body, [&](Expr node) {
    if (node->op == Op::Host)
      can = false;
    // Inside a loop that differs by lane, any carried value may differ too.
    if ((node->op == Op::Fold || node->op == Op::While) && dependsOn(node, index)) {
      walk(node, [&](Expr inner) {
        if (inner->op == Op::While)
          can = false;
        if (inner->op == Op::Fold)
          for (Expr extent : extentsOf(viewLoop(inner).indices))
            can = can && std::ranges::all_of(extent->freeVars, [&](Expr var) {
                    return var != index && (var->op == Op::Index || dependsOn(body, var));
                  });
        return can;
      });
    }
    return can && node->readsData;
  });
  return can;
}

Reduction mergeIndices(const Reduction &reduction) {
  kernels::Nest terms{reduction.indices, {}, reduction.term, boolConst(true)};
  terms.mergeNeighbours([](Expr, Expr) { return true; });
  return {reduction.op, terms.indices, reduction.initial, terms.body};
}

Expr adjacentIndexOf(const Reduction &reduction, const Description &cpu) {
  Exprs loads = kernels::loadsIn(reduction.term);
  for (Expr index : llvm::reverse(reduction.indices)) {
    auto isAdjacent = [&](Expr load) {
      Expr stride = load->tensor->storage != nullptr ? strideIn(load->operands[0], index) : nullptr;
      return stride != nullptr && kernels::estimate(stride) == 1;
    };
    if (2 * kernels::estimate(extentOf(index)) >= cpu.lanes() && std::ranges::any_of(loads, isAdjacent) &&
        canVectorize(reduction.term, index))
      return index;
  }
  return nullptr;
}

KernelEmitter::KernelEmitter(Module &module) : FunctionEmitter(module, module.addKernel()) {}

Launch KernelEmitter::build(Module &module, llvm::function_ref<Expr(KernelEmitter &)> emitBody) {
  return launchFromScratch([&] {
    KernelEmitter kernel(module);
    Expr cycles = emitBody(kernel);
    LLVM::ReturnOp::create(kernel.builder, ValueRange());
    kernel.launch.cycles = kernel.launch.callsHost ? intConst(0) : cycles;
    kernel.launch.function = module.deduplicate(kernel.function);
    return kernel.launch;
  });
}

Value KernelEmitter::nextArgument(Operand argument, mlir::Type type) {
  launch.arguments.push_back(argument);
  return loadWord(type, function.getArgument(1), static_cast<int64_t>(launch.arguments.size()) - 1);
}

Value KernelEmitter::resolve(Expr var) {
  if (var->op == Op::Index && var->range.high == 0)
    return word(0);
  return fromWord(nextArgument(var, module.wordType()), var->type);
}

Value KernelEmitter::pointerTo(Tensor *tensor) {
  // Keyed by a constant, so that it is loaded once, on entry.
  return memoize(boolConst(true), std::bit_cast<uintptr_t>(tensor),
                 [&] { return nextArgument(tensor, module.pointerType()); });
}

// A message names its node. As an argument, it lets the kernels of like nodes be one.
Value KernelEmitter::pointerToText(const std::string &text) {
  Tensor *&constant = texts[text];
  if (constant == nullptr) {
    std::byte *data = allocateConstant(text.size() + 1);
    llvm::copy(std::as_bytes(std::span(text)), data);
    constant = newConstant(DType::U8, std::array<int64_t, 1>{std::ssize(text) + 1}, data);
  }
  return pointerTo(constant);
}

Value KernelEmitter::callHost(Expr call) {
  launch.callsHost = true;
  return FunctionEmitter::callHost(call);
}

void KernelEmitter::forEachTask(ExprSpan indices, Body body, Expr backwards) {
  launch.tasks = product(extentsOf(indices));
  Expr task = newIndex(launch.tasks, "task");
  Expr step = newIndex(launch.tasks, "step");
  Expr first = nameValue(DType::I64, function.getArgument(2));
  Expr last = nameValue(DType::I64, function.getArgument(3));
  loop(step, first, last, {}, [&](ValueRange) {
    enterUnconditionally();
    bind(task, emit(select(backwards, sub(add(first, last), add(step, intConst(1))), step)));
    Substitution values = kernels::unravel(task, indices);
    for (Expr index : indices)
      bind(index, emit(values[index]));
    body();
    return Values();
  });
}

void KernelEmitter::call(const Launch &other) {
  launch.callsHost |= other.callsHost;
  Value tasks = emit(other.tasks);
  Values arguments = {function.getArgument(0), passArguments(other.arguments), word(0), tasks};
  LLVM::CallOp::create(builder, other.function, arguments);
}

Expr KernelEmitter::vectorsIn(Expr index) const { return kernels::ceilDiv(extentOf(index), getCpu().lanes()); }

Values KernelEmitter::forEachVector(Expr index, Expr from, Expr to, ValueRange initial, VectorStep step) {
  Expr lanes = intConst(getCpu().lanes());
  Expr whole = floorDiv(extentOf(index), lanes);
  Expr vector = newIndex(whole, "vector");
  Values carried = loop(vector, from, minimum(to, whole), initial,
                        [&](ValueRange values) { return step(add(mul(vector, lanes), getLane()), nullptr, values); });

  Expr hasRest = mul(whole, lanes) == extentOf(index) ? boolConst(false) : lessThan(whole, to);
  Expr rest = add(mul(whole, lanes), getLane());
  auto finish = [&](bool taken) { return taken ? step(rest, lessThan(rest, extentOf(index)), carried) : carried; };
  return isConst(hasRest) ? finish(isTrue(hasRest)) : branch(emit(hasRest), ValueRange(carried).getTypes(), finish);
}

Values KernelEmitter::emitLoop(Expr node) {
  std::optional<Reduction> reduction = lanesIn(node) == 1 ? asReduction(node) : std::nullopt;
  if (reduction) {
    *reduction = mergeIndices(*reduction);
    if (Expr index = adjacentIndexOf(*reduction, getCpu()))
      return {reduceAcrossLanes(*reduction, index)};
  }
  if (Expr terms = unrolled(node))
    return {emit(terms, lanesIn(node))};
  return Emitter::emitLoop(node);
}

void KernelEmitter::emitStatementLoop(const Loop &statement) {
  if (!canRunInLanes(statement))
    return Emitter::emitStatementLoop(statement);
  Expr index = statement.index;
  forEachVector(index, intConst(0), vectorsIn(index), {}, [&](Expr value, Expr mask, ValueRange) {
    Substitution values = {{index, value}};
    auto inLanes = [&](Expr expr) { return substitute(expr, values, mask); };
    auto addressOf = [&](const auto &access) { return inLanes(kernels::addressOf(access.tensor, access.indices)); };
    auto guardOf = [&](const auto &access) { return both(inLanes(access.guard), mask ? mask : boolConst(true)); };
    for (const Statement &access : statement.body.statements) {
      if (const auto *read = std::get_if<Read>(&access))
        values[read->var] = nameValue(read->var->type, load(read->tensor, addressOf(*read), guardOf(*read)));
      else if (const auto *write = std::get_if<Write>(&access))
        store(write->tensor, addressOf(*write), inLanes(write->value), guardOf(*write));
      else if (const auto *verify = std::get_if<Verify>(&access))
        require(verify->condition, verify->message.text, verify->message.arguments);
    }
    return Values();
  });
}

Value KernelEmitter::reduceAcrossLanes(const Reduction &reduction, Expr index) {
  int64_t lanes = getCpu().lanes();
  DType type = reduction.term->type;
  Expr identity = identityOf(reduction.op, type);
  auto combine = [&](Value left, Value right) { return emit::emitCombine(builder, reduction.op, type, left, right); };
  auto addTerms = [&](Value partial, Expr value, Expr mask) {
    Expr term = substitute(reduction.term, {{index, value}}, mask);
    return combine(partial, emit(mask != nullptr ? select(mask, term, identity) : term, lanes));
  };

  // A long term hides the latency by itself.
  bool isShort = workOf(reduction.term) <= 16 && kernels::estimate(extentOf(index)) >= partialResults * lanes;
  int64_t ways = isShort ? partialResults : 1;
  Expr group = newIndex(floorDiv(extentOf(index), intConst(ways * lanes)));
  Exprs outer = reduction.indices;
  std::erase(outer, index);
  auto addRow = [&](ValueRange carried) {
    Values next = reduceOver(reduction.op, {&group, 1}, carried, [&](ValueRange values) {
      Values stepped;
      for (int64_t way = 0; way < ways; ++way)
        stepped.push_back(addTerms(values[way],
                                   add(mul(add(mul(group, intConst(ways)), intConst(way)), intConst(lanes)), getLane()),
                                   nullptr));
      return stepped;
    });
    next[0] = forEachVector(
        index, mul(extentOf(group), intConst(ways)), vectorsIn(index), next[0],
        [&](Expr value, Expr mask, ValueRange partial) -> Values { return {addTerms(partial[0], value, mask)}; })[0];
    return next;
  };
  Values partials =
      reduceOver(reduction.op, outer, Values(ways, emit(identity, lanes)), addRow, extentOf(group)->range.high + 1);

  Value total = ways == 1 ? partials[0] : combine(combine(partials[0], partials[1]), combine(partials[2], partials[3]));
  auto slice = [&](int32_t start, int32_t count) -> Value {
    if (count == 1)
      return LLVM::ExtractElementOp::create(builder, total, word(start));
    return LLVM::ShuffleVectorOp::create(builder, total, total, llvm::to_vector(llvm::seq(start, start + count)));
  };
  for (auto half = static_cast<int32_t>(lanes / 2); half > 0; half /= 2) {
    Value low = slice(0, half);
    total = combine(low, slice(half, half));
  }
  return combine(emit(reduction.initial), total);
}

} // namespace onnxrule::cpu
