// Contractions as batches of matrix products, which workgroups compute in tiles through shared memory.
#pragma once

#include "targets/gpu/KernelEmitter.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"

namespace onnxrule::gpu {

/// The indices of a nest, by which of two factors depend on them. The nest's last index is a column.
struct Axes {
  stage::Exprs batch, rows, columns;
};

/// Everything in it is flat.
struct Product : Axes {
  kernels::Nest nest;
  /// Its indices are in the order of memory.
  kernels::SoleReduction sum;
  /// The factors that vary along the rows, and along the columns.
  stage::Expr left, right;
};
/// Nothing if the map is not a sum of products of two factors, or if its last axis moves both.
std::optional<Product> asProduct(stage::Tensor *map);

/// The f16 or bf16 that a factor widens, or null.
stage::Expr asHalves(stage::Expr factor);

/// Stores each constant factor in the order in which its kernel reads it.
void packWeights(stage::Program &program);

/// How many steps of a sum a workgroup has in shared memory at once.
constexpr int64_t panelDepth = 16;

/// What a workgroup computes, and each of its threads. All four are multiples of a quad, but for a thread's rows in a
/// tile that uses matrix instructions.
struct Tile {
  int64_t rows, columns, threadRows, threadColumns;
  bool usesMatrices = false;

  [[nodiscard]] int64_t threadsAcross() const { return columns / threadColumns; }
  [[nodiscard]] int64_t threads() const { return rows / threadRows * threadsAcross(); }
  bool operator==(const Tile &) const = default;
};
/// The quickest for this many rows. Nothing if there are too few rows or columns to share their factors.
std::optional<Tile> chooseTile(const Description &device, const Product &sum, int64_t rows);

Launch emitTiles(Kernels &kernels, stage::Tensor *map, const Product &sum, Tile tile);

/// A slice of a factor in shared memory: `depth` lines of `width` elements.
class Panel {
public:
  Panel(KernelEmitter &kernel, stage::DType type, int64_t width, int64_t depth, int64_t threads,
        bool holdsMatrices = false);

  /// Has the panel show `factor` at block `block` of the points of `own`.
  void aim(stage::Expr factor, stage::ExprSpan own, stage::Expr block, stage::ExprSpan steps);
  /// Reads this thread's part of block `block` of the steps. Those past their end are zero.
  stage::Exprs fetch(stage::Expr block);
  void fill(stage::ExprSpan fetched);
  /// Both take quad `number` of a line.
  stage::Exprs read(stage::Expr line, stage::Expr number);
  void write(stage::Expr line, stage::Expr number, stage::ExprSpan values);
  /// If it holds matrices, the one with its corner here.
  [[nodiscard]] SharedMatrix matrixAt(int64_t line, stage::Expr place) const;
  [[nodiscard]] int64_t getDepth() const { return depth; }

private:
  /// A quad that this thread fills. It lies along a line, or across four.
  struct Share {
    stage::Expr line, place, isNeeded;
    std::vector<Point> points;
  };

  [[nodiscard]] stage::Expr indexOf(stage::Expr line, stage::Expr place) const;

  KernelEmitter &kernel;
  /// If so, neighbours in memory are steps of the sum.
  bool holdsMatrices;
  int64_t width, depth, threads, pitch;
  Shared memory;
  stage::Expr factor = nullptr;
  stage::Exprs steps;
  bool isAlongSteps = false;
  std::vector<Share> shares;
};

/// One thread's part of a tile. Its sums are in rows of `threadColumns`.
class TileEmitter {
public:
  TileEmitter(KernelEmitter &kernel, Tile tile);
  virtual ~TileEmitter() = default;

  /// Adds the product of two filled panels.
  virtual stage::Exprs accumulate(stage::ExprSpan sums, Panel &left, Panel &right);
  /// The sums over all `steps`, for panels that are aimed.
  stage::Exprs multiply(stage::DType type, stage::ExprSpan steps, Panel &left, Panel &right);

  /// Which quad of the tile is the thread's `number`th.
  [[nodiscard]] stage::Expr rowQuad(stage::Expr number) const;
  [[nodiscard]] virtual stage::Expr columnQuad(int64_t number) const;
  /// The thread's row `number`, and all its columns, in a tile that is block `block` of the points of `indices`.
  Point rowAt(stage::ExprSpan indices, stage::Expr block, stage::Expr number);
  std::vector<Point> columnsAt(stage::ExprSpan indices, stage::Expr block);

  /// Calls `visit` with the number and the values of each of the thread's rows, in a loop that holds its code once.
  void forEachRow(stage::ExprSpan values, llvm::function_ref<void(stage::Expr, stage::ExprSpan)> visit);

protected:
  [[nodiscard]] virtual stage::Expr rowInTile(stage::Expr number) const;

  KernelEmitter &kernel;
  Tile tile;
};

/// The same for a tile that uses matrix instructions.
class MatrixEmitter : public TileEmitter {
public:
  MatrixEmitter(KernelEmitter &kernel, Tile tile);

  stage::Exprs accumulate(stage::ExprSpan sums, Panel &left, Panel &right) override;
  [[nodiscard]] stage::Expr columnQuad(int64_t number) const override;

private:
  [[nodiscard]] stage::Expr rowInTile(stage::Expr number) const override;

  /// Of the thread's subgroup.
  stage::Expr firstRow, firstColumn;
};

} // namespace onnxrule::gpu
