#include "targets/gpu/Kernels.h"

#include "targets/emit/Emitter.h"
#include "targets/kernels/Nest.h"
#include "targets/kernels/Structure.h"
#include "targets/kernels/Uses.h"

#include <llvm/ADT/StringExtras.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace onnxrule::gpu {

using namespace stage;
using emit::Values;
using mlir::Value;
using mlir::gpu::Dimension;
namespace arith = mlir::arith;
namespace memref = mlir::memref;

namespace {

[[noreturn]] void refuse(const Tensor *result, const std::string &work) {
  throw CompileError("'" + result->origin + "' " + work + ", which GPU kernels cannot do yet");
}

/// Gives each element of a map an invocation, or each row where the elements of a row share loops.
class MapEmitter : public emit::Emitter {
public:
  MapEmitter(mlir::gpu::GPUFuncOp function, Tensor *map)
      : Emitter(function.getLoc(), &function.front()), function(function), map(map), status(addBuffer(DType::I32)),
        scalars(addBuffer(DType::I64)) {}

  Launch run() {
    bufferOf(map);
    kernels::Nest nest = kernels::Nest::of(map);
    nest.splitDivisions();
    nest.flatten(map);
    auto picksRow = [&](Expr index) {
      return std::ranges::all_of(kernels::loopsOver(nest.body, nest.indices),
                                 [&](Expr loop) { return dependsOn(loop, index); });
    };
    nest.mergeNeighbours([&](Expr outer, Expr inner) { return picksRow(outer) == picksRow(inner); });
    Exprs rows;
    Exprs withinRow;
    for (Expr index : nest.indices)
      (picksRow(index) ? rows : withinRow).push_back(index);

    forEachInvocation(rows, [&] { forEach(withinRow, [&] { store(map, nest.position[0], nest.body, nest.guard); }); });
    mlir::gpu::ReturnOp::create(builder);
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(), {}));
    return launch;
  }

  void store(Tensor *tensor, Expr address, Expr value, Expr guard) override {
    Value element = emit(value);
    if (tensor->type == DType::Bool)
      element = emit::emitCast(builder, element, DType::Bool, DType::U8);
    Value place = emitIndex(address);
    when(guard, [&] { memref::StoreOp::create(builder, element, bufferOf(tensor), place); });
  }

private:
  void forEachInvocation(ExprSpan indices, Body body) {
    auto name = [&](Value id) {
      return nameValue(DType::I64, arith::IndexCastUIOp::create(builder, builder.getI64Type(), id), {0, 65535});
    };
    Expr gridRow = name(mlir::gpu::BlockIdOp::create(builder, Dimension::y));
    Expr gridColumn = name(mlir::gpu::BlockIdOp::create(builder, Dimension::x));
    Expr thread = name(mlir::gpu::ThreadIdOp::create(builder, Dimension::x));
    Expr number = add(mul(add(mul(gridRow, intConst(gridWidth)), gridColumn), intConst(workgroupSize)), thread);

    launch.invocations = product(extentsOf(indices));
    when(lessThan(number, launch.invocations), [&] {
      Expr invocation = newIndex(launch.invocations, "invocation");
      bind(invocation, emit(number));
      Substitution values = kernels::unravel(invocation, indices);
      for (Expr index : indices)
        bind(index, emit(values[index]));
      body();
    });
  }

  Value addBuffer(DType type) {
    auto buffer = mlir::MemRefType::get({mlir::ShapedType::kDynamic}, emit::storageType(builder, type));
    return function.front().addArgument(buffer, builder.getLoc());
  }

  Value bufferOf(Tensor *tensor) {
    if (tensor->type == DType::String)
      refuse(map, "works on strings");
    Value &buffer = buffers[tensor];
    if (!buffer) {
      buffer = addBuffer(tensor->type);
      launch.tensors.push_back(tensor);
    }
    return buffer;
  }

  Value emitIndex(Expr address) {
    Value word = emit(address);
    return arith::IndexCastUIOp::create(builder, builder.getIndexType(), word);
  }

  Value resolve(Expr var) override {
    if (var->op == Op::Index && var->range.high == 0)
      return emit(intConst(0));
    Value place = emitIndex(intConst(std::ssize(launch.scalars)));
    launch.scalars.push_back(var);
    Value bits = memref::LoadOp::create(builder, scalars, place);
    mlir::Type type = emit::valueType(builder, var->type);
    if (unsigned width = type.getIntOrFloatBitWidth(); width < 64)
      bits = arith::TruncIOp::create(builder, builder.getIntegerType(width), bits);
    return builder.createOrFold<arith::BitcastOp>(type, bits);
  }

  Value load(Tensor *tensor, Expr address, Expr guard) override {
    Value place = emitIndex(address);
    auto read = [&](bool isInside) -> Values {
      if (!isInside)
        return {emit(zero(tensor->type))};
      Value element = memref::LoadOp::create(builder, bufferOf(tensor), place);
      if (tensor->type == DType::Bool)
        element = arith::TruncIOp::create(builder, builder.getI1Type(), element);
      return {element};
    };
    return (isTrue(guard) ? read(true) : branch(emit(guard), emit::valueType(builder, tensor->type), read))[0];
  }

  Value callHost(Expr call) override { refuse(map, "calls the host primitive " + std::string(call->text)); }

  void require(Expr condition, std::string_view /*text*/, ExprSpan /*arguments*/) override {
    Value failed = emit(intConst(1, DType::I32));
    Value first = emitIndex(intConst(0));
    when(negation(condition),
         [&] { memref::AtomicRMWOp::create(builder, arith::AtomicRMWKind::ori, failed, status, first); });
  }

  mlir::gpu::GPUFuncOp function;
  Tensor *map;
  Value status, scalars;
  llvm::DenseMap<Tensor *, Value> buffers;
  Launch launch;
};

