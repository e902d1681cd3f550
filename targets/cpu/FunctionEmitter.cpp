#include "targets/cpu/FunctionEmitter.h"

#include "gen/stage/Polynomial.h"
#include "targets/cpu/FieldDots.h"
#include "targets/cpu/Shuffles.h"
#include "targets/kernels/Uses.h"

#include <llvm/Support/SaveAndRestore.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

namespace onnxrule::cpu {

using namespace stage;
using emit::lanesOf;
using emit::storageType;
using emit::Values;
using mlir::Value;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

namespace {

Value iota(emit::Builder &builder, DType type, int64_t lanes) {
  auto steps = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t step) { return llvm::APInt(bitWidth(type), step); });
  auto vector = mlir::cast<mlir::VectorType>(storageType(builder, type, lanes));
  return arith::ConstantOp::create(builder, mlir::DenseElementsAttr::get(vector, steps));
}

/// The type as which a value travels in a word.
DType wordTypeOf(DType type) { return isFloat(type) ? DType::F64 : DType::I64; }

} // namespace

Expr laneIndex(const Description &cpu) {
  static auto *indices = new std::unordered_map<int, Expr>;
  Expr &index = (*indices)[cpu.lanes()];
  return index = index != nullptr ? index : retain(newIndex(intConst(cpu.lanes()), "lane"));
}

FunctionEmitter::FunctionEmitter(Module &module, LLVM::LLVMFuncOp function)
    : Emitter(module.getLocation(), &function.getBody().front()), module(module), function(function),
      lane(laneIndex(module.getCpu())) {}

void FunctionEmitter::inFunction(LLVM::LLVMFuncOp other, Body body) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  llvm::SaveAndRestore outerFunction(function, other);
  llvm::SaveAndRestore outerArea(spillArea, LLVM::AllocaOp());
  llvm::SaveAndRestore outerWords(spillWords);
  builder.setInsertionPointToEnd(&other.front());
  body();
}

Value FunctionEmitter::emitNew(Expr expr) {
  if (expr == lane)
    return iota(builder, DType::I64, getCpu().lanes());
  if ((expr->op == Op::Lt || expr->op == Op::Le) && dependsOn(expr, lane))
    if (Value mask = compareLanes(expr))
      return mask;
  if (Value dots = emitFieldDots(*this, expr))
    return dots;
  return Emitter::emitNew(expr);
}

// Masks come from comparisons of indices, which in 32 bits take one register and not two.
Value FunctionEmitter::compareLanes(Expr comparison) {
  if (!comparison->operands[0]->isExact || !comparison->operands[1]->isExact)
    return nullptr;
  Expr gap = sub(sub(comparison->operands[1], comparison->operands[0]), intConst(comparison->op == Op::Lt ? 1 : 0));
  Expr stride = strideIn(gap, lane);
  Expr first = substitute(gap, {{lane, intConst(0)}});
  if (stride == nullptr || std::abs(asInt(stride).value_or(0)) != 1 || lanesIn(first) != 1)
    return nullptr;
  int64_t lanes = getCpu().lanes();
  bool rises = asInt(stride) == 1;
  Expr edge = minimum(maximum(rises ? unary(Op::Neg, first) : first, intConst(-1)), intConst(lanes));
  Value edges = emit(cast(edge, DType::I32), lanes);
  return arith::CmpIOp::create(builder, rises ? arith::CmpIPredicate::sge : arith::CmpIPredicate::sle,
                               iota(builder, DType::I32, lanes), edges);
}

Value FunctionEmitter::offsetBy(Value pointer, mlir::Type element, Value count) {
  int64_t lanes = lanesOf(count);
  mlir::Type type = lanes == 1 ? module.pointerType() : mlir::VectorType::get({lanes}, module.pointerType());
  return LLVM::GEPOp::create(builder, type, element, pointer, mlir::ValueRange(count));
}

Value FunctionEmitter::startOf(Tensor *tensor) {
  tensor = kernels::homeOf(tensor);
  Value own = scratch.lookup(tensor);
  return own ? own : pointerTo(tensor);
}

void FunctionEmitter::placeInside(Tensor *tensor, Tensor *outer, Expr address) {
  Value start = elementPointer(outer, address);
  scratch[tensor] = start;
}

Value FunctionEmitter::passArguments(const std::vector<Operand> &arguments) {
  Values words;
  for (const Operand &argument : arguments) {
    const auto *scalar = std::get_if<Expr>(&argument);
    words.push_back(scalar != nullptr ? toWord(emit(*scalar), (*scalar)->type) : startOf(std::get<Tensor *>(argument)));
  }
  return spill(words);
}

Value FunctionEmitter::elementPointer(Tensor *tensor, Expr address) {
  return memoize(address, std::bit_cast<uintptr_t>(tensor), [&]() -> Value {
    // A constant offset costs nothing in an instruction, so neighbouring accesses share the rest.
    Expr constant = address->op == Op::Add && isConst(address->operands.back()) ? address->operands.back() : nullptr;
    Value base = constant != nullptr ? elementPointer(tensor, sub(address, constant)) : startOf(tensor);
    return offsetBy(base, storageType(builder, tensor->type), emit(constant != nullptr ? constant : address));
  });
}

