// `--precision bf16`: products with weights take rounded factors, and still add up in f32.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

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

} // namespace

void roundFactors(Program &program, bool onlyWeights) {
  forEachHostBlock(program.body, [&](Block &block) {
    std::unordered_map<const Tensor *, Tensor *> rounded;
    std::vector<Statement> statements;
    auto round = [&](Expr factor) {
      Tensor *source = factor->tensor;
      if (onlyWeights && !source->isKnown)
        return factor;
      Tensor *&copy = rounded[source];
      if (copy == nullptr) {
        Exprs all = newIndices(source->shape);
        copy = newMap(all, cast(load(source, all), DType::BF16), source->origin);
        statements.emplace_back(Compute{copy});
      }
      return cast(load(copy, indicesOf(factor), guardOf(factor)), DType::F32);
    };
    for (Statement &statement : block.statements) {
      Tensor *map = mapOf(statement);
      std::optional<Contraction> sum = map != nullptr ? asContraction(map->body, map->indices) : std::nullopt;
      if (sum && isProductWithWeights(map, *sum)) {
        Expr first = round(sum->term->operands[0]);
        sum->term = mul(first, round(sum->term->operands[1]));
        map->body = replace(map->body, sum->result, makeReduction(*sum));
      }
      statements.push_back(std::move(statement));
    }
    block.statements = std::move(statements);
  });
}

} // namespace onnxrule::kernels
