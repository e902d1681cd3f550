#include "targets/cpu/Dots.h"

#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using mlir::Value;
namespace LLVM = mlir::LLVM;

namespace {

std::string intrinsicOf(const Description &cpu, Dots kind) {
  if (kind == Dots::Bf16)
    return cpu.isX86() ? "x86.avx512bf16.dpbf16ps.512" : "aarch64.neon.bfdot";
  if (!cpu.isX86())
    return kind == Dots::Bytes ? "aarch64.neon.usdot" : "aarch64.neon.sdot";
  if (kind == Dots::Bytes)
    return "x86.avx512.vpdpbusd." + std::to_string(32 * cpu.lanes());
  if (cpu.lanes() == 16)
    return "x86.avx512.pmaddw.d.512";
  return cpu.lanes() == 8 ? "x86.avx2.pmadd.wd" : "x86.sse2.pmadd.wd";
}

class DotEmitter {
public:
  DotEmitter(KernelEmitter &kernel, Dots kind)
      : kernel(kernel), builder(kernel.getBuilder()), lanes(kernel.getCpu().lanes()), kind(kind) {}

  Value add(Value sum, Expr term) {
    Expr shared = term->operands[0]->operands[0];
    Expr packed = term->operands[1]->operands[0];
    if (kind == Dots::Bf16 ? dependsOn(shared, kernel.getLane()) : shared->type == DType::I8)
      std::swap(shared, packed);
    return callDot(builder, kernel.getCpu(), kind, {sum, operandOf(shared), operandOf(packed)});
  }

private:
  /// What one step takes for each lane.
  Value read(Expr load, mlir::Type type) {
    Expr address = substitute(load->operands[0], {{kernel.getLane(), intConst(0)}});
    if (dependsOn(load, kernel.getLane()))
      return kernel.loadAs(type, kernels::sourceOf(load), address);
    Value word = kernel.loadAs(builder.getI32Type(), kernels::sourceOf(load), address);
    return LLVM::BitcastOp::create(builder, type, emit::splat(builder, word, lanes));
  }

  /// A factor as the instruction takes it.
  Value operandOf(Expr load) {
    Value &value = loaded[load];
    if (value)
      return value;
    if (kind == Dots::Bf16)
      return value = read(load, mlir::VectorType::get({2 * lanes}, builder.getBF16Type()));
    int64_t count = lanes * termsPerDot(kind == Dots::Words ? DType::I16 : DType::U8);
    value = read(load, emit::storageType(builder, load->type, count));
    if (kind == Dots::Words && load->type == DType::I8)
      value = LLVM::SExtOp::create(builder, emit::storageType(builder, DType::I16, count), value);
    else if (kind == Dots::SignedBytes && load->type == DType::U8)
      value =
          LLVM::XOrOp::create(builder, value, emit::emitConstant(builder, intConst(signedDotOffset, DType::U8), count));
    return value;
  }

  KernelEmitter &kernel;
  emit::Builder &builder;
  int64_t lanes;
  Dots kind;
  llvm::DenseMap<Expr, Value> loaded;
};

} // namespace

Dots dotsOf(const Description &cpu, DType shared, DType packed) {
  if (shared == DType::BF16 && packed == DType::BF16)
    return (cpu.isX86() ? cpu.vectorBytes == 64 && cpu.has("avx512bf16") : cpu.has("bf16")) ? Dots::Bf16 : Dots::None;
  if (packed != DType::I8)
    return Dots::None;
  if (cpu.isX86() && !cpu.has(cpu.vectorBytes == 64 ? "avx512vnni" : "avxvnni"))
    return shared == DType::I16 ? Dots::Words : Dots::None;
  if (shared != DType::U8)
    return Dots::None;
  if (cpu.isX86() || cpu.has("i8mm"))
    return Dots::Bytes;
  return cpu.has("dotprod") ? Dots::SignedBytes : Dots::None;
}

Value callDot(emit::Builder &builder, const Description &cpu, Dots kind, std::array<Value, 3> operands) {
  Value sum = operands[0];
  Value result =
      LLVM::CallIntrinsicOp::create(builder, sum.getType(), builder.getStringAttr("llvm." + intrinsicOf(cpu, kind)),
                                    llvm::ArrayRef(operands).drop_front(kind == Dots::Words ? 1 : 0))
          .getResult(0);
  return kind == Dots::Words ? LLVM::AddOp::create(builder, sum, result) : result;
}

void addDots(KernelEmitter &kernel, Dots kind, Values &sums, llvm::ArrayRef<Expr> terms) {
  DotEmitter dots(kernel, kind);
  for (auto [sum, term] : llvm::zip_equal(sums, terms))
    sum = dots.add(sum, term);
}

} // namespace onnxrule::cpu
