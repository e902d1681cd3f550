#include "targets/cpu/Masks.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

namespace onnxrule::cpu {
namespace {

using HiddenMasks = llvm::DenseMap<llvm::Value *, llvm::Value *>;

/// For AVX2, LLVM may find late that a vector of a mask is false, and then takes it for true and loads all lanes. An
/// empty piece of assembly, through which the mask passes, leaves it nothing to find.
void hideMask(llvm::IntrinsicInst &load, HiddenMasks &hidden) {
  auto *mask = llvm::dyn_cast<llvm::Instruction>(load.getArgOperand(1));
  if (mask == nullptr)
    return;
  llvm::Value *&words = hidden[mask];
  if (words == nullptr) {
    llvm::IRBuilder<> builder(&**mask->getInsertionPointAfterDef());
    llvm::Type *type = mask->getType()->getWithNewBitWidth(32);
    auto *identity = llvm::InlineAsm::get(llvm::FunctionType::get(type, type, false), "", "=x,0", false);
    words = builder.CreateCall(identity, builder.CreateSExt(mask, type));
  }
  load.setArgOperand(1, llvm::IRBuilder<>(&load).CreateIsNeg(words));
}

/// For AVX-512, LLVM joins a narrowing and a masked store. If only one lane is stored, it then writes the wide element.
void storeLoneLane(llvm::IntrinsicInst &store) {
  auto *mask = llvm::dyn_cast<llvm::Constant>(store.getArgOperand(2));
  if (mask == nullptr)
    return;
  auto *type = llvm::cast<llvm::FixedVectorType>(store.getArgOperand(0)->getType());
  auto lanes = llvm::filter_to_vector(llvm::seq(type->getNumElements()),
                                      [&](unsigned lane) { return mask->getAggregateElement(lane)->isOneValue(); });
  if (lanes.size() != 1)
    return;
  llvm::IRBuilder<> builder(&store);
  llvm::Value *place = builder.CreateConstGEP1_32(type->getElementType(), store.getArgOperand(1), lanes[0]);
  builder.CreateAlignedStore(builder.CreateExtractElement(store.getArgOperand(0), lanes[0]), place, llvm::Align(1));
  store.eraseFromParent();
}

} // namespace

void protectMasks(llvm::Function &function, const Description &cpu) {
  HiddenMasks hidden;
  for (llvm::Instruction &instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *access = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (access == nullptr)
      continue;
    if (access->getIntrinsicID() == llvm::Intrinsic::masked_load && cpu.vectorBytes == 32)
      hideMask(*access, hidden);
    else if (access->getIntrinsicID() == llvm::Intrinsic::masked_store && cpu.hasMaskRegisters)
      storeLoneLane(*access);
  }
}

} // namespace onnxrule::cpu
