// From a stage::Program to the kernel dialect.
#include "targets/graph/kernel/Convert.h"
#include "targets/graph/kernel/Dialect.h"
#include "targets/graph/onnx/Constants.h"
#include "targets/graph/onnx/Types.h"

#include <deque>

namespace onnxrule::graph::kernel {

using stage::Expr;
using stage::Exprs;
using stage::ExprSpan;
using stage::Op;
using stage::Tensor;

namespace {

using Values = llvm::SmallVector<mlir::Value>;
using Operands = std::vector<stage::Operand>;

template <typename Item> Operands operandsOf(const std::vector<Item> &items) { return {items.begin(), items.end()}; }

class Writer {
public:
  explicit Writer(mlir::MLIRContext &context)
      : context(&context), builder(&context), location(builder.getUnknownLoc()) {}

  mlir::OwningOpRef<mlir::func::FuncOp> run(const stage::Program &program, llvm::StringRef name) {
    mlir::Block constants;
    mlir::OwningOpRef<mlir::func::FuncOp> function =
        mlir::func::FuncOp::create(location, name, builder.getFunctionType({}, {}));
    scopes.emplace_back(&constants);
    open(function->getBody(), operandsOf(program.inputHandles), /*isBarrier=*/true);
    Values outputs = writeBlock(program.body);
    emit<mlir::func::ReturnOp>(outputs);
    function->front().getOperations().splice(function->front().begin(), constants.getOperations());
    function->setType(builder.getFunctionType(function->getBody().getArgumentTypes(), mlir::ValueRange(outputs)));
    for (auto [index, port] : llvm::enumerate(program.inputs))
      function->setArgAttrs(index, portAttributes(port, builder.getI64Type()));
    for (auto [index, port] : llvm::enumerate(program.outputs))
      function->setResultAttrs(index, portAttributes(port, outputs[index].getType()));
    return function;
  }

private:
  /// A block being filled. An operation is added once its regions are complete, so adding is always at a block's end.
  struct Scope {
    mlir::Block *block;
    /// The variables that it binds.
    Exprs bound;
    /// An expression moves out of the loops that it doesn't depend on, but stays within its statement.
    bool isBarrier;
    /// The values of expressions and tensors. A loop has several.
    llvm::DenseMap<const void *, Values> values{};
  };

  mlir::Type typeOf(const stage::Operand &operand) {
    if (const auto *expr = std::get_if<Expr>(&operand))
      return graph::typeOf(context, (*expr)->type);
    Tensor *tensor = std::get<Tensor *>(operand);
    auto sizeOf = [](Expr dim) { return stage::asInt(dim) >= 0 ? *stage::asInt(dim) : mlir::ShapedType::kDynamic; };
    return mlir::RankedTensorType::get(llvm::map_to_vector(tensor->shape, sizeOf),
                                       graph::typeOf(context, tensor->type));
  }

  llvm::SmallVector<mlir::Type> typesOf(const Operands &operands) {
    return llvm::map_to_vector(operands, [&](const stage::Operand &operand) { return typeOf(operand); });
  }

  mlir::OpBuilder &at(const Scope &scope) {
    builder.setInsertionPointToEnd(scope.block);
    return builder;
  }

  template <typename OpType, typename... Arguments> OpType emit(const Arguments &...arguments) {
    return OpType::create(at(scopes.back()), location, arguments...);
  }

  /// Gives names to new variables and tensors, and then states the tensors' shapes, which may use those variables.
  void define(const Operands &defined, mlir::ValueRange values) {
    for (auto [operand, value] : llvm::zip_equal(defined, values))
      scopes.back().values[std::visit([](const void *key) { return key; }, operand)] = {value};
    for (auto [operand, value] : llvm::zip_equal(defined, values))
      if (Tensor *const *tensor = std::get_if<Tensor *>(&operand))
        writeShape(**tensor, value, scopes.back());
  }

