#include "targets/driver/Manifest.h"

#include "runtime/core/CpuFeatures.h"
#include "runtime/core/Memory.h"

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
  ManifestBuilder(llvm::Module &module, const CompiledModel &model)
      : module(module), context(module.getContext()), model(model),
        weights(expose("onnxrule_weights", llvm::ConstantDataArray::getString(context, ""))) {
    weights->setSection(weightsSection);
  }

  void build() {
    const auto &[program, facts, variants, caches, target, device, _] = model;
    Constant *inputs = arrayOf(program.inputs, [&](const Port &input) { return port(input, initializer(input)); });
    Constant *outputs = arrayOf(program.outputs, [&](const Port &output) { return port(output, word(0)); });
    Constant *modelMetadata = metadata(facts);
    Constant *constantNames = texts(facts.constantInputs);
    Constant *cacheList = arrayOf(caches, [&](const kernels::Cache &cache) {
      return record({word(cache.input), word(cache.output), word(cache.axis)});
    });
    Constants equalDims = findEqualDims(program.inputs);

    std::string stringBytes;
    std::vector<uint64_t> stringOffsets = {0};
    for (std::string_view string : stage::stringTable())
      stringOffsets.push_back(stringBytes.append(string).size());
    Constant *offsetTable = pointerTo(llvm::ConstantDataArray::get(context, stringOffsets));
    Constant *byteTable = text(stringBytes);

    Constants manifests;
    for (const Variant &variant : variants) {
      const cpu::Compiled &compiled = variant.compiled;
      std::vector<uint8_t> places = device ? device->launchOnDevice : std::vector<uint8_t>(compiled.launchNames.size());
      Constant *info = record({word(program.inputs.size()), inputs, word(program.outputs.size()), outputs,
                               word(compiled.launchNames.size()), texts(compiled.launchNames), text(variant.cpuName()),
                               word(model.weights.bytes), word(compiled.arenaBytes), text(target),
                               pointerTo(llvm::ConstantDataArray::get(context, places)), modelMetadata,
                               word(facts.constantInputs.size()), constantNames, word(caches.size()), cacheList});
      manifests.push_back(
          record({info, symbol(compiled.entry), word(compiled.slotCount), word(equalDims.size()), array(equalDims),
                  word(stringOffsets.size() - 1), offsetTable, byteTable, word(featureMask(variant.cpu)),
                  device ? symbol("onnxrule_device_hooks") : word(0), device ? deviceProgram(*device) : word(0)}));
    }
    expose("onnxrule_manifests", record(manifests));
    expose("onnxrule_manifest_count", word(manifests.size()));
  }

