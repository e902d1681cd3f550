// Reductions with too few rows to fill a device.
#include "targets/gpu/Placement.h"
#include "targets/gpu/Schedules.h"
#include "targets/gpu/Updates.h"
#include "targets/kernels/Uses.h"

namespace onnxrule::gpu {

using namespace stage;

namespace {

/// The steps that the first stage reduces to each of its results.
constexpr int64_t partSteps = 4096;

bool isTooLong(Expr length, Expr rows) {
  constexpr int64_t minLength = 8 * partSteps, maxRows = 64, maxRowsOfUnknownLength = 4;
  int64_t count = asInt(rows).value_or(maxDim);
  return length->range.high >= minLength && count <= (isConst(length) ? maxRows : maxRowsOfUnknownLength);
}

Expr splitInParts(const Reduction &whole, Exprs rows, Block &ahead, const std::string &origin) {
  Expr length = product(extentsOf(whole.indices));
  Expr part = newIndex(ceilDiv(length, partSteps));
  Expr step = newIndex(intConst(partSteps));
  Expr at = add(mul(part, intConst(partSteps)), step);
  Expr term = substitute(whole.term, kernels::unravel(minimum(at, sub(length, intConst(1))), whole.indices));
  Expr neutral = neutralOf(whole);
  Expr share = makeReduction({whole.op, {step}, neutral, select(lessThan(at, length), term, neutral)});
  rows.push_back(part);
  return makeReduction({whole.op, {part}, whole.initial, computeInto(ahead, share, rows, origin)});
}

void splitLongReductions(Tensor *map, Block &ahead) {
  Exprs locals = kernels::loopVariablesIn(map->body);
  map->body = transform(map->body, [&](Expr node) {
    if (node->op != Op::Result || dependsOnAny(node, locals))
      return node;
    std::optional<Reduction> whole = asReduction(node->operands[0]);
    Exprs rows = map->indices;
    std::erase_if(rows, [&](Expr index) { return !dependsOn(node, index); });
    if (!whole || !llvm::all_of(extentsOf(whole->indices), kernels::isLaunchSize) ||
        !isTooLong(product(extentsOf(whole->indices)), product(extentsOf(rows))))
      return node;
    Expr total = splitInParts(*whole, rows, ahead, map->origin);
    // The elements of a long row need many workgroups too.
    return kernels::nonUnit(rows) == kernels::nonUnit(map->indices) ? total
                                                                    : computeInto(ahead, total, rows, map->origin);
  });
}

/// Has the device run the loops that read much, so that only their results come to the host.
void offloadLoops(Expr &expr, Block &ahead) {
  if (!expr->hasLoop)
    return;
  Exprs locals = kernels::loopVariablesIn(expr);
  expr = transform(expr, [&](Expr node) {
    if (node->op != Op::Result || dependsOnAny(node, locals) || !asReduction(node->operands[0]) || needsHost(node))
      return node;
    for (Expr load : kernels::loadsIn(node))
      if (!isSmall(load->tensor) && !load->tensor->isKnown)
        return computeInto(ahead, node, {}, "reading " + load->tensor->origin);
    return node;
  });
}

} // namespace

void parallelizeReductions(Program &program) {
  expandStatements(program, [](Statement &statement, Block &ahead) {
    if (auto *let = std::get_if<Let>(&statement))
      offloadLoops(let->value, ahead);
    else if (auto *verify = std::get_if<Verify>(&statement))
      offloadLoops(verify->condition, ahead);
    return false;
  });
  expandStatements(program, [](Statement &statement, Block &ahead) {
    Tensor *map = kernels::mapOf(statement);
    if (map != nullptr && map->body->hasLoop && !map->isKnown && !needsHost(map->body))
      splitLongReductions(map, ahead);
    return false;
  });
}

} // namespace onnxrule::gpu