  void writeShape(const Tensor &tensor, mlir::Value value, const Scope &scope) {
    Values dims;
    for (auto [dim, size] : llvm::zip(tensor.shape, llvm::cast<mlir::ShapedType>(value.getType()).getShape()))
      if (mlir::ShapedType::isDynamic(size) && !tensor.isMap())
        dims.push_back(valueOf(dim));
    const stage::Layout &layout = tensor.layout;
    if (dims.empty() && layout.order.empty() && layout.before.empty() && layout.after.empty())
      return;
    auto spare = [&](const std::vector<int64_t> &counts) {
      return counts.empty() ? nullptr : builder.getDenseI64ArrayAttr(counts);
    };
    StateShapeOp::create(at(scope), location, value, dims,
                         layout.order.empty() ? nullptr : builder.getDenseI32ArrayAttr(layout.order),
                         spare(layout.before), spare(layout.after), layout.zeroed);
  }

  void open(mlir::Region &region, const Operands &arguments, bool isBarrier) {
    Scope &scope = scopes.emplace_back(&region.emplaceBlock(), Exprs{}, isBarrier);
    for (const stage::Operand &argument : arguments) {
      scope.block->addArgument(typeOf(argument), location);
      if (const auto *var = std::get_if<Expr>(&argument))
        scope.bound.push_back(*var);
    }
    define(arguments, scope.block->getArguments());
  }

  void close(const Values &yields) {
    emit<YieldOp>(yields);
    scopes.pop_back();
  }

  /// Records what `op` defines, in the attributes that Dialect.h describes.
  void annotate(mlir::Operation *op, const Operands &defined, llvm::StringRef usual = "data") {
    llvm::SmallVector<mlir::Attribute> vars;
    for (const stage::Operand &operand : defined) {
      if (const auto *var = std::get_if<Expr>(&operand))
        vars.push_back(describeVar(*var));
      else if (const std::string &origin = std::get<Tensor *>(operand)->origin; !origin.empty())
        op->setAttr(originKey, builder.getStringAttr(origin));
    }
    if (llvm::any_of(vars, [&](mlir::Attribute var) { return var != builder.getStringAttr(usual); }))
      op->setAttr(varsKey, builder.getArrayAttr(vars));
  }

  mlir::Attribute describeVar(Expr var) {
    auto isLike = [&](Expr other) {
      return var->type == other->type && var->readsData == other->readsData && var->range.low == other->range.low &&
             var->range.high == other->range.high;
    };
    if (isLike(stage::newVar(var->type, "")))
      return builder.getStringAttr("data");
    if (isLike(stage::newDim("")))
      return builder.getStringAttr("dim");
    return builder.getArrayAttr({builder.getBoolAttr(var->readsData), builder.getI64IntegerAttr(var->range.low),
                                 builder.getI64IntegerAttr(var->range.high)});
  }

  /// An operation that is in no block yet.
  template <typename OpType, typename... Arguments> mlir::Operation *prepare(const Arguments &...arguments) {
    builder.clearInsertionPoint();
    return OpType::create(builder, location, arguments...);
  }

  /// The parts of an operation of the class Kernel_BindingOp.
  struct Bindings {
    Exprs indices;
    Operands carried, initial;
    Expr condition = nullptr;
    Operands results;
  };

  template <typename OpType>
  mlir::Operation *prepareBindings(const Bindings &bindings, llvm::function_ref<Values()> writeBody) {
    Values extents = valuesOf(stage::extentsOf(bindings.indices));
    mlir::Operation *op = prepare<OpType>(typesOf(bindings.results), extents, valuesOf(bindings.initial));
    Operands arguments = operandsOf(bindings.indices);
    llvm::append_range(arguments, bindings.carried);
    constexpr bool isStatement = !llvm::is_one_of<OpType, FoldOp, WhileOp>::value;
    if (bindings.condition) {
      open(op->getRegion(0), arguments, isStatement);
      close({valueOf(bindings.condition)});
    }
    open(op->getRegion(1), arguments, isStatement);
    close(writeBody());
    return op;
  }

  // Expressions.

  template <typename Range> Values valuesOf(const Range &operands) {
    Values values;
    for (const auto &operand : operands)
      values.push_back(valueOf(operand));
    return values;
  }

  mlir::Value valueOf(const stage::Operand &operand) {
    return std::visit([&](auto *item) { return valueOf(item); }, operand);
  }

