// Fusion is substitution: a reader's Load of a map becomes that map's body.
#include "gen/stage/Polynomial.h"
#include "targets/kernels/Passes.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <ranges>
#include <unordered_set>

namespace onnxrule::kernels {

using namespace stage;

namespace {

/// A kernel of more nodes takes in nothing further, which keeps the work on long chains linear.
constexpr int maxKernelNodes = 400;
/// A map this cheap may be computed once for each pass over a row.
constexpr int64_t maxRepeatedWork = 4;
/// A kernel with a single row runs on one thread, which suits only this many elements.
constexpr int64_t maxSerialRow = 1 << 14;
/// A reader would test for each of a join's segments at every element.
constexpr size_t maxFusedSegments = 2;
constexpr size_t maxOriginLength = 200;
constexpr int64_t mapsPerSweep = 128;

Expr expand(Expr load) {
  return select(guardOf(load), elementOf(load->tensor, indicesOf(load), guardOf(load)), zero(load->type));
}

int countNodes(Expr expr) {
  int count = 0;
  walk(expr, [&](Expr node) { return node->operands.empty() || ++count <= maxKernelNodes; });
  return count;
}

/// Whether neighbouring elements take turns among a few places, which only a kernel of its own does quickly.
bool interleaves(const Tensor *view) {
  constexpr int64_t maxTurns = 4;
  bool found = false;
  walk(view->body, [&](Expr node) {
    found |= node->op == Op::Mod && asInt(node->operands[1]).value_or(maxDim) <= maxTurns &&
             estimateCount(indicesUsedBy(node, view->indices)) > 4 * maxTurns;
    return !found;
  });
  return found;
}

/// Maps that cost a reader nothing: views, and scalars, which a kernel computes once on entry.
bool isFree(const Tensor *map) {
  if (countNodes(map->body) > maxKernelNodes)
    return false;
  // Part of a constant is better stored on its own, without the rest.
  if (isView(map))
    return map->isKnown ? map->body->op != Op::Load || estimate(map->size()) >= estimate(map->body->tensor->size())
                        : !interleaves(map);
  return !map->isKnown && asInt(map->size()) == 1 && !map->body->hasLoop && !map->body->hasCheck &&
         workOf(map->body) <= 32;
}

void inlineFreeMaps(Program &program) {
  std::unordered_set<const Tensor *> free;
  forEachStatement(program.body, [&](Statement &statement) {
    // The host reads single elements, which gains nothing.
    if (std::holds_alternative<Branch>(statement) || std::holds_alternative<Loop>(statement))
      return;
    forEachExpr(statement, [&](Expr &expr) {
      if (std::ranges::none_of(loadsIn(expr), [&](Expr load) { return free.contains(load->tensor); }))
        return;
      bool mayBeWindow = expr->hasLoop;
      expr = transform(expr, [&](Expr node) {
        if (node->op != Op::Load || !free.contains(node->tensor))
          return node;
        Expr expanded = expand(node);
        // A window that reads past its tensor's edge can use a margin of zeros, but not one inside the tensor.
        bool losesMargin = mayBeWindow && !isTrue(guardOf(node)) && guardsOwnBounds(node) && expanded->op == Op::Load &&
                           !guardsOwnBounds(expanded);
        return losesMargin ? node : expanded;
      });
    });
    if (Tensor *map = mapOf(statement); map != nullptr && isFree(map))
      free.insert(map);
  });
}

/// Whether the map does little more than make floats of bytes.
bool widensBytes(const Tensor *map) {
  Exprs loads = loadsIn(map->body);
  return !map->isKnown && isFloat(map->type) && !map->body->hasLoop && !map->body->hasCheck && loads.size() == 1 &&
         (loads[0]->type == DType::U8 || loads[0]->type == DType::I8) && workOf(map->body) <= 2 * maxRepeatedWork;
}

/// Each reader widens the bytes itself, which costs less than storing floats. A contraction would do it too often.
void inlineWidenings(Program &program) {
  std::unordered_set<const Tensor *> widenings;
  forEachMap(program.body, [&](Tensor *map, Tensors &) {
    auto widens = [&](Expr node) {
      return node->op == Op::Load && widenings.contains(node->tensor) && isTrue(guardOf(node));
    };
    if (widensBytes(map))
      widenings.insert(map);
    else if (std::ranges::any_of(loadsIn(map->body), widens) && !asContraction(map->body, map->indices))
      map->body = transform(map->body, [&](Expr node) { return widens(node) ? expand(node) : node; });
  });
}

enum class Role : uint8_t {
  Plain,
  Anchor,   ///< A contraction or a stencil, which decides its kernel's schedule.
  Epilogue, ///< Elementwise work that can follow an anchor in its registers.
  Row,      ///< Holds another kind of loop, or is elementwise on the results of such.
};

class Fuser {
public:
  void run(Program &program) {
    for (Tensor *output : tensorsAmong(program.body.yields))
      facts[output].isPinned = true;
    forEachHostBlock(program.body, [&](Block &block) { record(block); });
    forEachHostBlock(program.body, [&](Block &block) { fuseBlock(block); });
  }

private:
  struct Facts {
    Block *block = nullptr;
    /// Read by something other than a map.
    bool isPinned = false;
    std::unordered_set<Tensor *> readers;
    Role role = Role::Plain;
  };