Values FunctionEmitter::accessLanes(Tensor *tensor, Expr address, mlir::TypeRange results,
                                    llvm::function_ref<Values(Value)> access) {
  int64_t lanes = getCpu().lanes();
  mlir::Type element = storageType(builder, tensor->type);
  Expr stride = strideIn(address, lane);
  Expr first = stride != nullptr ? substitute(address, {{lane, intConst(0)}}) : nullptr;
  if (stride == nullptr || lanesIn(first) != 1 || lanesIn(stride) != 1) {
    Value base = elementPointer(tensor, intConst(0));
    return access(offsetBy(base, element, emit(address, lanes)));
  }
  Value start = elementPointer(tensor, first);
  auto accessAs = [&](bool isAdjacent) {
    return access(isAdjacent ? start : offsetBy(start, element, emit(mul(stride, lane), lanes)));
  };
  Expr isAdjacent = equal(stride, intConst(1));
  return isConst(isAdjacent) ? accessAs(isTrue(isAdjacent)) : branch(emit(isAdjacent), results, accessAs);
}

Value FunctionEmitter::loadNearby(Tensor *tensor, Expr address, Expr guard) {
  Expr stride = strideIn(address, lane);
  int64_t step = stride != nullptr ? asInt(stride).value_or(0) : 0;
  int64_t lanes = getCpu().lanes();
  // AVX2 masks only elements of 32 bits and more.
  bool canMask = getCpu().hasMaskRegisters || (getCpu().vectorBytes == 32 && byteSize(tensor->type) >= 4);
  if (step == 0 || step == 1 || std::abs(step) > maxPickedStride || !canMask)
    return nullptr;
  Expr lowest = substitute(address, {{lane, intConst(step < 0 ? lanes - 1 : 0)}});
  if (lanesIn(lowest) != 1)
    return nullptr;
  Value pointer = elementPointer(tensor, lowest);
  return loadSpaced(builder, mlir::cast<mlir::VectorType>(storageType(builder, tensor->type, lanes)), pointer, step,
                    emit(guard, lanes));
}

Value FunctionEmitter::load(Tensor *tensor, Expr address, Expr guard) {
  int64_t lanes = std::max(lanesIn(address), lanesIn(guard));
  mlir::Type type = storageType(builder, tensor->type, lanes);
  unsigned alignment = byteSize(tensor->type);
  auto loadWhole = [&](Value pointer) -> Value {
    if (!isTrue(guard)) {
      Value zeros = LLVM::AddressOfOp::create(builder, module.bytes(std::string(8 * getCpu().lanes(), '\0')));
      pointer = LLVM::SelectOp::create(builder, emit(guard), pointer, zeros);
    }
    return LLVM::LoadOp::create(builder, type, pointer, alignment);
  };
  auto loadLanes = [&](Value pointers) -> Values {
    if (lanesOf(pointers) == 1 && lanesIn(guard) == 1)
      return {loadWhole(pointers)};
    Value mask = emit(guard, lanes);
    Value zeros = LLVM::ZeroOp::create(builder, type);
    if (lanesOf(pointers) == 1)
      return {LLVM::MaskedLoadOp::create(builder, type, pointers, mask, zeros, alignment)};
    return {LLVM::masked_gather::create(builder, type, pointers, mask, zeros, alignment)};
  };
  Value value = lanes == 1 ? loadWhole(elementPointer(tensor, address)) : loadNearby(tensor, address, guard);
  if (!value)
    value = accessLanes(tensor, address, type, loadLanes)[0];
  if (tensor->type != DType::Bool)
    return value;
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value, emit(zero(DType::U8), lanes));
}

Value FunctionEmitter::loadAs(mlir::Type type, Tensor *tensor, Expr address) {
  return LLVM::LoadOp::create(builder, type, elementPointer(tensor, address), byteSize(tensor->type));
}

void FunctionEmitter::store(Tensor *tensor, Expr address, Expr value, Expr guard) {
  int64_t lanes = lanesIn(address);
  unsigned alignment = byteSize(tensor->type);
  Expr stored = tensor->type == DType::Bool ? cast(value, DType::U8) : value;
  if (lanes == 1 && lanesIn(guard) == 1) {
    when(guard, [&] {
      Value element = emit(stored);
      LLVM::StoreOp::create(builder, element, elementPointer(tensor, address), alignment);
    });
    return;
  }
  lanes = getCpu().lanes();
  Value elements = emit(stored, lanes);
  accessLanes(tensor, address, {}, [&](Value pointers) {
    if (lanesOf(pointers) > 1)
      LLVM::masked_scatter::create(builder, elements, pointers, emit(guard, lanes), alignment);
    else if (lanesIn(guard) > 1)
      LLVM::MaskedStoreOp::create(builder, elements, pointers, emit(guard), alignment);
    else
      when(guard, [&] { LLVM::StoreOp::create(builder, elements, pointers, alignment); });
    return Values();
  });
}

