// Gives contractions their factors in the types that a CPU's dot products take. Each copy is a map, which fusion may
// join to the kernel before it.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <llvm/ADT/STLExtras.h>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// A shorter sum would not pay for rounding its factors.
constexpr int64_t minDepth = 32;

/// Whether each element of the computed factor meets several weights, and each weight all of its rows. That leaves out
/// depthwise convolutions, and Winograd's transformed products, whose rounding errors would grow.
bool isProductWithWeights(const Tensor *map, const Contraction &sum) {
  if (sum.term->op != Op::Mul || sum.term->type != DType::F32 || estimateCount(sum.indices) < minDepth)
    return false;
  Expr first = sum.term->operands[0];
  Expr second = sum.term->operands[1];
  return first->op == Op::Load && second->op == Op::Load && readsOnlyKnown(first) != readsOnlyKnown(second) &&
         !dependsOnAny(first, indicesUsedBy(second, map->indices));
}

/// Gives a Load of the same element from a copy of its tensor in another type.
using Convert = llvm::function_ref<Expr(Expr, DType)>;

/// `termOf` gives each contraction's new term.
void convertFactors(Program &program, llvm::function_ref<Expr(const Tensor *, const Contraction &, Convert)> termOf) {
  forEachHostBlock(program.body, [&](Block &block) {
    std::unordered_map<const Tensor *, Tensor *> copies;
    std::vector<Statement> statements;
    auto convert = [&](Expr element, DType type) {
      Tensor *source = element->tensor;
      Tensor *&copy = copies[source];
      if (copy == nullptr) {
        Exprs all = newIndices(source->shape);
        copy = newMap(all, cast(load(source, all), type), source->origin);
        if (copy->isMap())
          statements.emplace_back(Compute{copy});
      }
      return load(copy, indicesOf(element), guardOf(element));
    };
    for (Statement &statement : block.statements) {
      Tensor *map = mapOf(statement);
      std::optional<Contraction> sum = map != nullptr ? asContraction(map->body, map->indices) : std::nullopt;
      if (Expr term = sum ? termOf(map, *sum, convert) : nullptr; sum && term != sum->term) {
        sum->term = term;
        map->body = replace(map->body, sum->result, makeReduction(*sum));
      }
      statements.push_back(std::move(statement));
    }
    block.statements = std::move(statements);
  });
}

bool widensLoadOf(Expr factor, DType type) {
  return factor->op == Op::Cast && factor->type == DType::I32 && factor->operands[0]->op == Op::Load &&
         factor->operands[0]->type == type;
}

} // namespace

void roundFactors(Program &program, bool onlyWeights) {
  convertFactors(program, [&](const Tensor *map, const Contraction &sum, Convert convert) {
    if (!isProductWithWeights(map, sum))
      return sum.term;
    auto round = [&](Expr factor) {
      return onlyWeights && !factor->tensor->isKnown ? factor : cast(convert(factor, DType::BF16), DType::F32);
    };
    Expr first = round(sum.term->operands[0]);
    return mul(first, round(sum.term->operands[1]));
  });
}

void widenByteFactors(Program &program) {
  convertFactors(program, [](const Tensor *map, const Contraction &sum, Convert convert) {
    if (sum.term->op != Op::Mul)
      return sum.term;
    Expr shared = sum.term->operands[0];
    Expr packed = sum.term->operands[1];
    if (!widensLoadOf(shared, DType::U8))
      std::swap(shared, packed);
    // A depthwise convolution uses no dot products, since its lanes share no factor.
    auto isColumn = [&](Expr index) { return dependsOn(packed, index) && !dependsOn(shared, index); };
    if (!widensLoadOf(shared, DType::U8) || !widensLoadOf(packed, DType::I8) || llvm::none_of(map->indices, isColumn))
      return sum.term;
    return mul(cast(convert(shared->operands[0], DType::I16), DType::I32), packed);
  });
}

} // namespace onnxrule::kernels
