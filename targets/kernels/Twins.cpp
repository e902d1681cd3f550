// Finds maps that repeat an earlier one's loops.
#include "targets/kernels/Passes.h"
#include "targets/kernels/Uses.h"

#include <algorithm>
#include <map>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// Renames bound variables after their place, so that equal computations become one node.
class Renamer {
public:
  Expr keyOf(const Tensor *map) {
    Substitution names;
    for (int axis = 0; axis < map->rank(); ++axis)
      names[map->indices[axis]] = nameFor(map->indices[axis], 0, axis);
    return transform(substitute(map->body, names),
                     [&](Expr node) { return node->op == Op::Result ? renameLoop(node) : node; });
  }

private:
  Expr nameFor(Expr var, int height, size_t position) {
    Expr &name = known[{height, position, var->op == Op::Index ? extentOf(var) : zero(var->type), var->op}];
    if (name == nullptr)
      name = var->op == Op::Index ? newIndex(extentOf(var)) : newVar(var->type, "carried");
    return name;
  }

  Expr renameLoop(Expr result) {
    // A loop holds more loops than any inside it does, so none of them shares its names.
    int height = 0;
    walk(result, [&](Expr node) {
      height += node->op == Op::Fold || node->op == Op::While ? 1 : 0;
      return node->hasLoop;
    });
    LoopView loop = viewLoop(result->operands[0]);
    Substitution names;
    for (Exprs *vars : {&loop.indices, &loop.carried})
      for (Expr &var : *vars) {
        Expr name = nameFor(var, height, names.size());
        var = names[var] = name;
      }
    for (Expr &next : loop.next)
      next = substitute(next, names);
    if (loop.condition != nullptr)
      loop.condition = substitute(loop.condition, names);
    return makeLoop(std::move(loop), true)[result->bits];
  }

  std::map<std::tuple<int, size_t, Expr, Op>, Expr> known;
};

Tensors sourcesOf(Statement &statement) {
  Tensors sources = operandsOf(statement);
  std::ranges::sort(sources, {}, &Tensor::id);
  sources.erase(std::ranges::unique(sources).begin(), sources.end());
  return sources;
}

} // namespace

void mergeTwins(Program &program) {
  Renamer renamer;
  forEachHostBlock(program.body, [&](Block &block) {
    // Renaming copies a whole body, so it is for maps that agree in their shape and in what they read.
    std::map<std::pair<Exprs, Tensors>, Tensors> candidates;
    std::vector<const Tensors *> groups;
    for (Statement &statement : block.statements) {
      Tensor *map = mapOf(statement);
      // Maps without loops are better left apart, since each can then fuse with its own reader.
      if (map == nullptr || !map->body->hasLoop)
        continue;
      Tensors &group = candidates[{map->shape, sourcesOf(statement)}];
      group.push_back(map);
      if (group.size() == 2)
        groups.push_back(&group);
    }
    for (const Tensors *group : groups) {
      std::unordered_map<Expr, Tensor *> firsts;
      for (Tensor *map : *group)
        if (auto [first, isNew] = firsts.try_emplace(renamer.keyOf(map), map); !isNew)
          map->body = load(first->second, map->indices);
    }
  });
}

} // namespace onnxrule::kernels
