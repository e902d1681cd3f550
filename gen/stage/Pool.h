// Where nodes live. Each is one allocation, with its lists behind it.
#pragma once

#include "gen/stage/Expr.h"

#include <llvm/ADT/ArrayRef.h>

namespace onnxrule::stage {

/// The one node with these parts, unsimplified, or the constant that its range pins it to.
Expr intern(Op op, DType type, llvm::ArrayRef<Expr> operands, uint64_t bits = 0, std::string_view text = {},
            Tensor *tensor = nullptr);
/// A Var or an Index, which differs from all others.
Expr newLeaf(Node node);
/// A copy that lasts until the process ends.
std::string_view keepText(std::string_view text);

/// Narrows a Var's range, and those of the expressions that already hold it.
void raiseLowerBound(Expr var, int64_t low);

/// Whether the node with this id was made by a `withScratch` that is still running.
bool isScratch(uint32_t id);

} // namespace onnxrule::stage