  void record(Block &block) {
    auto pinOperands = [&](Statement &statement) {
      for (Tensor *operand : operandsOf(statement))
        facts[operand].isPinned = true;
    };
    for (Statement &statement : block.statements) {
      if (Tensor *map = mapOf(statement)) {
        facts[map].block = &block;
        for (Tensor *operand : operandsOf(statement))
          facts[operand].readers.insert(map);
        continue;
      }
      pinOperands(statement);
      if (auto *update = std::get_if<Update>(&statement))
        forEachStatement(update->body, pinOperands);
    }
  }

  Role roleOf(Tensor *map) {
    if (map->body->hasLoop)
      return asContraction(map->body, map->indices) ? Role::Anchor : Role::Row;
    if (isStencil(map->body))
      return Role::Anchor;
    bool followsAnchor = false;
    bool followsRow = false;
    bool followsOther = false;
    for (Expr load : loadsIn(map->body)) {
      const Facts &source = facts[load->tensor];
      bool isSameSize = estimate(load->tensor->size()) == estimate(map->size());
      followsRow |= source.role == Role::Row;
      followsOther |= !load->tensor->isKnown && !(source.role == Role::Row && isSameSize);
      followsAnchor |=
          (source.role == Role::Anchor || source.role == Role::Epilogue) && isSameSize && source.readers.size() == 1;
    }
    if (followsRow && !followsOther)
      return Role::Row;
    return followsAnchor ? Role::Epilogue : Role::Plain;
  }

  // Readers are settled before what they read, so both arms of a diamond are in one kernel when its top is reached.
  void fuseBlock(Block &block) {
    Tensors maps;
    for (Statement &statement : block.statements)
      if (Tensor *map = mapOf(statement)) {
        facts[map].role = roleOf(map);
        maps.push_back(map);
      }
    // Each step rebuilds a reader's body, and only the last version stays.
    for (auto batch : maps | std::views::reverse | std::views::chunk(mapsPerSweep))
      withScratch([&] {
        Tensors changed;
        for (Tensor *map : batch)
          if (Tensor *reader = fusingReaderOf(map, block)) {
            inlineInto(map, reader);
            changed.push_back(reader);
          }
        return std::ranges::to<Exprs>(changed | std::views::transform(&Tensor::body));
      });
  }

  /// The kernel that should take the map in, or null.
  Tensor *fusingReaderOf(Tensor *map, const Block &block) {
    const Facts &own = facts[map];
    if (own.isPinned || own.readers.size() != 1)
      return nullptr;
    Tensor *reader = *own.readers.begin();
    bool fuses = facts[reader].block == &block && map->isKnown == reader->isKnown && shouldInline(map, reader);
    return fuses ? reader : nullptr;
  }

  void inlineInto(Tensor *map, Tensor *reader) {
    reader->body = transform(
        reader->body, [&](Expr node) { return node->op == Op::Load && node->tensor == map ? expand(node) : node; });
    for (Expr load : loadsIn(map->body)) {
      facts[load->tensor].readers.erase(map);
      facts[load->tensor].readers.insert(reader);
    }
    if (!reader->origin.starts_with(map->origin))
      reader->origin = (map->origin + " + " + reader->origin).substr(0, maxOriginLength);
  }

