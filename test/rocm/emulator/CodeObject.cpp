// Reads a code object's kernels from its metadata and their descriptors, and refuses what the emulator cannot honour.
#include "test/rocm/emulator/Kernel.h"

#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>

namespace onnxrule::emulator {
namespace {

using namespace llvm::amdhsa;
using namespace llvm::ELF;
using Elf = llvm::object::ELF64LEFile;

void require(bool condition, const std::string &otherwise) {
  if (!condition)
    throw Fault(otherwise);
}

template <typename T> T orFault(llvm::Expected<T> expected) {
  if (!expected)
    throw Fault(llvm::toString(expected.takeError()));
  return std::move(*expected);
}

/// HIP is not told the size. The table of sections comes last.
Elf openElf(const char *image) {
  const auto &header = *reinterpret_cast<const Elf::Elf_Ehdr *>(image);
  require(header.checkMagic() && header.e_machine == EM_AMDGPU && header.e_type == ET_DYN,
          "it is no linked code object");
  require((header.e_flags & EF_AMDGPU_MACH) == EF_AMDGPU_MACH_AMDGCN_GFX1100,
          "the emulator runs only code for gfx1100");
  require(header.e_ident[EI_OSABI] == ELFOSABI_AMDGPU_HSA &&
              header.e_ident[EI_ABIVERSION] == ELFABIVERSION_AMDGPU_HSA_V5,
          "the code object is not of version 5");
  return orFault(Elf::create({image, header.e_shoff + header.e_shnum * sizeof(Elf::Elf_Shdr)}));
}

void followDescriptor(const kernel_descriptor_t &descriptor, Kernel &kernel) {
  uint32_t mode = descriptor.compute_pgm_rsrc1, setup = descriptor.compute_pgm_rsrc2;
  uint32_t properties = descriptor.kernel_code_properties;
  constexpr uint32_t wanted = COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_32 | COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_16_64 |
                              COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_IEEE_MODE |
                              COMPUTE_PGM_RSRC1_GFX6_GFX11_ENABLE_DX10_CLAMP;
  constexpr uint32_t unwanted = COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32 | COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_16_64 |
                                COMPUTE_PGM_RSRC1_GFX9_PLUS_FP16_OVFL;
  require((mode & (wanted | unwanted)) == wanted, kernel.name + " asks for floats other than IEEE's");
  require((properties & ~(KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR |
                          KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32)) == 0 &&
              (setup & (COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Y | COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_Z |
                        COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_INFO)) == 0,
          kernel.name + " asks for more than its arguments and its place along one axis");

  kernel.waveSize = (properties & KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32) != 0 ? 32 : 64;
  kernel.vectorCount =
      ((mode & COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT) + 1) * (kernel.waveSize == 32 ? 8 : 4);
  kernel.sharedBytes = descriptor.group_segment_fixed_size;
  kernel.argumentBytes = descriptor.kernarg_size;
  if ((setup & COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT) != 0)
    kernel.scratchBytes = descriptor.private_segment_fixed_size;
  if ((properties & KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR) != 0)
    kernel.argumentRegister = 0;
  if ((setup & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X) != 0)
    kernel.groupRegister =
        (setup & COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT) >> COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT_SHIFT;
  require(kernel.sharedBytes <= 64 << 10 && kernel.vectorCount <= spareVector,
          kernel.name + " asks for more LDS or registers than there are");
}

void followMetadata(llvm::msgpack::MapDocNode &metadata, Kernel &kernel) {
  auto number = [&](const char *key) { return metadata[key].isEmpty() ? 0 : metadata[key].getUInt(); };
  require(number(".wavefront_size") == static_cast<uint64_t>(kernel.waveSize) &&
              number(".group_segment_fixed_size") == kernel.sharedBytes &&
              number(".private_segment_fixed_size") == kernel.scratchBytes &&
              number(".kernarg_segment_size") == kernel.argumentBytes,
          "the metadata of " + kernel.name + " contradicts its descriptor");
  kernel.largestGroup = number(".max_flat_workgroup_size");
  if (llvm::msgpack::DocNode required = metadata[".reqd_workgroup_size"]; required.isArray())
    kernel.requiredGroup = required.getArray()[0].getUInt();
}

class CodeObject {
public:
  explicit CodeObject(const char *image) : elf(openElf(image)) {
    for (const Elf::Elf_Shdr &section : orFault(elf.sections())) {
      require(section.sh_type != SHT_RELA, "the code object needs relocating");
      if (section.sh_type == SHT_DYNSYM)
        readSymbols(section);
      if (section.sh_type == SHT_NOTE)
        readNotes(section);
    }
    require(metadata.getRoot().isMap(), "the code object has no metadata");
  }

  std::vector<Kernel> readKernels() {
    std::vector<Kernel> kernels;
    for (llvm::msgpack::DocNode &node : metadata.getRoot().getMap()["amdhsa.kernels"].getArray()) {
      Kernel &kernel = kernels.emplace_back(node.getMap()[".name"].getString().str());
      auto symbol = symbols.find(node.getMap()[".symbol"].getString());
      require(symbol != symbols.end(), kernel.name + " has no descriptor");
      const auto &descriptor =
          *reinterpret_cast<const kernel_descriptor_t *>(orFault(elf.toMappedAddr(symbol->second)));
      followDescriptor(descriptor, kernel);
      followMetadata(node.getMap(), kernel);
      uint64_t entry = symbol->second + descriptor.kernel_code_entry_byte_offset;
      require(entry % 256 == 0 && sizes.contains(entry), kernel.name + " does not start at an aligned function");
      kernel.code = decode({orFault(elf.toMappedAddr(entry)), sizes[entry]}, kernel);
    }
    return kernels;
  }

private:
  void readSymbols(const Elf::Elf_Shdr &section) {
    llvm::StringRef names = orFault(elf.getStringTableForSymtab(section));
    for (const Elf::Elf_Sym &symbol : orFault(elf.symbols(&section)).drop_front()) {
      llvm::StringRef name = orFault(symbol.getName(names));
      require(symbol.isDefined(), "the symbol " + name.str() + " is undefined");
      symbols[name] = symbol.st_value;
      sizes[symbol.st_value] = symbol.st_size;
    }
  }

  void readNotes(const Elf::Elf_Shdr &section) {
    llvm::Error error = llvm::Error::success();
    for (const Elf::Elf_Note &note : elf.notes(section, error))
      if (note.getType() == NT_AMDGPU_METADATA)
        metadata.readFromBlob(note.getDescAsStringRef(section.sh_addralign), /*Multi=*/false);
    require(!llvm::errorToBool(std::move(error)), "the notes are broken");
  }

  Elf elf;
  llvm::msgpack::Document metadata;
  /// By name, and by address.
  std::map<llvm::StringRef, uint64_t> symbols;
  std::map<uint64_t, uint64_t> sizes;
};

} // namespace

std::vector<Kernel> loadCodeObject(const char *image) { return CodeObject(image).readKernels(); }

} // namespace onnxrule::emulator
