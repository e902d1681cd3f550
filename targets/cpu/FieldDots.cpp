#include "targets/cpu/FieldDots.h"

#include "targets/cpu/Dots.h"
#include "targets/kernels/Structure.h"

#include <llvm/ADT/MapVector.h>

namespace onnxrule::cpu {

using namespace stage;
using mlir::Value;
namespace LLVM = mlir::LLVM;

namespace {

/// Byte `position` of `word`, which for a field is at most `limit`.
struct Byte {
  Expr word;
  int64_t position;
  int64_t limit = 0;
};

/// What `expr` shifts, and by how much. Any other expression is itself, shifted by 0.
std::pair<Expr, int64_t> shiftOf(Expr expr, Op direction) {
  if (expr->op == direction && isConst(expr->operands[1]))
    return {expr->operands[0], static_cast<int64_t>(expr->operands[1]->bits)};
  return {expr, 0};
}

/// `word >> shift & mask`, as a byte of a word that holds that field of each of its bytes.
std::optional<Byte> asField(Expr expr) {
  if (expr->op != Op::And || !isConst(expr->operands[1]))
    return std::nullopt;
  auto mask = static_cast<int64_t>(expr->operands[1]->bits);
  auto [word, shift] = shiftOf(expr->operands[0], Op::Shr);
  if (shift < 0 || shift >= 32 || mask < 0 || mask >= 128 || mask << shift % 8 >= 256)
    return std::nullopt;
  Expr fields = binary(Op::Shr, word, intConst(shift % 8, DType::I32));
  return Byte{binary(Op::And, fields, intConst(mask * 0x01010101, DType::I32)), shift / 8, mask};
}

/// `word << shift >> 24`.
std::optional<Byte> asSignedByte(Expr expr) {
  auto [raised, down] = shiftOf(expr, Op::Shr);
  auto [word, up] = shiftOf(raised, Op::Shl);
  return down == 24 && up >= 0 && up <= 24 && up % 8 == 0 ? std::optional(Byte{word, 3 - up / 8}) : std::nullopt;
}

struct Quad {
  /// A bit for each position that has a term.
  int64_t positions = 0;
  int64_t limit = 0;
};
/// By the word of fields and the word of signed bytes.
using Quads = llvm::MapVector<std::pair<Expr, Expr>, Quad>;

bool addTerm(Quads &quads, Expr term) {
  if (term->op != Op::Mul)
    return false;
  int side = term->operands[0]->op == Op::And ? 0 : 1;
  std::optional<Byte> field = asField(term->operands[side]);
  std::optional<Byte> byte = asSignedByte(term->operands[1 - side]);
  if (!field || !byte || field->position != byte->position)
    return false;
  Quad &quad = quads[{field->word, byte->word}];
  quad.limit = field->limit;
  return std::exchange(quad.positions, quad.positions | 1 << field->position) != quad.positions;
}

} // namespace

Value emitFieldDots(FunctionEmitter &function, Expr sum) {
  const Description &cpu = function.getCpu();
  Quads quads;
  if (sum->op != Op::Add || sum->type != DType::I32 || !cpu.multipliesBytes() || !dependsOn(sum, function.getLane()) ||
      !llvm::all_of(kernels::summandsOf(sum), [&](Expr term) { return addTerm(quads, term); }) ||
      !llvm::all_of(quads, [](const auto &each) { return each.second.positions == 0xf; }))
    return nullptr;

  emit::Builder &builder = function.getBuilder();
  int64_t lanes = cpu.lanes();
  auto bytesOf = [&](Expr word) -> Value {
    return LLVM::BitcastOp::create(builder, emit::storageType(builder, DType::I8, 4 * lanes),
                                   function.emit(word, lanes));
  };
  Value total = function.emit(zero(DType::I32), lanes);
  // A field reads the same as a signed byte, so either kind of dot product serves.
  if (Dots kind = dotsOf(cpu, DType::U8, DType::I8); kind != Dots::None) {
    for (auto [words, quad] : quads)
      total = callDot(builder, cpu, kind, {total, bytesOf(words.first), bytesOf(words.second)});
    return total;
  }

  // pmaddubsw adds pairs of products in 16 bits, which hold many pairs if the fields are small.
  Value pairs;
  int64_t bound = 0;
  auto flush = [&] {
    Value ones = emit::emitConstant(builder, intConst(1, DType::I16), 2 * lanes);
    total = callDot(builder, cpu, Dots::Words, {total, std::exchange(pairs, nullptr), ones});
    bound = 0;
  };
  for (auto [words, quad] : quads) {
    int64_t most = 2 * 128 * quad.limit;
    if (bound + most > INT16_MAX)
      flush();
    const char *name = lanes == 16  ? "llvm.x86.avx512.pmaddubs.w.512"
                       : lanes == 8 ? "llvm.x86.avx2.pmadd.ub.sw"
                                    : "llvm.x86.ssse3.pmadd.ub.sw.128";
    Value next = LLVM::CallIntrinsicOp::create(builder, emit::storageType(builder, DType::I16, 2 * lanes),
                                               builder.getStringAttr(name),
                                               mlir::ValueRange{bytesOf(words.first), bytesOf(words.second)})
                     .getResult(0);
    pairs = pairs ? LLVM::AddOp::create(builder, pairs, next) : next;
    bound += most;
  }
  flush();
  return total;
}

} // namespace onnxrule::cpu