mlir::gpu::GPUFuncOp addKernel(mlir::ModuleOp module) {
  auto builder = emit::Builder::atBlockEnd(module.getLoc(), module.getBody());
  builder.setInsertionPointToStart(mlir::gpu::GPUModuleOp::create(builder, "kernel").getBody());
  auto function = mlir::gpu::GPUFuncOp::create(builder, "main", builder.getFunctionType({}, {}));
  function->setAttr(mlir::gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  return function;
}

std::string commaSeparated(ExprSpan exprs) { return llvm::join(llvm::map_range(exprs, stage::toString), ", "); }

} // namespace

Kernels emitKernels(mlir::MLIRContext &context, Program &program) {
  context.loadDialect<arith::ArithDialect, mlir::gpu::GPUDialect, mlir::math::MathDialect, memref::MemRefDialect,
                      mlir::scf::SCFDialect>();
  Kernels result;
  llvm::StringMap<size_t> numbersByText;
  forEachStatement(program.body, [&](Statement &statement) {
    if (const auto *update = std::get_if<Update>(&statement))
      refuse(update->tensors[0], "updates a tensor in place");
    if (const auto *sort = std::get_if<Sort>(&statement))
      refuse(sort->result, "sorts");
    Tensor *map = kernels::mapOf(statement);
    if (map == nullptr || map->isKnown || isTrue(equal(map->size(), intConst(0))))
      return;

    mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
    Launch launch = MapEmitter(addKernel(*module), map).run();
    std::string text;
    llvm::raw_string_ostream stream(text);
    module->print(stream, mlir::OpPrintingFlags().printGenericOpForm());
    launch.kernel = numbersByText.try_emplace(text, result.modules.size()).first->second;
    if (launch.kernel == result.modules.size())
      result.modules.push_back(std::move(module));
    result.launches.push_back(std::move(launch));
  });
  return result;
}

std::string describe(const Launch &launch) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << "invocations " << toString(launch.invocations) << " scalars [" << commaSeparated(launch.scalars)
      << "] tensors";
  for (const Tensor *tensor : launch.tensors)
    out << ' ' << nameOf(tensor->type) << '[' << commaSeparated(tensor->shape) << ']';
  llvm::printEscapedString(launch.tensors[0]->origin, out << " # ");
  return text;
}

} // namespace onnxrule::gpu
