// The model's entry function, which computes sizes, runs control flow and launches kernels.
#pragma once

#include "targets/cpu/Compile.h"
#include "targets/cpu/EntryParts.h"
#include "targets/cpu/KernelEmitter.h"
#include "targets/cpu/TilePlan.h"
#include "targets/kernels/MemoryPlan.h"

#include <map>

namespace onnxrule::cpu {

using TilePlans = std::unordered_map<stage::Tensor *, TilePlan>;

/// Runs every kernel on the CPU. A GPU target derives from it, and adds a memory and kernels of its own.
class HostEmitter : public FunctionEmitter {
public:
  HostEmitter(Module &module, stage::Program &program, const TilePlans &plans, Compiled &compiled,
              const kernels::MemoryScope &scope = {});

  /// Emits the entry and its kernels, and records in `compiled` the memory and weights that they need.
  void emitProgram();

protected:
  struct Memory {
    kernels::MemoryPlan plan;
    /// The runtime's functions for its slots.
    llvm::StringRef reserveSlot = "onnxrule_reserve", swapSlots = "onnxrule_swap_slots";
    mlir::Value arena, weightStart;
    std::unordered_map<const stage::Tensor *, mlir::Value> pointers;
    std::unordered_map<const stage::Tensor *, int64_t> weightOffsets;
    std::vector<Compiled::Weight> weights;
    int64_t weightBytes = 0;
  };

  /// Emits what comes ahead of the first statement.
  virtual void begin() {}
  virtual void runStatement(const stage::Statement &statement);
  virtual void giveOutput(int64_t number, stage::Operand output);
  /// Copies the tensor's elements to an address in `memory`.
  virtual void copy(stage::Tensor *tensor, Memory &memory, mlir::Value target);
  mlir::Value callHost(stage::Expr call) override;

  void stopIfFailed();
  /// Calls the runtime so that, if it has no memory for `tensor`, its message names the node.
  mlir::Value askForMemory(const stage::Tensor *tensor, llvm::StringRef callee, mlir::Type result,
                           mlir::ValueRange arguments);
  emit::Values evaluateAll(stage::ExprSpan exprs);
  mlir::Value evaluate(stage::Expr expr);
  /// The element type, rank and dims, as the runtime takes them.
  emit::Values describe(const stage::Tensor *tensor);
  mlir::Value addressIn(Memory &memory, stage::Tensor *tensor);
  mlir::Value reserve(const stage::Tensor *tensor, Memory &memory, kernels::Place place);
  /// Gives the tensor its planned place.
  void allocate(stage::Tensor *tensor, Memory &memory);
  /// The same for an Update's tensors, which get their initial values too.
  void allocate(const stage::Update &update, Memory &memory);
  /// The id of a new place that launches a kernel.
  mlir::Value numberLaunch(const std::string &name);

  stage::Program &program;
  Compiled &compiled;
  Memory host;
  std::vector<Memory *> memories = {&host};
  bool mayHaveFailed = false;

private:
  using Operands = std::vector<stage::Operand>;
  using Places = std::unordered_map<const stage::Tensor *, kernels::Place> kernels::MemoryPlan::*;
  /// One memory's copy of the tensor at `position` among some operands.
  struct Copy {
    size_t position;
    stage::Tensor *tensor;
    Memory *memory;
  };

  mlir::Value resolve(stage::Expr var) override;
  mlir::Value pointerTo(stage::Tensor *tensor) override;
  void require(stage::Expr condition, std::string_view text, stage::ExprSpan arguments) override;

  mlir::Block *addBlock(stage::ExprSpan parameters = {});
  /// Has the tensor's elements in `place`, and gives their address there.
  mlir::Value deliver(stage::Tensor *tensor, Memory &memory, kernels::Place place);
  void launch(const Launch &kernel, const std::string &name);
  std::optional<Launch> launchOf(stage::Tensor *map);
  void prepareResult(stage::Tensor *tensor);

  std::vector<Copy> copiesAmong(const Operands &operands);
  /// A block that takes the scalars among `operands`, and then the addresses of the tensors' copies.
  mlir::Block *addJoin(const Operands &operands);
  void bindJoin(const Operands &operands, mlir::Block *join);
  /// The arguments with which `values` become `targets` at a join.
  emit::Values pass(const Operands &values, const Operands &targets, Places places);

  /// Has `body` fill the current function, which returns early if the run fails.
  void fillFunction(Body body);
  void runStatements(std::span<const stage::Statement> statements);
  void runChain(const stage::Loop &loop);
  void run(const stage::Compute &compute);
  void run(const stage::Update &update);
  void run(const stage::Let &let);
  void run(const stage::Verify &verify);
  void run(const stage::Box &box);
  void run(const stage::Unbox &unbox);
  void run(const stage::Branch &branch);
  void run(const stage::Loop &loop);
  template <typename Other> void run(const Other & /*statement*/) {
    throw std::logic_error("a statement of a kernel stands in the host program");
  }

  const TilePlans &plans;
  EntryParts parts;
  /// Those of the library's code for other CPUs, which this code shares where it can.
  std::multimap<std::pair<size_t, std::string_view>, Compiled::Weight> earlierWeights;
  mlir::Block *exit = nullptr;
  stage::Expr isOddStep = stage::boolConst(false);
};

} // namespace onnxrule::cpu
