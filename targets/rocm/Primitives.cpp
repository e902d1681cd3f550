#include "runtime/DeviceAbi.h"
#include "targets/rocm/Backend.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/LLVMIR/ROCDLDialect.h>

namespace onnxrule::rocm {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace ROCDL = mlir::ROCDL;
using emit::Builder;
using mlir::Type;
using mlir::Value;

constexpr unsigned globalSpace = 1, sharedSpace = 3;
/// The widest load.
constexpr unsigned maxAlignment = 16;

class Kernel : public gpu::Primitives {
public:
  Kernel(mlir::ModuleOp module, gpu::Workgroup workgroup)
      : globals(Builder::atBlockEnd(module.getLoc(), module.getBody())) {
    mlir::MLIRContext *context = module.getContext();
    context->loadDialect<LLVM::LLVMDialect, ROCDL::ROCDLDialect>();
    llvm::SmallVector<Type> words(runtime::parameterWords, globals.getI64Type());
    function = LLVM::LLVMFuncOp::create(globals, functionName,
                                        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context), words));
    function.addEntryBlock(globals);
    function.setConvergent(true);
    auto size = static_cast<int32_t>(workgroup.size);
    function->setAttr("rocdl.kernel", globals.getUnitAttr());
    function->setAttr("rocdl.reqd_work_group_size", globals.getDenseI32ArrayAttr({size, 1, 1}));
    function->setAttr("rocdl.flat_work_group_size", globals.getStringAttr(llvm::Twine(size) + "," + llvm::Twine(size)));
    globals.setInsertionPoint(function);
  }

  mlir::Block *getBody() override { return &function.front(); }

  void finish() override {
    Builder builder = Builder::atBlockEnd(function.getLoc(), getBody());
    LLVM::ReturnOp::create(builder, mlir::ValueRange());
  }

  Value threadNumber(Builder &builder) override { return ROCDL::ThreadIdXOp::create(builder, builder.getI32Type()); }
  Value groupNumber(Builder &builder) override { return ROCDL::BlockIdXOp::create(builder, builder.getI32Type()); }
  Value parameter(Builder & /*builder*/, int position) override { return function.getArgument(position); }

  Value load(Builder &builder, Type type, Value address, Value offset) override {
    return LLVM::LoadOp::create(builder, type, pointerAt(builder, address, offset), alignmentOf(type));
  }

  void store(Builder &builder, Value value, Value address, Value offset) override {
    LLVM::StoreOp::create(builder, value, pointerAt(builder, address, offset), alignmentOf(value.getType()));
  }

  Value claim(Builder &builder, Value address, Value value) override {
    Value zero = constant(builder, 0);
    Value pair = LLVM::AtomicCmpXchgOp::create(builder, pointerAt(builder, address, zero), zero, value,
                                               LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic);
    return LLVM::ExtractValueOp::create(builder, pair, llvm::ArrayRef<int64_t>{0});
  }

  int addShared(Type element, int64_t size) override {
    shared.push_back(LLVM::GlobalOp::create(globals, LLVM::LLVMArrayType::get(element, size), /*isConstant=*/false,
                                            LLVM::Linkage::Internal, "shared" + std::to_string(shared.size()),
                                            mlir::Attribute(), maxAlignment, sharedSpace));
    return static_cast<int>(shared.size()) - 1;
  }

  Value loadShared(Builder &builder, int array, Type type, Value index) override {
    return LLVM::LoadOp::create(builder, type, sharedAt(builder, array, index), alignmentOf(type));
  }

  void storeShared(Builder &builder, int array, Value value, Value index) override {
    LLVM::StoreOp::create(builder, value, sharedAt(builder, array, index), alignmentOf(value.getType()));
  }

  // Fences that name the LDS leave loads from tensors in flight, and the caches as they are.
  void barrier(Builder &builder) override {
    auto fence = [&](LLVM::AtomicOrdering ordering) {
      LLVM::FenceOp::create(builder, ordering, "workgroup")
          ->setAttr(LLVM::LLVMDialect::getMmraAttrName(),
                    builder.getAttr<LLVM::MMRATagAttr>("amdgpu-synchronize-as", "local"));
    };
    fence(LLVM::AtomicOrdering::release);
    ROCDL::SBarrierOp::create(builder);
    fence(LLVM::AtomicOrdering::acquire);
  }

  // Lanes exchange 32 bits at a time.
  Value shuffleXor(Builder &builder, Value value, int mask) override {
    unsigned width = value.getType().getIntOrFloatBitWidth();
    Type whole = builder.getIntegerType(width);
    Value bits = builder.createOrFold<arith::BitcastOp>(whole, value);
    Value result = resize(builder, shuffleWord(builder, resize(builder, bits, 32), mask), width);
    if (width == 64) {
      Value half = arith::ConstantIntOp::create(builder, 32, 64);
      Value high = shuffleWord(builder, resize(builder, arith::ShRUIOp::create(builder, bits, half), 32), mask);
      result = arith::OrIOp::create(builder, result, arith::ShLIOp::create(builder, resize(builder, high, 64), half));
    }
    return builder.createOrFold<arith::BitcastOp>(value.getType(), result);
  }

  // V_WMMA_F32_16X16X16 on waves of 32 takes row l % 16 of A and column l % 16 of B from lane l, and leaves element
  // (2r + l / 16, l % 16) of AB in its register r. So B is the left factor, and the rows of A are the right factor's
  // lines, in the order that makes each lane's eight results neighbours.
  Value multiplyMatrices(Builder &builder, gpu::Matrix left, gpu::Matrix right, Value sums) override {
    Value thread = threadNumber(builder);
    auto bitsOf = [&](int32_t first, int32_t count) -> Value {
      return arith::AndIOp::create(builder, arith::ShRUIOp::create(builder, thread, constant(builder, first)),
                                   constant(builder, (1 << count) - 1));
    };
    Value column =
        arith::OrIOp::create(builder, arith::ShLIOp::create(builder, bitsOf(0, 1), constant(builder, 3)), bitsOf(1, 3));
    Value operands[] = {loadLine(builder, right, column), loadLine(builder, left, bitsOf(0, 4)), sums};
    if (elementOf(left.array).isF16())
      return ROCDL::wmma_f32_16x16x16_f16::create(builder, sums.getType(), mlir::ValueRange(operands));
    return ROCDL::wmma_f32_16x16x16_bf16::create(builder, sums.getType(), mlir::ValueRange(operands));
  }

