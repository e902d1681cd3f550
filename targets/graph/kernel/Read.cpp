// From the kernel dialect to a stage::Program.
#include "targets/graph/OpError.h"
#include "targets/graph/kernel/Convert.h"
#include "targets/graph/kernel/Dialect.h"
#include "targets/graph/onnx/Constants.h"
#include "targets/graph/onnx/Types.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectResourceBlobManager.h>

namespace onnxrule::graph::kernel {

using stage::CompileError;
using stage::DType;
using stage::Expr;
using stage::Exprs;
using stage::Op;
using stage::Tensor;

namespace {

using Operands = std::vector<stage::Operand>;

void require(bool condition, const char *message) {
  if (!condition)
    throw CompileError(message);
}

template <typename Item> std::vector<Item> only(const Operands &operands) {
  std::vector<Item> items;
  for (const stage::Operand &operand : operands) {
    require(std::holds_alternative<Item>(operand),
            std::is_same_v<Item, Expr> ? "expected scalars" : "expected tensors");
    items.push_back(std::get<Item>(operand));
  }
  return items;
}

/// Whether the values can flow into those of `types`. A tensor's dims may be known on one side only.
bool fit(mlir::ValueRange values, mlir::TypeRange types) {
  return llvm::equal(values.getTypes(), types, [](mlir::Type from, mlir::Type to) {
    auto source = llvm::dyn_cast<mlir::RankedTensorType>(from), target = llvm::dyn_cast<mlir::RankedTensorType>(to);
    return source && target ? source.getRank() == target.getRank() && source.getElementType() == target.getElementType()
                            : from == to;
  });
}

Expr applyScalar(Op op, const Exprs &operands, DType type) {
  bool isConversion = op == Op::Cast || op == Op::Bitcast;
  bool isUnary = isConversion || op == Op::Not || (op >= Op::Neg && op <= Op::Round);
  require(operands.size() == (isUnary ? 1 : op == Op::Select ? 3 : 2), "wrong number of operands");
  if (isConversion)
    return op == Op::Cast ? stage::cast(operands[0], type) : stage::bitcast(operands[0], type);
  if (isUnary)
    return stage::unary(op, operands[0]);
  require(operands.end()[-2]->type == operands.back()->type, "the operands differ in type");
  if (op == Op::Select)
    return stage::select(operands[0], operands[1], operands[2]);
  return op == Op::Broadcast ? stage::broadcastDim(operands[0], operands[1])
                             : stage::binary(op, operands[0], operands[1]);
}

Op scalarOpNamed(llvm::StringRef name) {
  for (auto code = static_cast<int>(Op::Add); code <= static_cast<int>(Op::Broadcast); ++code)
    if (llvm::StringRef(stage::nameOf(static_cast<Op>(code))) == name)
      return static_cast<Op>(code);
  throw CompileError("no scalar operation is named \"" + name.str() + "\"");
}

Expr newVar(DType type, mlir::Attribute description) {
  auto word = llvm::dyn_cast<mlir::StringAttr>(description);
  if (word && word == "dim" && type == DType::I64)
    return stage::newDim("n");
  if (word && word == "data")
    return stage::newVar(type, "v");
  auto parts = llvm::dyn_cast<mlir::ArrayAttr>(description);
  require(parts && parts.size() == 3 && llvm::all_of(parts, llvm::IsaPred<mlir::IntegerAttr>),
          R"(a variable is described by "data", "dim" or [comes from data, low, high])");
  auto part = [&](unsigned index) { return llvm::cast<mlir::IntegerAttr>(parts[index]).getValue().getSExtValue(); };
  return stage::newVar(type, "v", part(0) != 0, {part(1), part(2)});
}

std::string originOf(mlir::Operation *op) {
  auto origin = op->getAttrOfType<mlir::StringAttr>(originKey);
  return origin ? origin.str() : "";
}

class Reader {
public:
  stage::Program run(mlir::func::FuncOp function) {
    current = function;
    try {
      require(function.getBody().hasOneBlock(), "a function must have one block");
      stage::Program program;
      for (mlir::BlockArgument handle : function.getArguments()) {
        require(handle.getType().isInteger(64), "the inputs of a lowered function are i64 handles");
        program.inputs.push_back(inputPort(function, handle.getArgNumber()));
        program.inputHandles.push_back(stage::newVar(DType::I64, "input"));
      }
      program.body = readBlock(function.getBody(), {program.inputHandles.begin(), program.inputHandles.end()},
                               function.getResultTypes());
      for (unsigned index = 0; index < function.getNumResults(); ++index)
        program.outputs.push_back(outputPort(function, index));
      return program;
    } catch (const CompileError &error) {
      throw OpError(current->getLoc(), error.what());
    }
  }

private:
  Operands operandsOf(mlir::ValueRange range) const {
    Operands operands;
    for (mlir::Value value : range) {
      operands.push_back(values.lookup(value));
      if (Tensor **tensor = std::get_if<Tensor *>(&operands.back()))
        require(!llvm::is_contained((*tensor)->shape, nullptr), "a kernel.shape must first state the tensor's dims");
    }
    return operands;
  }
  Exprs exprsOf(mlir::ValueRange range) const { return only<Expr>(operandsOf(range)); }
  Expr exprOf(mlir::Value value) const { return exprsOf(value).front(); }
  Tensor *tensorOf(mlir::Value value) const { return only<Tensor *>(operandsOf(value)).front(); }

