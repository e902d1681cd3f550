// Remembered expressions, kept apart by the age of their operands.
#pragma once

#include "gen/stage/Pool.h"

#include <llvm/ADT/DenseMap.h>

namespace onnxrule::stage {

/// Most lookups are about operands that were just made. Their table stays in the cache, however large the model is.
template <typename Key> class TablesByAge {
public:
  /// Null if there is none.
  Expr lookup(ExprSpan operands, const Key &key) { return tableFor(operands).lookup(key); }

  Expr remember(ExprSpan operands, const Key &key, Expr result) {
    Table &table = tableFor(operands);
    return table[key] = &table == &scratch ? result : retain(result);
  }

  void clear() {
    tables.clear();
    clearScratch();
  }
  /// Forgets what is known about scratch operands.
  void clearScratch() { scratch.clear(); }

private:
  using Table = llvm::DenseMap<Key, Expr>;
  static constexpr size_t nodesPerTable = 4096;

  Table &tableFor(ExprSpan operands) {
    uint32_t newest = 0;
    for (Expr operand : operands)
      newest = std::max(newest, operand->id);
    if (!operands.empty() && isScratch(newest))
      return scratch;
    if (newest / nodesPerTable >= tables.size())
      tables.resize(newest / nodesPerTable + 1);
    return tables[newest / nodesPerTable];
  }

  std::vector<Table> tables;
  Table scratch;
};

} // namespace onnxrule::stage
