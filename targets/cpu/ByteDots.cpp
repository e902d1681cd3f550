#include "targets/cpu/ByteDots.h"

#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;
using emit::Values;
using mlir::Value;
namespace LLVM = mlir::LLVM;

namespace {

class DotEmitter {
public:
  explicit DotEmitter(KernelEmitter &kernel)
      : kernel(kernel), builder(kernel.getBuilder()), lanes(kernel.getCpu().lanes()),
        kind(byteDotsOf(kernel.getCpu())) {}

  Value add(Value sum, Expr term) {
    Expr shared = term->operands[0]->operands[0];
    Expr packed = term->operands[1]->operands[0];
    if (shared->type != DType::U8)
      std::swap(shared, packed);
    Values left = partsOf(shared);
    Values right = partsOf(packed);
    if (kind != ByteDots::Halves)
      return call(sum.getType(), {sum, left[0], right[0]});
    for (auto [x, y] : llvm::zip_equal(left, right))
      sum = LLVM::AddOp::create(builder, sum, call(sum.getType(), {x, y}));
    return sum;
  }

private:
  [[nodiscard]] std::string intrinsic() const {
    if (!kernel.getCpu().isX86())
      return kind == ByteDots::Direct ? "aarch64.neon.usdot" : "aarch64.neon.sdot";
    if (kind == ByteDots::Direct)
      return "x86.avx512.vpdpbusd." + std::to_string(32 * lanes);
    if (lanes == 16)
      return "x86.avx512.pmaddw.d.512";
    return lanes == 8 ? "x86.avx2.pmadd.wd" : "x86.sse2.pmadd.wd";
  }

  Value call(mlir::Type result, const Values &operands) {
    return LLVM::CallIntrinsicOp::create(builder, result, builder.getStringAttr("llvm." + intrinsic()), operands)
        .getResult(0);
  }

  /// Four bytes in each lane.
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
    DType type = kind == ByteDots::Halves ? DType::U16 : DType::U8;
    int64_t count = lanes * bytesPerDot / byteSize(type);
    auto constant = [&](int64_t value) { return emit::emitConstant(builder, intConst(value, type), count); };
    Value bytes = read(load, emit::storageType(builder, type, count));
    bool isUnsigned = load->type == DType::U8;
    if (kind == ByteDots::Halves && isUnsigned) {
      parts.push_back(LLVM::AndOp::create(builder, bytes, constant(0xff)));
      parts.push_back(LLVM::LShrOp::create(builder, bytes, constant(8)));
    } else if (kind == ByteDots::Halves) {
      Value eight = constant(8);
      parts.push_back(LLVM::AShrOp::create(builder, LLVM::ShlOp::create(builder, bytes, eight), eight));
      parts.push_back(LLVM::AShrOp::create(builder, bytes, eight));
    } else if (kind == ByteDots::Signed && isUnsigned) {
      parts.push_back(LLVM::XOrOp::create(builder, bytes, constant(signedDotOffset)));
    } else {
      parts.push_back(bytes);
    }
    return parts;
  }

  KernelEmitter &kernel;
  emit::Builder &builder;
  int64_t lanes;
  ByteDots kind;
  llvm::DenseMap<Expr, Values> loaded;
};

} // namespace

ByteDots byteDotsOf(const Description &cpu) {
  if (cpu.isX86())
    return cpu.has(cpu.vectorBytes == 64 ? "avx512vnni" : "avxvnni") ? ByteDots::Direct : ByteDots::Halves;
  if (cpu.has("i8mm"))
    return ByteDots::Direct;
  return cpu.has("dotprod") ? ByteDots::Signed : ByteDots::None;
}

void addByteDots(KernelEmitter &kernel, Values &sums, llvm::ArrayRef<Expr> terms) {
  DotEmitter dots(kernel);
  for (auto [sum, term] : llvm::zip_equal(sums, terms))
    sum = dots.add(sum, term);
}

} // namespace onnxrule::cpu