  template <typename Range> void define(mlir::ValueRange defined, const Range &operands) {
    require(defined.size() == std::size(operands), "wrong number of results or block arguments");
    for (auto [value, operand] : llvm::zip(defined, operands))
      values[value] = operand;
  }

  void defineScalar(mlir::Operation *op, Expr expr) {
    require(op->getResult(0).getType() == typeOf(op->getContext(), expr->type), "the result has the wrong type");
    values[op->getResult(0)] = expr;
  }

  /// New variables and tensors for the operation's results. Dynamic dims stay null until kernel.shape states them.
  Operands defineResults(mlir::Operation *op, llvm::StringRef usualVar = "data") {
    auto vars = op->getAttrOfType<mlir::ArrayAttr>(varsKey);
    unsigned varCount = 0;
    Operands results;
    for (mlir::Type type : op->getResultTypes()) {
      if (auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type)) {
        Exprs shape;
        for (int64_t size : tensor.getShape())
          shape.push_back(mlir::ShapedType::isDynamic(size) ? nullptr : stage::intConst(size));
        results.emplace_back(stage::newTensor(dtypeOf(tensor.getElementType()), shape, originOf(op)));
        continue;
      }
      require(!vars || varCount < vars.size(), "`vars` must describe each scalar result");
      results.emplace_back(
          newVar(dtypeOf(type), vars ? vars[varCount++] : mlir::StringAttr::get(op->getContext(), usualVar)));
    }
    define(op->getResults(), results);
    return results;
  }

  stage::Block readBlock(mlir::Region &region, const Operands &arguments, mlir::TypeRange yielded) {
    require(region.hasOneBlock(), "a region is missing");
    define(region.getArguments(), arguments);
    stage::Block block;
    stage::Block *outer = std::exchange(openBlock, &block);
    for (mlir::Operation &op : region.front().without_terminator()) {
      current = &op;
      readOperation(&op);
    }
    current = region.front().getTerminator();
    require(fit(current->getOperands(), yielded), "the region yields the wrong types");
    block.yields = operandsOf(current->getOperands());
    current = region.getParentOp();
    openBlock = outer;
    return block;
  }

  /// Reads a region that only computes scalars.
  Exprs readExprs(mlir::Region &region, const Operands &arguments, mlir::TypeRange yielded) {
    stage::Block block = readBlock(region, arguments, yielded);
    require(block.statements.empty(), "only expressions may stand in this region");
    return only<Expr>(block.yields);
  }

  Expr readCondition(mlir::Region &region, const Operands &arguments) {
    return readExprs(region, arguments, mlir::IntegerType::get(region.getContext(), 1)).front();
  }

  /// What the regions of an operation of the class Kernel_BindingOp take.
  struct Bindings {
    Exprs indices;
    Operands carried, initial, arguments;
  };

  template <typename OpType> Bindings bindingsOf(OpType op) {
    Bindings bindings{.indices = stage::newIndices(exprsOf(op.getExtents())), .initial = operandsOf(op.getInitial())};
    if constexpr (!llvm::is_one_of<OpType, MapOp, SortOp>::value) {
      require(fit(op.getInitial(), op.getResultTypes()), "the results must have the types of the initial values");
      bindings.carried = defineResults(op);
    }
    require(op.getCondition().empty() || llvm::is_one_of<OpType, WhileOp, LoopOp>::value, "it takes no condition");
    bindings.arguments.assign(bindings.indices.begin(), bindings.indices.end());
    llvm::append_range(bindings.arguments, bindings.carried);
    return bindings;
  }