  mlir::Value valueOf(Tensor *tensor) {
    for (const Scope &scope : llvm::reverse(scopes))
      if (auto found = scope.values.find(tensor); found != scope.values.end())
        return found->second.front();
    if (!tensor->isConstant())
      throw stage::CompileError("internal error: a tensor from " + tensor->origin + " is used where it is not defined");
    llvm::ArrayRef<int64_t> shape = llvm::cast<mlir::ShapedType>(typeOf(tensor)).getShape();
    auto elements = llvm::cast<mlir::TypedAttr>(elementsOf(context, tensor->type, shape, tensor->data, tensor->origin));
    mlir::Value value = ConstantOp::create(at(scopes.front()), location, elements.getType(), elements);
    writeShape(*tensor, value, scopes.front());
    scopes.front().values[tensor] = {value};
    return value;
  }

  mlir::Value valueOf(Expr expr) {
    return expr->op == Op::Result ? resultsOf(expr->operands[0])[expr->bits] : resultsOf(expr).front();
  }

  Values resultsOf(Expr expr) {
    Scope *home = stage::isConst(expr) ? &scopes.front() : nullptr;
    for (Scope &scope : llvm::reverse(scopes)) {
      if (auto found = scope.values.find(expr); found != scope.values.end())
        return found->second;
      bool isBoundHere = stage::dependsOnAny(expr, scope.bound);
      if (!home && (isBoundHere || scope.isBarrier))
        home = &scope;
      if (isBoundHere)
        break;
    }
    Values results = writeExpr(expr, *home);
    return home->values[expr] = results;
  }

  mlir::Value guardValue(Expr guard) { return stage::isTrue(guard) ? nullptr : valueOf(guard); }

  Values writeExpr(Expr expr, const Scope &home) {
    auto add = [&](mlir::Operation *op) { return Values(at(home).insert(op)->getResults()); };
    mlir::Type type = typeOf(expr);
    switch (expr->op) {
    case Op::Var:
    case Op::Index:
      throw stage::CompileError("internal error: " + stage::toString(expr) + " is used where it is not defined");
    case Op::Const: {
      mlir::TypedAttr value = attributeOf(context, expr);
      return add(mlir::arith::ConstantOp::isBuildableWith(value, type) ? prepare<mlir::arith::ConstantOp>(type, value)
                                                                       : prepare<ConstantOp>(type, value));
    }
    case Op::Load: {
      mlir::Value tensor = valueOf(expr->tensor);
      Values indices = valuesOf(stage::indicesOf(expr));
      return add(prepare<LoadOp>(type, tensor, indices, guardValue(stage::guardOf(expr))));
    }
    case Op::Check: {
      Values operands = valuesOf(expr->operands);
      return add(prepare<CheckOp>(type, operands[0], operands[1], llvm::StringRef(expr->text),
                                  mlir::ValueRange(operands).drop_front(2)));
    }
    case Op::Host:
      return add(prepare<HostOp>(type, llvm::StringRef(expr->text), valuesOf(expr->operands)));
    case Op::Fold:
    case Op::While:
      return add(prepareLoop(stage::viewLoop(expr)));
    default:
      break;
    }
    Values operands = valuesOf(expr->operands);
    if (expr->op == Op::Select || operands.size() <= 2)
      return add(prepareScalar(expr, operands));
    mlir::Value total = operands.front();
    for (mlir::Value operand : llvm::drop_begin(operands))
      total = add(prepareScalar(expr, {total, operand})).front();
    return {total};
  }

  mlir::Operation *prepareScalar(Expr expr, const Values &operands) {
    const auto *counterpart = llvm::find_if(counterparts(), [&](const Counterpart &candidate) {
      return candidate.op == expr->op && candidate.accepts(expr->operands[0]->type);
    });
    if (counterpart == counterparts().end())
      return prepare<ScalarOp>(typeOf(expr), llvm::StringRef(stage::nameOf(expr->op)), operands);
    mlir::OperationState state(location, counterpart->name, operands, typeOf(expr));
    if (counterpart->predicate)
      state.addAttribute("predicate", builder.getI64IntegerAttr(*counterpart->predicate));
    return mlir::Operation::create(state);
  }

  mlir::Operation *prepareLoop(const stage::LoopView &loop) {
    Bindings bindings{loop.indices, operandsOf(loop.carried), operandsOf(loop.initial), loop.condition,
                      operandsOf(loop.carried)};
    auto writeBody = [&] { return valuesOf(loop.next); };
    mlir::Operation *op =
        loop.condition ? prepareBindings<WhileOp>(bindings, writeBody) : prepareBindings<FoldOp>(bindings, writeBody);
    annotate(op, bindings.carried);
    return op;
  }

