#include "targets/cpu/ByteDots.h"

#include "targets/kernels/Uses.h"

namespace onnxrule::cpu {

using namespace stage;
using mlir::Value;
namespace LLVM = mlir::LLVM;

bool hasByteDots(const Description &cpu, DType shared, DType packed) {
  return shared == DType::U8 && packed == DType::I8 && cpu.has(cpu.vectorBytes == 64 ? "avx512vnni" : "avxvnni");
}

void addByteDots(KernelEmitter &kernel, emit::Values &sums, llvm::ArrayRef<Expr> terms) {
  emit::Builder &builder = kernel.getBuilder();
  int64_t lanes = kernel.getCpu().lanes();
  mlir::Type bytes = emit::storageType(builder, DType::U8, lanes * bytesPerDot);
  llvm::DenseMap<Expr, Value> loaded;
  auto read = [&](Expr load) {
    Value &value = loaded[load];
    if (value)
      return value;
    Expr address = substitute(load->operands[0], {{kernel.getLane(), intConst(0)}});
    if (dependsOn(load, kernel.getLane()))
      return value = kernel.loadAs(bytes, kernels::sourceOf(load), address);
    Value word = kernel.loadAs(builder.getI32Type(), kernels::sourceOf(load), address);
    return value = LLVM::BitcastOp::create(builder, bytes, emit::splat(builder, word, lanes));
  };
  auto name = builder.getStringAttr("llvm.x86.avx512.vpdpbusd." + std::to_string(32 * lanes));
  for (auto [sum, term] : llvm::zip_equal(sums, terms)) {
    Expr shared = term->operands[0]->operands[0];
    Expr packed = term->operands[1]->operands[0];
    if (dependsOn(shared, kernel.getLane()))
      std::swap(shared, packed);
    emit::Values operands = {sum, read(shared), read(packed)};
    sum = LLVM::CallIntrinsicOp::create(builder, sum.getType(), name, operands).getResult(0);
  }
}

} // namespace onnxrule::cpu