  /// The tensor, indices and guard of a load, read or write.
  template <typename OpType> std::tuple<Tensor *, Exprs, Expr> accessOf(OpType op) {
    Tensor *tensor = tensorOf(op.getTensor());
    require(op.getIndices().size() == tensor->shape.size(), "it needs one index for each axis");
    return {tensor, exprsOf(op.getIndices()), op.getGuard() ? exprOf(op.getGuard()) : stage::boolConst(true)};
  }

  template <typename OpType> stage::Message messageOf(OpType op) {
    return {op.getMessage().str(), exprsOf(op.getArguments())};
  }

  void add(stage::Statement statement) { openBlock->statements.push_back(std::move(statement)); }

  void readOperation(mlir::Operation *op) {
    llvm::TypeSwitch<mlir::Operation *>(op)
        .Case<ConstantOp, mlir::arith::ConstantOp>([&](auto constant) { readConstant(op, constant.getValue()); })
        .Case<FoldOp, WhileOp>([&](auto loop) { readScalarLoop(loop); })
        .Case<ScalarOp, HostOp, LoadOp, CheckOp, MapOp, LoopOp, UpdateOp, SortOp, BranchOp, LetOp, VerifyOp, ReadOp,
              WriteOp, BoxOp, UnboxOp, StateShapeOp>([&](auto known) { read(known); })
        .Default([&](mlir::Operation *) { readCounterpart(op); });
  }

  // Expressions.

  void readConstant(mlir::Operation *op, mlir::Attribute value) {
    if (auto elements = llvm::dyn_cast<mlir::ElementsAttr>(value)) {
      Tensor *tensor = constantTensor(elements);
      if (auto resource = llvm::dyn_cast<mlir::DenseResourceElementsAttr>(value))
        tensor->origin = resource.getRawHandle().getKey();
      values[op->getResult(0)] = tensor;
    } else {
      defineScalar(op, constantScalar(value));
    }
  }

  void readCounterpart(mlir::Operation *op) {
    auto predicate = op->getAttrOfType<mlir::IntegerAttr>("predicate");
    for (const Counterpart &counterpart : counterparts())
      if (counterpart.name == op->getName().getStringRef() &&
          (!counterpart.predicate || *counterpart.predicate == predicate.getInt()) &&
          counterpart.accepts(dtypeOf(op->getOperand(0).getType())))
        return defineScalar(
            op, applyScalar(counterpart.op, exprsOf(op->getOperands()), dtypeOf(op->getResult(0).getType())));
    throw CompileError("this form of " + op->getName().getStringRef().str() + " cannot stand in a lowered function");
  }

  void read(ScalarOp op) {
    defineScalar(op, applyScalar(scalarOpNamed(op.getKind()), exprsOf(op.getInputs()), dtypeOf(op.getType())));
  }

  void read(HostOp op) {
    defineScalar(op, stage::hostCall(op.getFunction(), dtypeOf(op.getType()), exprsOf(op.getInputs())));
  }

  void read(LoadOp op) {
    auto [tensor, indices, guard] = accessOf(op);
    defineScalar(op, stage::load(tensor, indices, guard));
  }

  void read(CheckOp op) {
    defineScalar(op, stage::check(exprOf(op.getCondition()), exprOf(op.getValue()), messageOf(op)));
  }

  template <typename OpType> void readScalarLoop(OpType op) {
    Bindings bindings = bindingsOf(op);
    stage::LoopView loop{
        .indices = bindings.indices, .carried = only<Expr>(bindings.carried), .initial = only<Expr>(bindings.initial)};
    if constexpr (std::is_same_v<OpType, WhileOp>) {
      require(loop.indices.empty(), "it takes no index");
      loop.condition = readCondition(op.getCondition(), bindings.arguments);
    }
    loop.next = readExprs(op.getBody(), bindings.arguments, op.getResultTypes());
    define(op.getResults(), stage::makeLoop(std::move(loop), /*keepEmpty=*/true));
  }

  // Statements.

  static mlir::RankedTensorType resultTensor(mlir::Operation *op) {
    require(op->getNumResults() == 1 && llvm::isa<mlir::RankedTensorType>(op->getResult(0).getType()),
            "it must give one ranked tensor");
    return llvm::cast<mlir::RankedTensorType>(op->getResult(0).getType());
  }