  // Statements.

  Values writeBlock(const stage::Block &block) {
    for (const stage::Statement &statement : block.statements)
      std::visit([&](const auto &kind) { write(kind); }, statement);
    return valuesOf(block.yields);
  }

  void addStatement(mlir::Operation *op, const Operands &defined, llvm::StringRef usualVar = "data") {
    annotate(op, defined, usualVar);
    define(defined, at(scopes.back()).insert(op)->getResults());
  }

  void write(const stage::Compute &compute) {
    Tensor *map = compute.tensor;
    // A map that was folded is a constant, which is written where it is first used.
    if (map->isMap())
      addStatement(prepareBindings<MapOp>({.indices = map->indices, .results = {map}},
                                          [&] { return Values{valueOf(map->body)}; }),
                   {map});
  }

  void write(const stage::Let &let) { addStatement(prepare<LetOp>(typeOf(let.var), valueOf(let.value)), {let.var}); }

  void write(const stage::Verify &verify) {
    mlir::Value condition = valueOf(verify.condition);
    emit<VerifyOp>(condition, llvm::StringRef(verify.message.text), valuesOf(verify.message.arguments));
  }

  void write(const stage::Branch &branch) {
    mlir::Operation *op = prepare<BranchOp>(typesOf(branch.results), valueOf(branch.condition));
    for (auto [region, block] : llvm::zip_equal(op->getRegions(), std::array{&branch.then, &branch.otherwise})) {
      open(region, {}, /*isBarrier=*/true);
      close(writeBlock(*block));
    }
    addStatement(op, branch.results);
  }

  void write(const stage::Loop &loop) {
    mlir::Operation *op = prepareBindings<LoopOp>(
        {loop.index ? Exprs{loop.index} : Exprs{}, loop.carried, loop.initial, loop.condition, loop.carried},
        [&] { return writeBlock(loop.body); });
    if (loop.isParallel)
      op->setAttr(parallelKey, builder.getUnitAttr());
    addStatement(op, loop.carried);
  }

  void write(const stage::Update &update) {
    Operands tensors = operandsOf(update.tensors);
    addStatement(
        prepareBindings<UpdateOp>({.carried = tensors, .initial = operandsOf(update.initial), .results = tensors},
                                  [&] { return writeBlock(update.body); }),
        tensors);
  }

  void write(const stage::Read &read) {
    Values indices = valuesOf(read.indices);
    addStatement(prepare<ReadOp>(typeOf(read.var), valueOf(read.tensor), indices, guardValue(read.guard)), {read.var});
  }

  void write(const stage::Write &store) {
    Values indices = valuesOf(store.indices);
    mlir::Value value = valueOf(store.value);
    emit<WriteOp>(valueOf(store.tensor), indices, value, guardValue(store.guard));
  }

  void write(const stage::Sort &sort) {
    Exprs indices = sort.rows;
    indices.insert(indices.end(), {sort.left, sort.right});
    addStatement(prepareBindings<SortOp>({.indices = indices, .results = {sort.result}},
                                         [&] { return Values{valueOf(sort.before)}; }),
                 {sort.result});
  }

  void write(const stage::Box &box) {
    addStatement(prepare<BoxOp>(typeOf(box.handle), valueOf(box.tensor)), {box.handle});
  }

  void write(const stage::Unbox &unbox) {
    Operands defined = {unbox.tensor};
    llvm::append_range(defined, unbox.binds);
    addStatement(prepare<UnboxOp>(typeOf(unbox.tensor), typesOf(operandsOf(unbox.binds)), valueOf(unbox.handle)),
                 defined, "dim");
  }

  mlir::MLIRContext *context;
  mlir::OpBuilder builder;
  mlir::Location location;
  /// The outermost holds the constants, which go ahead of everything else.
  std::deque<Scope> scopes;
};

} // namespace

mlir::OwningOpRef<mlir::func::FuncOp> writeProgram(mlir::MLIRContext &context, const stage::Program &program,
                                                   llvm::StringRef name) {
  context.getOrLoadDialect<KernelDialect>();
  return Writer(context).run(program, name);
}

} // namespace onnxrule::graph::kernel
