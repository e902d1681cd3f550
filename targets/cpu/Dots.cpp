#include "targets/cpu/Dots.h"

#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using mlir::Value;
namespace LLVM = mlir::LLVM;

namespace {

class DotEmitter {
public:
  DotEmitter(KernelEmitter &kernel, Dots kind)
      : kernel(kernel), builder(kernel.getBuilder()), lanes(kernel.getCpu().lanes()), kind(kind) {}

  Value add(Value sum, Expr term) {
    Expr shared = term->operands[0]->operands[0];
    Expr packed = term->operands[1]->operands[0];
    if (kind == Dots::Bf16 ? dependsOn(shared, kernel.getLane()) : shared->type != DType::U8)
      std::swap(shared, packed);
    Values left = partsOf(shared);
    Values right = partsOf(packed);
    if (kind != Dots::ByteHalves)
      return call(sum.getType(), {sum, left[0], right[0]});
    for (auto [x, y] : llvm::zip_equal(left, right))
      sum = LLVM::AddOp::create(builder, sum, call(sum.getType(), {x, y}));
    return sum;
  }

private:
  [[nodiscard]] std::string intrinsic() const {
    if (kind == Dots::Bf16)
      return kernel.getCpu().isX86() ? "x86.avx512bf16.dpbf16ps.512" : "aarch64.neon.bfdot";
    if (!kernel.getCpu().isX86())
      return kind == Dots::Bytes ? "aarch64.neon.usdot" : "aarch64.neon.sdot";
    if (kind == Dots::Bytes)
      return "x86.avx512.vpdpbusd." + std::to_string(32 * lanes);
    if (lanes == 16)
      return "x86.avx512.pmaddw.d.512";
    return lanes == 8 ? "x86.avx2.pmadd.wd" : "x86.sse2.pmadd.wd";
  }

  Value call(mlir::Type result, const Values &operands) {
    return LLVM::CallIntrinsicOp::create(builder, result, builder.getStringAttr("llvm." + intrinsic()), operands)
        .getResult(0);
  }

  /// 32 bits in each lane.
  Value read(Expr load, mlir::Type type) {
    Expr address = substitute(load->operands[0], {{kernel.getLane(), intConst(0)}});
    if (dependsOn(load, kernel.getLane()))
      return kernel.loadAs(type, kernels::sourceOf(load), address);
    Value word = kernel.loadAs(builder.getI32Type(), kernels::sourceOf(load), address);
    return LLVM::BitcastOp::create(builder, type, emit::splat(builder, word, lanes));
  }

  /// A factor as the instruction takes it.
  Values partsOf(Expr load) {
    Values &parts = loaded[load];
    if (!parts.empty())
      return parts;
    if (kind == Dots::Bf16)
      return parts = {read(load, mlir::VectorType::get({2 * lanes}, builder.getBF16Type()))};
    DType type = kind == Dots::ByteHalves ? DType::U16 : DType::U8;
    int64_t count = lanes * termsPerDot(type);
    auto constant = [&](int64_t value) { return emit::emitConstant(builder, intConst(value, type), count); };
    Value bytes = read(load, emit::storageType(builder, type, count));
    bool isUnsigned = load->type == DType::U8;
    if (kind == Dots::ByteHalves && isUnsigned) {
      parts.push_back(LLVM::AndOp::create(builder, bytes, constant(0xff)));
      parts.push_back(LLVM::LShrOp::create(builder, bytes, constant(8)));
    } else if (kind == Dots::ByteHalves) {
      Value eight = constant(8);
      parts.push_back(LLVM::AShrOp::create(builder, LLVM::ShlOp::create(builder, bytes, eight), eight));
      parts.push_back(LLVM::AShrOp::create(builder, bytes, eight));
    } else if (kind == Dots::SignedBytes && isUnsigned) {
      parts.push_back(LLVM::XOrOp::create(builder, bytes, constant(signedDotOffset)));
    } else {
      parts.push_back(bytes);
    }
    return parts;
  }

  KernelEmitter &kernel;
  emit::Builder &builder;
  int64_t lanes;
  Dots kind;
  llvm::DenseMap<Expr, Values> loaded;
};

} // namespace

Dots dotsOf(const Description &cpu, DType shared, DType packed) {
  if (shared == DType::BF16 && packed == DType::BF16)
    return (cpu.isX86() ? cpu.vectorBytes == 64 && cpu.has("avx512bf16") : cpu.has("bf16")) ? Dots::Bf16 : Dots::None;
  if (shared != DType::U8 || packed != DType::I8)
    return Dots::None;
  if (cpu.isX86())
    return cpu.has(cpu.vectorBytes == 64 ? "avx512vnni" : "avxvnni") ? Dots::Bytes : Dots::ByteHalves;
  if (cpu.has("i8mm"))
    return Dots::Bytes;
  return cpu.has("dotprod") ? Dots::SignedBytes : Dots::None;
}

void addDots(KernelEmitter &kernel, Dots kind, Values &sums, llvm::ArrayRef<Expr> terms) {
  DotEmitter dots(kernel, kind);
  for (auto [sum, term] : llvm::zip_equal(sums, terms))
    sum = dots.add(sum, term);
}

} // namespace onnxrule::cpu
