#include "targets/graph/kernel/Dialect.h"

#include "targets/graph/onnx/Dialect.h"

#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Math/IR/Math.h>

namespace onnxrule::graph::kernel {

using Parser = mlir::OpAsmParser;
using UnresolvedOperands = llvm::SmallVectorImpl<Parser::UnresolvedOperand>;

static mlir::ParseResult parseBindings(Parser &parser, UnresolvedOperands &extents, UnresolvedOperands &initial,
                                       llvm::SmallVectorImpl<mlir::Type> &initialTypes,
                                       llvm::SmallVectorImpl<mlir::Type> &resultTypes, mlir::Region &condition,
                                       mlir::Region &body) {
  llvm::SmallVector<Parser::Argument> arguments;
  auto parseIndex = [&] {
    Parser::Argument &index = arguments.emplace_back();
    index.type = parser.getBuilder().getI64Type();
    return mlir::failure(parser.parseArgument(index) || parser.parseLess() ||
                         parser.parseOperand(extents.emplace_back()));
  };
  auto parseCarried = [&] {
    return mlir::failure(parser.parseArgument(arguments.emplace_back()) || parser.parseEqual() ||
                         parser.parseOperand(initial.emplace_back()) ||
                         parser.parseColonType(initialTypes.emplace_back()));
  };
  if (parser.parseCommaSeparatedList(Parser::Delimiter::OptionalParen, parseIndex) ||
      (mlir::succeeded(parser.parseOptionalKeyword("from")) &&
       parser.parseCommaSeparatedList(Parser::Delimiter::Paren, parseCarried)) ||
      parser.parseOptionalArrowTypeList(resultTypes))
    return mlir::failure();
  // A carried tensor has its result's type, whose dims may be unknown where those of the initial value are not.
  if (!initial.empty() && initial.size() != resultTypes.size())
    return parser.emitError(parser.getCurrentLocation(), "expected a result type for each carried value");
  for (auto [carried, type] : llvm::zip(llvm::drop_begin(arguments, extents.size()), resultTypes))
    carried.type = type;
  return mlir::failure(
      (mlir::succeeded(parser.parseOptionalKeyword("while")) && parser.parseRegion(condition, arguments)) ||
      parser.parseRegion(body, arguments));
}

// Sibling regions number their arguments alike, so one list of names serves both.
static void printBindings(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::OperandRange extents,
                          mlir::OperandRange initial, mlir::TypeRange, mlir::TypeRange resultTypes,
                          mlir::Region &condition, mlir::Region &body) {
  if (!extents.empty()) {
    printer << " (";
    llvm::interleaveComma(llvm::zip(body.getArguments(), extents), printer,
                          [&](auto pair) { printer << std::get<0>(pair) << " < " << std::get<1>(pair); });
    printer << ")";
  }
  if (!initial.empty()) {
    printer << " from (";
    llvm::interleaveComma(llvm::zip(llvm::drop_begin(body.getArguments(), extents.size()), initial), printer,
                          [&](auto pair) {
                            auto [carried, start] = pair;
                            printer << carried << " = " << start << " : " << start.getType();
                          });
    printer << ")";
  }
  printer.printOptionalArrowTypeList(resultTypes);
  if (!condition.empty()) {
    printer << " while ";
    printer.printRegion(condition, /*printEntryBlockArgs=*/false);
  }
  printer << " ";
  printer.printRegion(body, /*printEntryBlockArgs=*/false);
}

void KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "targets/graph/kernel/KernelOps.cpp.inc"
      >();
}

llvm::ArrayRef<Counterpart> counterparts() {
  using stage::isFloat, stage::isSigned, stage::Op;
  using Floats = mlir::arith::CmpFPredicate;
  using Integers = mlir::arith::CmpIPredicate;
  constexpr auto isBits = [](stage::DType type) { return isSigned(type) || type == stage::DType::Bool; };
  static constexpr Counterpart table[] = {
      {Op::Add, isFloat, "arith.addf"},
      {Op::Sub, isFloat, "arith.subf"},
      {Op::Mul, isFloat, "arith.mulf"},
      {Op::Div, isFloat, "arith.divf"},
      {Op::Rem, isFloat, "arith.remf"},
      {Op::Min, isFloat, "arith.minimumf"},
      {Op::Max, isFloat, "arith.maximumf"},
      {Op::Neg, isFloat, "arith.negf"},
      {Op::Abs, isFloat, "math.absf"},
      {Op::Sqrt, isFloat, "math.sqrt"},
      {Op::Floor, isFloat, "math.floor"},
      {Op::Ceil, isFloat, "math.ceil"},
      {Op::Round, isFloat, "math.roundeven"},
      {Op::Lt, isFloat, "arith.cmpf", static_cast<int64_t>(Floats::OLT)},
      {Op::Le, isFloat, "arith.cmpf", static_cast<int64_t>(Floats::OLE)},
      {Op::Eq, isFloat, "arith.cmpf", static_cast<int64_t>(Floats::OEQ)},
      {Op::Add, isSigned, "arith.addi"},
      {Op::Sub, isSigned, "arith.subi"},
      {Op::Mul, isSigned, "arith.muli"},
      {Op::Min, isSigned, "arith.minsi"},
      {Op::Max, isSigned, "arith.maxsi"},
      {Op::Abs, isSigned, "math.absi"},
      {Op::Lt, isSigned, "arith.cmpi", static_cast<int64_t>(Integers::slt)},
      {Op::Le, isSigned, "arith.cmpi", static_cast<int64_t>(Integers::sle)},
      {Op::Eq, isBits, "arith.cmpi", static_cast<int64_t>(Integers::eq)},
      {Op::And, isBits, "arith.andi"},
      {Op::Or, isBits, "arith.ori"},
      {Op::Xor, isBits, "arith.xori"},
      {Op::Select, [](stage::DType) { return true; }, "arith.select"},
  };
  return table;
}

} // namespace onnxrule::graph::kernel

#include "targets/graph/kernel/KernelDialect.cpp.inc"
#define GET_OP_CLASSES
#include "targets/graph/kernel/KernelOps.cpp.inc"
