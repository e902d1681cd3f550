#include "targets/driver/Manifest.h"

#include "runtime/core/CpuFeatures.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <map>

namespace onnxrule::driver {
namespace {

using llvm::Constant;
using Constants = std::vector<Constant *>;
using stage::Port;

static_assert(static_cast<int>(Port::Kind::Sequence) == ONNXRULE_SEQUENCE &&
              static_cast<int>(Port::Kind::Optional) == ONNXRULE_OPTIONAL &&
              static_cast<int>(Port::Kind::Map) == ONNXRULE_MAP);

/// Builds constants that C reads as the runtime's structs, field by field.
class ManifestBuilder {
public:
  explicit ManifestBuilder(llvm::Module &module) : module(module), context(module.getContext()) {}

  void build(const CompiledModel &model) {
    const auto &[program, compiled, cpu, target, device] = model;
    std::vector<uint8_t> places = device ? device->launchOnDevice : std::vector<uint8_t>(compiled.launchNames.size());
    auto ports = [&](const std::vector<Port> &list) { return arrayOf(list, [&](const Port &p) { return port(p); }); };
    Constant *info =
        record({word(program.inputs.size()), ports(program.inputs), word(program.outputs.size()),
                ports(program.outputs), word(compiled.launchNames.size()),
                arrayOf(compiled.launchNames, [&](const std::string &name) { return text(name); }),
                text(cpu.name == "generic" ? "aarch64" : cpu.name), word(compiled.weightBytes),
                word(compiled.arenaBytes), text(target), pointerTo(llvm::ConstantDataArray::get(context, places))});

    std::string stringBytes;
    std::vector<uint64_t> stringOffsets = {0};
    for (std::string_view string : stage::stringTable())
      stringOffsets.push_back(stringBytes.append(string).size());

    Constants equalDims = findEqualDims(program.inputs);
    expose("onnxrule_manifest",
           record({info, word(compiled.slotCount), word(equalDims.size()), array(equalDims),
                   word(stringOffsets.size() - 1), pointerTo(llvm::ConstantDataArray::get(context, stringOffsets)),
                   text(stringBytes), word(featureMask(cpu)), device ? deviceHooks() : word(0),
                   device ? deviceProgram(*device) : word(0)}));

    llvm::GlobalVariable *weights = expose("onnxrule_weights", llvm::ConstantDataArray::getString(context, ""));
    weights->setSection(weightsSection);
  }

private:
  Constant *word(uint64_t value) { return llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), value); }
  template <typename Enum> Constant *enumerator(Enum value) {
    return llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), static_cast<uint64_t>(value));
  }
  Constant *record(const Constants &fields) { return llvm::ConstantStruct::getAnon(context, fields); }
  Constant *text(llvm::StringRef value) { return pointerTo(llvm::ConstantDataArray::getString(context, value)); }
  Constant *array(const Constants &elements) { return pointerTo(record(elements)); }

  template <typename T, typename Convert> Constant *arrayOf(const std::vector<T> &list, Convert convert) {
    Constants elements;
    for (const T &element : list)
      elements.push_back(convert(element));
    return array(elements);
  }

  llvm::GlobalVariable *pointerTo(Constant *value) {
    return new llvm::GlobalVariable(module, value->getType(), true, llvm::GlobalValue::PrivateLinkage, value);
  }

  llvm::GlobalVariable *expose(llvm::StringRef name, Constant *value) {
    llvm::GlobalVariable *global = pointerTo(value);
    global->setName(name);
    global->setLinkage(llvm::GlobalValue::ExternalLinkage);
    global->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return global;
  }

  Constant *deviceHooks() { return module.getOrInsertGlobal("onnxrule_device_hooks", llvm::Type::getInt8Ty(context)); }

  Constant *deviceProgram(const gpu::Compiled &device) {
    Constant *kernels = arrayOf(device.kernels, [&](const gpu::Compiled::Kernel &kernel) {
      llvm::GlobalVariable *code = pointerTo(llvm::ConstantDataArray::getString(context, kernel.code, false));
      code->setAlignment(llvm::Align(alignof(int64_t)));
      return record({code, word(kernel.code.size()), word(kernel.argumentCount), word(kernel.writeCount),
                     word(kernel.readCount), word(kernel.shuffles)});
    });
    const runtime::DeviceNeeds &needs = device.needs;
    return array({word(device.usesDevice), word(device.kernels.size()), kernels,
                  arrayOf(device.messages, [&](const std::string &message) { return text(message); }),
                  word(device.weightOffset), word(device.weightBytes), word(device.arenaBytes), word(device.slotCount),
                  word(needs.features), word(needs.groupSize), word(needs.sharedBytes), word(needs.subgroupSize)});
  }

  Constant *port(const Port &port) {
    std::vector<Port::Dim> dims = port.shape.value_or(std::vector<Port::Dim>());
    return record({text(port.name), word(port.nesting.size()),
                   arrayOf(port.nesting, [&](Port::Kind kind) { return enumerator(kind); }), enumerator(port.type),
                   enumerator(port.keyType), word(port.shape ? dims.size() : -1),
                   arrayOf(dims, [&](const Port::Dim &dim) { return word(dim.size); }),
                   arrayOf(dims, [&](const Port::Dim &dim) { return text(dim.name); })});
  }

  Constants findEqualDims(const std::vector<Port> &inputs) {
    Constants pairs;
    std::map<std::string, std::pair<size_t, size_t>> firstUses;
    for (auto [input, port] : llvm::enumerate(inputs)) {
      if (port.nesting.front() != Port::Kind::Tensor || !port.shape)
        continue;
      for (auto [axis, dim] : llvm::enumerate(*port.shape)) {
        if (dim.name.empty() || dim.size >= 0)
          continue;
        auto [first, isNew] = firstUses.try_emplace(dim.name, input, axis);
        if (!isNew)
          pairs.push_back(record({word(input), word(axis), word(first->second.first), word(first->second.second)}));
      }
    }
    return pairs;
  }

  static uint64_t featureMask(const cpu::Description &cpu) {
    using Table = llvm::ArrayRef<runtime::CpuFeature>;
    Table table = cpu.isX86() ? Table(runtime::x86Features) : Table(runtime::armFeatures);
    uint64_t mask = 0;
    for (auto [bit, feature] : llvm::enumerate(table))
      if (llvm::is_contained(llvm::split(cpu.features, ','), std::string("+") + feature.name))
        mask |= uint64_t{1} << bit;
    return mask;
  }

  llvm::Module &module;
  llvm::LLVMContext &context;
};

} // namespace

std::string emitManifest(const CompiledModel &model) {
  // Compiling the model has registered the target.
  llvm::Triple triple(model.cpu.triple);
  std::string error;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    throw stage::CompileError(error);
  std::unique_ptr<llvm::TargetMachine> machine(
      target->createTargetMachine(triple, "", "", {}, llvm::Reloc::PIC_, std::nullopt, llvm::CodeGenOptLevel::None));

  llvm::LLVMContext context;
  llvm::Module module("manifest", context);
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  ManifestBuilder(module).build(model);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  return std::string(object);
}

} // namespace onnxrule::driver