  void read(MapOp op) {
    mlir::RankedTensorType type = resultTensor(op);
    Bindings bindings = bindingsOf(op);
    auto isExtent = [](int64_t size, Expr index) {
      return mlir::ShapedType::isDynamic(size) || stage::asInt(stage::extentOf(index)) == size;
    };
    require(llvm::equal(type.getShape(), bindings.indices, isExtent), "the result's dims must be the extents");
    Expr body = readExprs(op.getBody(), bindings.arguments, type.getElementType()).front();
    Tensor *map = stage::newMap(bindings.indices, body, originOf(op));
    values[op.getResult(0)] = map;
    if (map->isMap())
      add(stage::Compute{map});
  }

  void read(LoopOp op) {
    Bindings bindings = bindingsOf(op);
    require(bindings.indices.size() <= 1, "it takes at most one index");
    add(stage::Loop{.index = bindings.indices.empty() ? nullptr : bindings.indices.front(),
                    .condition =
                        op.getCondition().empty() ? nullptr : readCondition(op.getCondition(), bindings.arguments),
                    .isParallel = op->hasAttr(parallelKey),
                    .carried = bindings.carried,
                    .initial = bindings.initial,
                    .body = readBlock(op.getBody(), bindings.arguments, op.getResultTypes())});
  }

  void read(UpdateOp op) {
    Bindings bindings = bindingsOf(op);
    require(bindings.indices.empty(), "it takes no index");
    add(stage::Update{only<Tensor *>(bindings.carried), only<Tensor *>(bindings.initial),
                      readBlock(op.getBody(), bindings.arguments, {})});
  }

  void read(SortOp op) {
    Bindings bindings = bindingsOf(op);
    const Exprs &indices = bindings.indices;
    require(indices.size() >= 2 && resultTensor(op).getRank() + 1 == std::ssize(indices),
            "it needs an index for each row axis, and two positions");
    add(stage::Sort{std::get<Tensor *>(defineResults(op).front()), Exprs(indices.begin(), indices.end() - 2),
                    indices.end()[-2], indices.back(), readCondition(op.getBody(), bindings.arguments)});
  }

  void read(BranchOp op) {
    add(stage::Branch{exprOf(op.getCondition()), readBlock(op.getThenRegion(), {}, op.getResultTypes()),
                      readBlock(op.getElseRegion(), {}, op.getResultTypes()), defineResults(op)});
  }

  Expr defineVar(mlir::Operation *op) { return std::get<Expr>(defineResults(op).front()); }

  void read(LetOp op) { add(stage::Let{defineVar(op), exprOf(op.getValue())}); }

  void read(VerifyOp op) { add(stage::Verify{exprOf(op.getCondition()), messageOf(op)}); }

  void read(ReadOp op) {
    auto [tensor, indices, guard] = accessOf(op);
    add(stage::Read{defineVar(op), tensor, indices, guard});
  }

  void read(WriteOp op) {
    auto [tensor, indices, guard] = accessOf(op);
    add(stage::Write{tensor, indices, exprOf(op.getValue()), guard});
  }

  void read(BoxOp op) { add(stage::Box{defineVar(op), tensorOf(op.getTensor())}); }

  void read(UnboxOp op) {
    Tensor *tensor = std::get<Tensor *>(defineResults(op, "dim").front());
    add(stage::Unbox{tensor, exprOf(op.getHandle()), exprsOf(op.getDims())});
  }

  void read(StateShapeOp op) {
    Tensor *tensor = std::get<Tensor *>(values.lookup(op.getTensor()));
    mlir::RankedTensorType type = op.getTensor().getType();
    Exprs dims = exprsOf(op.getDims());
    require(dims.empty() || dims.size() == type.getNumDynamicDims(), "it needs a value for each dynamic dim");
    for (int axis = 0; axis < tensor->rank() && !dims.empty(); ++axis)
      if (!tensor->shape[axis])
        tensor->shape[axis] = dims[type.getDynamicDimIndex(axis)];
    auto listOf = [&]<typename Item>(std::optional<llvm::ArrayRef<Item>> items) {
      require(!items || items->size() == tensor->shape.size(), "a layout needs an entry for each axis");
      return items ? items->vec() : std::vector<Item>{};
    };
    tensor->layout = {listOf(op.getOrder()), listOf(op.getBefore()), listOf(op.getAfter()), op.getZeroed()};
  }

  mlir::Operation *current = nullptr;
  stage::Block *openBlock = nullptr;
  llvm::DenseMap<mlir::Value, stage::Operand> values;
};

} // namespace

stage::Program readProgram(mlir::func::FuncOp function) { return Reader().run(function); }

} // namespace onnxrule::graph::kernel
