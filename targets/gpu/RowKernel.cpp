// A team of threads takes each row. Its members reduce interleaved shares, and then combine them.
#include "targets/gpu/Schedules.h"

#include <bit>

namespace onnxrule::gpu {

using namespace stage;
using kernels::estimateCount;
using kernels::Nest;

namespace {

constexpr int64_t groupSize = 128;
/// A shorter reduction is not worth combining the shares of.
constexpr int64_t minSharedLength = 32;
/// The members of a team across rows are combined one by one.
constexpr int64_t maxTeamAcross = 16;

struct Team {
  int64_t size;
  /// Whether its members are neighbours, which suits a row whose elements are. Otherwise neighbours take adjacent rows.
  bool isAlongRow;
};

/// The reduction, with its indices in the order of memory, if a team can share it. `locals` differ within a row.
std::optional<Reduction> asSharedReduction(Expr node, ExprSpan locals) {
  if (node->op != Op::Result || dependsOnAny(node, locals))
    return std::nullopt;
  std::optional<Reduction> reduction = asReduction(node->operands[0]);
  if (!reduction || !llvm::all_of(extentsOf(reduction->indices), kernels::isLaunchSize))
    return std::nullopt;
  Nest terms{inMemoryOrder(reduction->indices, reduction->term), {}, reduction->term, boolConst(true)};
  terms.mergeNeighbours([](Expr, Expr) { return true; });
  return Reduction{reduction->op, terms.indices, reduction->initial, terms.body};
}

/// A row whose length is only known at run time is taken to be long.
int64_t lengthOf(ExprSpan indices) { return estimateCount(indices) * (isConst(product(extentsOf(indices))) ? 1 : 4); }

class RowEmitter {
public:
  RowEmitter(KernelEmitter &kernel, Team team) : kernel(kernel), team(team) {
    Expr thread = kernel.getThread();
    Expr teams = intConst(groupSize / team.size);
    member = team.isAlongRow ? mod(thread, intConst(team.size)) : floorDiv(thread, teams);
    row = team.isAlongRow ? floorDiv(thread, intConst(team.size)) : mod(thread, teams);
  }

  Point takeRow(ExprSpan rows) {
    int64_t teams = groupSize / team.size;
    Expr group = kernel.splitGroups(Exprs{ceilDiv(product(extentsOf(rows)), teams)})[0];
    return kernel.pointAt(rows, add(mul(group, intConst(teams)), row));
  }

  /// Gives `step` this member's points of a nest, a few at a time.
  Exprs foldShare(ExprSpan indices, bool takesQuads, ExprSpan initial,
                  llvm::function_ref<Exprs(llvm::ArrayRef<Point>, ExprSpan)> step) {
    int64_t width = takesQuads && !indices.empty() && isMultiple(extentOf(indices.back()), quad) ? quad : 1;
    Expr turn = newIndex(ceilDiv(floorDiv(product(extentsOf(indices)), intConst(width)), team.size));
    return kernel.fold({&turn, 1}, initial, [&](ExprSpan carried) {
      return step(kernel.pointsAt(indices, add(mul(turn, intConst(team.size)), member), width), carried);
    });
  }

  Expr reduce(const Reduction &reduction) {
    Op op = reduction.op;
    auto addPoints = [&](llvm::ArrayRef<Point> points, ExprSpan carried) {
      Expr next = carried[0];
      for (const Point &point : points)
        next = binary(op, next, point(reduction.term));
      kernel.joinLoads({&next, 1});
      return Exprs{select(points[0].isInside, next, carried[0])};
    };
    Expr share = foldShare(reduction.indices, !reduction.term->hasLoop, Exprs{neutralOf(reduction)}, addPoints)[0];
    return kernel.hold(binary(op, reduction.initial, combine(op, share)));
  }

private:
  /// Each member gets the same bits.
  Expr combine(Op op, Expr share) {
    int64_t shuffled = team.isAlongRow ? std::min(team.size, kernel.getDevice().subgroupSize) : 1;
    share = kernel.reduceAcrossThreads(op, share, shuffled);
    if (shuffled == team.size)
      return share;
    Shared shares = kernel.addShared(share->type, groupSize);
    kernel.writeShared(shares, kernel.getThread(), {&share, 1});
    kernel.barrier();
    Expr total = nullptr;
    for (int64_t other = 0; other < team.size; other += shuffled) {
      Expr thread = team.isAlongRow ? add(mul(row, intConst(team.size)), intConst(other))
                                    : add(row, intConst(other * (groupSize / team.size)));
      Expr part = kernel.readShared(shares, thread, 1)[0];
      total = total != nullptr ? binary(op, total, part) : part;
    }
    return total;
  }

  KernelEmitter &kernel;
  Team team;
  Expr member, row;
};

/// The smallest team that keeps the device busy, and whose reads are adjacent.
Team chooseTeam(const Description &device, int64_t rows, int64_t length, bool isAlongRow) {
  auto wanted = static_cast<int64_t>(std::bit_ceil<uint64_t>((device.busyThreads + rows - 1) / rows));
  auto most = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(length / quad, 1)));
  return {
      std::min({std::max(wanted, isAlongRow ? device.subgroupSize : 1), most, isAlongRow ? groupSize : maxTeamAcross}),
      isAlongRow};
}

} // namespace

std::optional<Launch> emitRows(Kernels &kernels, Tensor *map, const Nest &nest) {
  Exprs loops = kernels::loopsOver(nest.body, nest.indices);
  if (loops.empty())
    return std::nullopt;
  Exprs rows, others;
  for (Expr index : nest.indices)
    (llvm::any_of(loops, [&](Expr loop) { return dependsOn(loop, index); }) ? rows : others).push_back(index);
  Exprs locals = kernels::loopVariablesIn(nest.body);

  int64_t length = lengthOf(others);
  bool isAlongRow = !others.empty() && others.back() == nest.indices.back();
  walk(nest.body, [&](Expr node) {
    if (std::optional<Reduction> reduction = asSharedReduction(node, locals)) {
      length = std::max(length, lengthOf(reduction->indices));
      isAlongRow |= strideOf(reduction->term, reduction->indices.back()) == 1;
    }
    return node->hasLoop;
  });
  const Description &device = kernels.getDevice();
  int64_t rowCount = estimateCount(rows);
  Team team = chooseTeam(device, rowCount, length, isAlongRow || rowCount < device.subgroupSize);
  if (others.empty() && (team.size == 1 || length < minSharedLength))
    return std::nullopt;

  std::string schedule = "rows " + std::to_string(team.size) + (team.isAlongRow ? " along" : " across");
  Workgroup workgroup{groupSize, team.isAlongRow && team.size > 1};
  return KernelEmitter::build(kernels, workgroup, schedule, [&](KernelEmitter &kernel) {
    RowEmitter emitter(kernel, team);
    Point row = emitter.takeRow(rows);
    Expr body = transform(row(nest.body), [&](Expr node) {
      if (std::optional<Reduction> reduction = asSharedReduction(node, locals))
        return emitter.reduce(*reduction);
      return node->op == Op::Result && !dependsOnAny(node, locals) && !dependsOnAny(node, others) ? kernel.hold(node)
                                                                                                  : node;
    });
    emitter.foldShare(others, !body->hasLoop, {}, [&](llvm::ArrayRef<Point> points, ExprSpan) {
      std::vector<KernelEmitter::Element> elements;
      for (const Point &point : points)
        elements.push_back({point(row(nest.position[0])), point(body), both(row.isInside, point.isInside)});
      kernel.storeAll(map, elements);
      return Exprs();
    });
  });
}

} // namespace onnxrule::gpu
