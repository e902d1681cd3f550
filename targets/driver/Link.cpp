#include "targets/driver/Link.h"

#include "targets/driver/Carried.h"
#include "targets/driver/Header.h"
#include "targets/emit/Linker.h"

#include <llvm/ObjCopy/ConfigManager.h>
#include <llvm/ObjCopy/ELF/ELFObjcopy.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/StringSaver.h>
#include <llvm/Support/raw_ostream.h>

namespace onnxrule::driver {
namespace {

using emit::fileHolding;

std::string architectureOf(const cpu::Description &cpu) { return cpu.isX86() ? "x86_64" : "aarch64"; }

/// The objects of those host primitives that bring a library along (runtime/host/Host.h), if `code` calls them.
std::vector<std::string_view> findPartsCalled(std::string_view code, const cpu::Description &cpu) {
  auto object = llvm::cantFail(llvm::object::ELF64LEObjectFile::create(llvm::MemoryBufferRef(code, "")));
  std::vector<std::string_view> parts;
  for (std::string name : {"unicode", "regex", "image"}) {
    if (llvm::none_of(object.symbols(), [&](const llvm::object::SymbolRef &symbol) {
          return llvm::cantFail(symbol.getName()).starts_with("onnxrule_host_" + name + "_");
        }))
      continue;
    std::optional<std::string_view> part = findCarried(architectureOf(cpu) + "/" + name + ".o");
    if (!part)
      throw stage::CompileError("the model needs the " + name + " library, which was not installed for " +
                                architectureOf(cpu) + " when this onnx-compile was built");
    parts.push_back(*part);
  }
  return parts;
}

/// Runs lld on `arguments`, the model, the runtime and then `libraries`, and gives what it wrote.
std::string link(const CompiledModel &model, std::vector<std::string> arguments, llvm::ArrayRef<const char *> libraries,
                 const std::string &scratchPath) {
  const cpu::Description &cpu = model.variants.front().cpu;
  arguments.emplace_back("--gc-sections");
  for (const Variant &variant : model.variants)
    arguments.push_back(fileHolding(variant.compiled.code));
  arguments.push_back(fileHolding(emitManifest(model)));
  for (std::string_view part : findPartsCalled(model.variants.front().compiled.code, cpu))
    arguments.push_back(fileHolding(part));
  if (std::optional<std::string_view> driver = findCarried(architectureOf(cpu) + "/lib" + model.target + ".a"))
    arguments.push_back(fileHolding(*driver));
  for (const char *library : libraries)
    arguments.push_back(fileHolding(findCarried(architectureOf(cpu) + "/" + library).value_or("")));
  return emit::runLinker(arguments, scratchPath);
}

} // namespace

void checkCanLink(const cpu::Description &cpu) {
  if (!findCarried(architectureOf(cpu) + "/libruntime.a"))
    throw stage::CompileError("this onnx-compile cannot compile for " + architectureOf(cpu) +
                              ": the C and C++ cross libraries for it were not installed when it was built");
}

std::string linkShared(const CompiledModel &model, std::string_view prefix, uint64_t weightAlignment,
                       const std::string &scratchPath) {
  // The weights come last, so that their size moves nothing else and no reference has to reach across them.
  std::string script = llvm::formatv("SECTIONS {{ {0} : ALIGN({1}) {{ KEEP(*({0})) } } INSERT AFTER .bss;\n",
                                     weightsSection, weightAlignment);
  std::string exports = "onnxrule_get_api;";
  for (const ExportedFunction &function : exportedFunctions()) {
    script += llvm::formatv("{0}_{1} = onnxrule_api_{1};\n", prefix, function.name);
    exports += llvm::formatv("{0}_{1};", prefix, function.name);
  }
  script += "EXTERN(onnxrule_get_api)\nVERSION { { global: " + exports + " local: *; }; }\n";
  return link(model, {"-shared", "--no-undefined", "--as-needed", "--eh-frame-hdr", "-znow", fileHolding(script)},
              {"libruntime.a", "libc.so", "libm.so", "loader.so"}, scratchPath);
}

std::string linkObject(const CompiledModel &model, std::string_view prefix, const std::string &scratchPath) {
  namespace objcopy = llvm::objcopy;
  // A program's linker keeps one of the section groups of each name, and would take them from the other models.
  std::vector<std::string> arguments = {"--relocatable", "--force-group-allocation"};
  objcopy::ConfigManager changes;
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver names(memory);
  for (const ExportedFunction &function : exportedFunctions()) {
    llvm::StringRef name = names.save(llvm::Twine("onnxrule_api_") + function.name);
    arguments.push_back("--undefined=" + name.str());
    llvm::cantFail(changes.Common.SymbolsToKeepGlobal.addMatcher(
        objcopy::NameOrPattern::create(name, objcopy::MatchStyle::Literal, {})));
    changes.Common.SymbolsToRename[name] = names.save(llvm::Twine(prefix) + "_" + function.name);
  }
  std::string linked = link(model, std::move(arguments), {"libruntime.a"}, scratchPath);

  auto object = llvm::cantFail(llvm::object::ELF64LEObjectFile::create(llvm::MemoryBufferRef(linked, "")));
  std::string changed;
  llvm::raw_string_ostream out(changed);
  if (llvm::Error error = objcopy::elf::executeObjcopyOnBinary(changes.Common, changes.ELF, object, out))
    throw stage::CompileError("linking failed: " + toString(std::move(error)));
  return changed;
}

} // namespace onnxrule::driver