private:
  Constant *word(uint64_t value) { return llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), value); }
  template <typename Enum> Constant *enumerator(Enum value) {
    return llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), static_cast<uint64_t>(value));
  }
  Constant *record(const Constants &fields) { return llvm::ConstantStruct::getAnon(context, fields); }
  Constant *text(llvm::StringRef value) { return pointerTo(llvm::ConstantDataArray::getString(context, value)); }
  Constant *sizedText(llvm::StringRef value) { return record({text(value), word(value.size())}); }
  Constant *texts(const std::vector<std::string> &list) {
    return arrayOf(list, [&](const std::string &each) { return text(each); });
  }
  Constant *array(const Constants &elements) { return pointerTo(record(elements)); }

  template <typename List, typename Convert> Constant *arrayOf(const List &list, Convert convert) {
    Constants elements;
    for (const auto &element : list)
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

  Constant *symbol(llvm::StringRef name) { return module.getOrInsertGlobal(name, llvm::Type::getInt8Ty(context)); }

  Constant *metadata(const importer::Facts &facts) {
    Constant *properties = arrayOf(facts.properties, [&](const auto &property) {
      return record({sizedText(property.first), sizedText(property.second)});
    });
    return array({sizedText(facts.producerName), sizedText(facts.graphName), sizedText(facts.domain),
                  sizedText(facts.description), sizedText(facts.graphDescription), word(facts.version),
                  word(facts.properties.size()), properties});
  }

  Constant *initializer(const Port &input) {
    auto found = model.facts.overridable.find(input.name);
    if (found == model.facts.overridable.end())
      return word(0);
    const auto &[shape, elements] = found->second;
    Constant *data = llvm::ConstantExpr::getGetElementPtr(llvm::Type::getInt8Ty(context), weights,
                                                          word(model.weights.initializerOffsets.at(input.name)));
    if (input.type == stage::DType::String) {
      Constants strings;
      for (size_t offset = 0; offset < elements.size(); offset += stage::byteSize(input.type))
        strings.push_back(sizedText(stage::stringTable()[stage::constFromMemory(input.type, &elements[offset])->bits]));
      data = array(strings);
    }
    Constants fields = {enumerator(ONNXRULE_TENSOR), enumerator(input.type), word(shape.size()),
                        arrayOf(shape, [&](int64_t size) { return word(size); }), data};
    fields.insert(fields.end(), (sizeof(onnxrule_value) - offsetof(onnxrule_value, item_count)) / sizeof(int64_t),
                  word(0));
    return array(fields);
  }

  Constant *deviceProgram(const gpu::Compiled &device) {
    Constant *kernels = arrayOf(device.kernels, [&](const gpu::Compiled::Kernel &kernel) {
      return record({word(kernel.groupSize), word(kernel.argumentCount), word(kernel.writeCount),
                     word(kernel.readCount), word(kernel.shuffles)});
    });
    Constant *images = arrayOf(device.images, [&](const gpu::Image &image) {
      llvm::GlobalVariable *code = pointerTo(llvm::ConstantDataArray::getString(context, image.code, false));
      code->setAlignment(llvm::Align(alignof(int64_t)));
      return record({text(image.name), code, word(image.code.size())});
    });
    const runtime::DeviceNeeds &needs = device.needs;
    return array({word(device.usesDevice), word(device.kernels.size()), kernels, word(device.images.size()), images,
                  texts(device.messages), word(device.weightOffset), word(device.weightBytes), word(device.arenaBytes),
                  word(device.slotCount), word(needs.features), word(needs.groupSize), word(needs.sharedBytes),
                  word(needs.subgroupSize)});
  }

  Constant *port(const Port &port, Constant *initializer) {
    std::vector<Port::Dim> dims = port.shape.value_or(std::vector<Port::Dim>());
    return record({text(port.name), word(port.nesting.size()),
                   arrayOf(port.nesting, [&](Port::Kind kind) { return enumerator(kind); }), enumerator(port.type),
                   enumerator(port.keyType), word(port.shape ? dims.size() : -1),
                   arrayOf(dims, [&](const Port::Dim &dim) { return word(dim.size); }),
                   arrayOf(dims, [&](const Port::Dim &dim) { return text(dim.name); }), initializer});
  }

  Constants findEqualDims(const std::vector<Port> &inputs) {
    Constants pairs;
    std::map<std::pair<std::string, int>, std::pair<size_t, size_t>> firstUses;
    for (auto [input, port] : llvm::enumerate(inputs)) {
      if (port.nesting.front() != Port::Kind::Tensor || !port.shape)
        continue;
      for (auto [axis, dim] : llvm::enumerate(*port.shape)) {
        if (dim.name.empty() || dim.size >= 0)
          continue;
        auto [first, isNew] = firstUses.try_emplace(port.identityOf(axis), input, axis);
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
  const CompiledModel &model;
  llvm::GlobalVariable *weights;
};

} // namespace

Weights::Weights(const cpu::Compiled &last, const importer::Facts &facts)
    : parts(last.weights), bytes(last.weightBytes) {
  for (const auto &[name, value] : facts.overridable) {
    parts.push_back({initializerOffsets[name] = llvm::alignTo(bytes, runtime::cacheLine), value.elements});
    bytes = parts.back().offset + static_cast<int64_t>(value.elements.size());
  }
}

std::string emitManifest(const CompiledModel &model) {
  // Compiling the model has registered the target.
  llvm::Triple triple(model.variants.front().cpu.triple);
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
  ManifestBuilder(module, model).build();

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile);
  passes.run(module);
  return std::string(object);
}

} // namespace onnxrule::driver