void FunctionEmitter::storeAdjacent(Tensor *tensor, Expr address, Value elements, Value mask) {
  if (mask)
    LLVM::MaskedStoreOp::create(builder, elements, elementPointer(tensor, address), mask, byteSize(tensor->type));
  else
    LLVM::StoreOp::create(builder, elements, elementPointer(tensor, address), byteSize(tensor->type));
}

void FunctionEmitter::prefetch(Tensor *tensor, Expr address) {
  constexpr int read = 0, secondLevel = 2, data = 1;
  LLVM::Prefetch::create(builder, elementPointer(tensor, address), read, secondLevel, data);
}

LLVM::AllocaOp FunctionEmitter::allocate(int64_t bytes) {
  auto entry = emit::Builder::atBlockBegin(builder.getLoc(), &function.getBody().front());
  Value count = LLVM::ConstantOp::create(entry, module.wordType(), bytes);
  return LLVM::AllocaOp::create(entry, module.pointerType(), entry.getI8Type(), count, 64);
}

Tensor *FunctionEmitter::addScratch(DType type, int64_t size) {
  Tensor *tensor = newTensor(type, {intConst(size)});
  scratch[tensor] = allocate(size * byteSize(type));
  return tensor;
}

Value FunctionEmitter::spill(mlir::ValueRange words) {
  auto count = static_cast<int64_t>(words.size());
  if (!spillArea || count > spillWords) {
    spillWords = 2 * count + 8;
    spillArea = allocate(8 * spillWords);
  }
  for (auto [position, value] : llvm::enumerate(words))
    LLVM::StoreOp::create(builder, value, offsetBy(spillArea, module.wordType(), word(static_cast<int64_t>(position))));
  return spillArea;
}

Value FunctionEmitter::loadWord(mlir::Type type, Value pointer, int64_t position) {
  return LLVM::LoadOp::create(builder, type, offsetBy(pointer, module.wordType(), word(position)));
}

Value FunctionEmitter::toWord(Value value, DType type) {
  if (type == DType::F16)
    return toWord(arith::BitcastOp::create(builder, builder.getI16Type(), value), DType::U16);
  Value wide = emit::emitCast(builder, value, type == DType::BF16 ? DType::U16 : type, wordTypeOf(type));
  return builder.createOrFold<arith::BitcastOp>(module.wordType(), wide);
}

Value FunctionEmitter::fromWord(Value value, DType type) {
  if (isHalf(type))
    return builder.createOrFold<arith::BitcastOp>(storageType(builder, type), fromWord(value, DType::U16));
  Value wide = builder.createOrFold<arith::BitcastOp>(storageType(builder, wordTypeOf(type)), value);
  return emit::emitCast(builder, wide, wordTypeOf(type), type);
}

Value FunctionEmitter::callRuntime(llvm::StringRef name, mlir::Type result, mlir::ValueRange arguments) {
  Values all = {function.getArgument(0)};
  llvm::append_range(all, arguments);
  auto call = LLVM::CallOp::create(builder, module.declare(name, result, mlir::ValueRange(all).getTypes()), all);
  return result ? call.getResult() : nullptr;
}

Value FunctionEmitter::callHost(Expr call) {
  Values arguments;
  for (Expr argument : call->operands)
    arguments.push_back(toWord(emit(argument), argument->type));
  return fromWord(callRuntime("onnxrule_host_" + std::string(call->text), module.wordType(), arguments), call->type);
}

Value FunctionEmitter::pointerToText(const std::string &text) {
  return LLVM::AddressOfOp::create(builder, module.bytes(text + '\0'));
}

void FunctionEmitter::fail(std::string_view text, mlir::ValueRange arguments) {
  Value message = pointerToText(std::string(text));
  callRuntime("onnxrule_fail", nullptr, {message, spill(arguments)});
}

void FunctionEmitter::require(Expr condition, std::string_view text, ExprSpan arguments) {
  Value broken = emit(negation(condition));
  int64_t lanes = lanesOf(broken);
  Value bits = lanes > 1 ? LLVM::BitcastOp::create(builder, builder.getIntegerType(lanes), broken) : Value();
  if (bits)
    broken =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, bits, LLVM::ZeroOp::create(builder, bits.getType()));
  Value unlikely = LLVM::ExpectOp::create(builder, broken, emit(boolConst(false)));
  branch(unlikely, {}, [&](bool taken) {
    if (!taken)
      return Values();
    Values words;
    for (Expr argument : arguments) {
      Value value = emit(argument);
      if (lanesOf(value) > 1) {
        Value first = bits ? LLVM::CountTrailingZerosOp::create(builder, bits.getType(), bits, false) : word(0);
        value = LLVM::ExtractElementOp::create(builder, value, first);
      }
      words.push_back(toWord(value, argument->type));
    }
    fail(text, words);
    return Values();
  });
}

} // namespace onnxrule::cpu
