// Remembered expressions, kept apart by the age of their operands.
#pragma once

#include "gen/stage/Expr.h"

#include <llvm/ADT/DenseMap.h>

#include <deque>

namespace onnxrule::stage {

/// Most lookups are about operands that were just made. Their table stays in the cache, however large the model is.
template <typename Key> class TablesByAge {
public:
  /// The same operands always give the same table, and it never moves.
  llvm::DenseMap<Key, Expr> &tableFor(ExprSpan operands) {
    size_t position = 0;
    for (Expr operand : operands)
      position = std::max<size_t>(position, operand->id / nodesPerTable);
    if (position >= tables.size())
      tables.resize(position + 1);
    return tables[position];
  }

  void clear() {
    for (auto &table : tables)
      table.clear();
  }

private:
  static constexpr size_t nodesPerTable = 4096;
  std::deque<llvm::DenseMap<Key, Expr>> tables;
};

} // namespace onnxrule::stage