  bool shouldInline(Tensor *map, Tensor *reader) {
    Exprs loads = loadsIn(reader->body);
    std::erase_if(loads, [&](Expr load) { return load->tensor != map; });
    if (loads.empty() || countNodes(reader->body) > maxKernelNodes || segmentsOf(map).size() > maxFusedSegments)
      return false;
    Role role = facts[map].role;
    if (role == Role::Anchor)
      return loads.size() == 1 && canBeEpilogue(reader, loads[0]);
    if (role == Role::Row)
      return loads.size() == 1 && canShareRows(reader, loads[0]);

    // A reader with a loop cannot take in the contraction, whose sums are wider than this.
    if (role == Role::Epilogue && reader->body->hasLoop && byteSize(map->type) < 4 && map->type != DType::F16)
      return false;
    if (loads.size() > 1 && (role == Role::Epilogue || loads.size() > 3 || workOf(map->body) > maxRepeatedWork))
      return false;
    return std::ranges::all_of(loads, [&](Expr load) {
      Expr loop = innermostLoopOf(reader, load);
      if (loop == nullptr)
        return estimateCount(reader->indices) <= estimate(map->size()) && (role == Role::Plain || isAffine(load));
      return role == Role::Plain && loop->op == Op::Fold && !asContraction(reader->body, reader->indices) &&
             estimateRuns(loop) <= estimate(map->size());
    });
  }

  /// The innermost loop in which the load changes from step to step.
  static Expr innermostLoopOf(const Tensor *reader, Expr load) {
    Expr found = nullptr;
    walk(reader->body, [&](Expr node) {
      if (node->op == Op::Fold || node->op == Op::While) {
        LoopView loop = viewLoop(node);
        if (dependsOnAny(load, loop.indices) || dependsOnAny(load, loop.carried))
          found = node;
      }
      return node->hasLoop;
    });
    return found;
  }

  static int64_t estimateRuns(Expr loop) {
    Exprs indices = viewLoop(loop).indices;
    std::ranges::copy_if(loop->freeVars, std::back_inserter(indices), [](Expr var) { return var->op == Op::Index; });
    return estimateCount(indices);
  }

  /// Whether the load is unguarded, and each index steps evenly along one of its axes.
  static bool isAffine(Expr load) {
    return isTrue(guardOf(load)) && std::ranges::all_of(load->freeVars, [&](Expr var) {
             if (var->op != Op::Index)
               return true;
             auto moves = [&](Expr index) { return dependsOn(index, var); };
             return std::ranges::count_if(indicesOf(load), moves) == 1 &&
                    strideIn(*std::ranges::find_if(indicesOf(load), moves), var) != nullptr;
           });
  }

  static bool canBeEpilogue(const Tensor *reader, Expr load) {
    return !reader->body->hasLoop && !isStencil(reader->body) && isAffine(load) &&
           indicesUsedBy(load, reader->indices) == nonUnit(reader->indices) &&
           estimateCount(reader->indices) <= estimate(load->tensor->size());
  }

  /// Whether one order of the reader's loops computes the loaded value once for each row.
  static bool canShareRows(const Tensor *reader, Expr load) {
    Exprs rows = indicesUsedBy(load, reader->indices);
    if (!isAffine(load) || isStencil(reader->body) || innermostLoopOf(reader, load) != nullptr ||
        asContraction(reader->body, reader->indices) || estimateCount(rows) > estimate(load->tensor->size()) ||
        (rows.empty() && asInt(reader->size()).value_or(maxDim) > maxSerialRow))
      return false;
    return std::ranges::all_of(loopsOver(reader->body, reader->indices),
                               [&](Expr loop) { return indicesUsedBy(loop, reader->indices) == rows; });
  }

  std::unordered_map<const Tensor *, Facts> facts;
};

} // namespace

void hoistSharedLoops(Program &program) {
  forEachMap(program.body, [](Tensor *map, Tensors &ahead) {
    if (!map->body->hasLoop)
      return;
    Expr whole = map->body;
    map->body = transform(whole, [&](Expr node) {
      // A variable that is not free in the whole body belongs to an enclosing loop.
      if (node->op != Op::Result ||
          !std::ranges::all_of(node->freeVars, [&](Expr var) { return dependsOn(whole, var); }))
        return node;
      Exprs rows = indicesUsedBy(node, map->indices);
      if (rows == nonUnit(map->indices))
        return node;
      Substitution units;
      for (Expr index : map->indices)
        if (!std::ranges::contains(rows, index))
          units[index] = intConst(0);
      auto [shared, element] = materialize(substitute(node, units), rows, map->origin);
      ahead.push_back(shared);
      return element;
    });
  });
}

void fuse(Program &program) {
  mergeTwins(program);
  hoistSharedLoops(program);
  inlineFreeMaps(program);
  inlineWidenings(program);
  removeDeadCode(program);
  Fuser().run(program);
  removeDeadCode(program);
}

} // namespace onnxrule::kernels
