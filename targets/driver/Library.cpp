// The weights never pass through the linker. They go straight from where they lie into the file, in place of a
// placeholder that was linked.
#include "targets/driver/Library.h"

#include "runtime/core/Memory.h"
#include "targets/driver/Header.h"
#include "targets/driver/Link.h"
#include "targets/driver/OutputFile.h"

#include <llvm/Object/ELF.h>
#include <llvm/Support/Path.h>

namespace onnxrule::driver {
namespace {

using Elf = llvm::object::ELF64LEFile;

/// Changes the headers as if the placeholder had `size` bytes, a multiple of 64, and as if those were inserted at the
/// offset that it returns. The placeholder's own byte then follows them as padding.
uint64_t makeRoomForWeights(std::string &library, uint64_t size) {
  Elf elf = llvm::cantFail(Elf::create(library));
  // The headers lie in `library`, which is ours to change.
  auto edit = []<typename Header>(const Header &header) -> Header & { return const_cast<Header &>(header); };
  auto sections = llvm::cantFail(elf.sections());
  const auto *weights = llvm::find_if(sections, [&](const Elf::Elf_Shdr &section) {
    return llvm::cantFail(elf.getSectionName(section)) == weightsSection;
  });
  auto segments = llvm::cantFail(elf.program_headers());
  auto isLoad = [](const Elf::Elf_Phdr &segment) { return segment.p_type == llvm::ELF::PT_LOAD; };
  const Elf::Elf_Phdr &last = *llvm::find_if(llvm::reverse(segments), isLoad);
  if (weights == sections.end() || last.p_vaddr != weights->sh_addr)
    throw stage::CompileError("the linker did not give the weights the last segment");

  edit(*weights).sh_size = size;
  edit(last).p_filesz = size;
  edit(last).p_memsz = size;
  for (const Elf::Elf_Shdr &later : llvm::make_range(weights + 1, sections.end()))
    edit(later).sh_offset += size;
  edit(elf.getHeader()).e_shoff += size;
  return weights->sh_offset;
}

void padTo(llvm::raw_ostream &out, uint64_t position) { out.write_zeros(position - out.tell()); }

} // namespace

std::string headerPathFor(const std::string &path) {
  llvm::SmallString<128> header(path);
  llvm::sys::path::replace_extension(header, "h");
  return std::string(header);
}

void writeLibrary(const CompiledModel &model, const std::string &path, std::string_view prefix) {
  const cpu::Compiled &compiled = model.compiled;
  // Alignment lets the system map the weights in huge pages. Below this size the padding would outweigh that.
  bool isLarge = static_cast<uint64_t>(compiled.weightBytes) >= 2 * runtime::hugePage;
  uint64_t alignment = isLarge ? runtime::hugePage : runtime::cacheLine;
  OutputFile scratch(path, /*isExecutable=*/false);
  std::string library =
      link({compiled.code, emitManifest(model)}, model.cpu, model.target, prefix, alignment, scratch.temporaryPath());
  uint64_t size = llvm::alignTo(compiled.weightBytes + runtime::spareBytes, runtime::cacheLine);
  uint64_t offset = makeRoomForWeights(library, size);

  OutputFile libraryFile(path, /*isExecutable=*/true);
  llvm::raw_ostream &out = libraryFile.stream();
  // Writing whole huge pages at a time makes the page cache hold them as such.
  out.SetBufferSize(runtime::hugePage);
  out << llvm::StringRef(library).take_front(offset);
  for (const cpu::Compiled::Weight &weight : compiled.weights) {
    padTo(out, offset + weight.offset);
    out.write(reinterpret_cast<const char *>(weight.bytes.data()), weight.bytes.size());
  }
  padTo(out, offset + size);
  out << llvm::StringRef(library).drop_front(offset);
  libraryFile.flush();

  OutputFile headerFile(headerPathFor(path), /*isExecutable=*/false);
  headerFile.stream() << writeHeader(model.program, prefix);
  headerFile.commit();
  libraryFile.commit();
}

} // namespace onnxrule::driver