private:
  static Value constant(Builder &builder, int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); }

  static Value resize(Builder &builder, Value bits, unsigned width) {
    unsigned present = bits.getType().getIntOrFloatBitWidth();
    Type type = builder.getIntegerType(width);
    return present == width  ? bits
           : present < width ? Value(arith::ExtUIOp::create(builder, type, bits))
                             : arith::TruncIOp::create(builder, type, bits);
  }

  static unsigned alignmentOf(Type type) {
    return std::min<unsigned>(mlir::DataLayout().getTypeSize(type), maxAlignment);
  }

  // An address in scalar registers and an unsigned offset in each lane is one of the hardware's addressing modes.
  static Value pointerAt(Builder &builder, Value address, Value offset) {
    Type pointer = builder.getType<LLVM::LLVMPointerType>(globalSpace);
    Value start = LLVM::IntToPtrOp::create(builder, pointer, address);
    return LLVM::GEPOp::create(builder, pointer, builder.getI8Type(), start,
                               mlir::ValueRange(resize(builder, offset, 64)));
  }

  Type elementOf(int array) { return mlir::cast<LLVM::LLVMArrayType>(shared[array].getType()).getElementType(); }

  Value sharedAt(Builder &builder, int array, Value index) {
    Value start = LLVM::AddressOfOp::create(builder, shared[array]);
    return LLVM::GEPOp::create(builder, start.getType(), elementOf(array), start, mlir::ValueRange(index),
                               LLVM::GEPNoWrapFlags::inbounds);
  }

  Value loadLine(Builder &builder, gpu::Matrix matrix, Value line) {
    Value offset = arith::MulIOp::create(builder, line, constant(builder, matrix.pitch));
    return loadShared(builder, matrix.array, mlir::VectorType::get({gpu::matrixSide}, elementOf(matrix.array)),
                      arith::AddIOp::create(builder, matrix.start, offset));
  }

  Value shuffleWord(Builder &builder, Value word, int mask) {
    // Within 32 lanes, a swizzle's pattern holds masks to "and", "or" and "xor" a lane's number with, 5 bits each.
    if (mask < 32)
      return ROCDL::DsSwizzleOp::create(builder, word.getType(), word, constant(builder, mask << 10 | 0x1f));
    Value lane = arith::AndIOp::create(builder, threadNumber(builder), constant(builder, 63));
    Value operands[] = {word, arith::XOrIOp::create(builder, lane, constant(builder, mask))};
    return LLVM::CallIntrinsicOp::create(builder, word.getType(), builder.getStringAttr("llvm.amdgcn.wave.shuffle"),
                                         operands)
        .getResult(0);
  }

  Builder globals;
  LLVM::LLVMFuncOp function;
  std::vector<LLVM::GlobalOp> shared;
};

} // namespace

std::unique_ptr<gpu::Primitives> createPrimitives(mlir::ModuleOp module, gpu::Workgroup workgroup) {
  return std::make_unique<Kernel>(module, workgroup);
}

} // namespace onnxrule::rocm
