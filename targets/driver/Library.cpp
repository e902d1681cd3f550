// The weights never pass through the linker. They go straight from where they lie into the file, in place of a
// placeholder that was linked.
#include "targets/driver/Library.h"

#include "gen/stage/MappedFiles.h"
#include "runtime/core/Memory.h"
#include "targets/driver/Header.h"
#include "targets/driver/Link.h"
#include "targets/driver/OutputFile.h"

#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ELF.h>

namespace onnxrule::driver {
namespace {

using Elf = llvm::object::ELF64LEFile;

/// Code reaches data by 32-bit offsets, and the rest of the program needs some of that range.
constexpr uint64_t maxStaticWeightBytes = 2'000'000'000;

/// The headers lie in a string that is ours to change.
template <typename Header> Header &edit(const Header &header) { return const_cast<Header &>(header); }

const Elf::Elf_Shdr *findWeights(const Elf &elf) {
  for (const Elf::Elf_Shdr &section : llvm::cantFail(elf.sections()))
    if (llvm::cantFail(elf.getSectionName(section)) == weightsSection)
      return &section;
  throw std::logic_error("the linker dropped the weights");
}

/// Changes the headers as if the placeholder had `size` bytes, a multiple of 64, and as if those were inserted at the
/// offset that it returns. The placeholder's own byte then follows them as padding.
uint64_t makeRoomForWeights(std::string &library, uint64_t size) {
  Elf elf = llvm::cantFail(Elf::create(library));
  auto sections = llvm::cantFail(elf.sections());
  const Elf::Elf_Shdr *weights = findWeights(elf);
  auto segments = llvm::cantFail(elf.program_headers());
  auto isLoad = [](const Elf::Elf_Phdr &segment) { return segment.p_type == llvm::ELF::PT_LOAD; };
  const Elf::Elf_Phdr &last = *llvm::find_if(llvm::reverse(segments), isLoad);
  if (last.p_vaddr != weights->sh_addr)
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

/// How much room the weights get in a file.
struct Extent {
  explicit Extent(const Weights &weights)
      : size(llvm::alignTo(weights.bytes + runtime::spareBytes, runtime::cacheLine)),
        // Alignment lets the system map the weights in huge pages. Below this size the padding would outweigh that.
        alignment(static_cast<uint64_t>(weights.bytes) >= 2 * runtime::hugePage ? runtime::hugePage
                                                                                : runtime::cacheLine) {}

  uint64_t size, alignment;
};

/// Writes `linked` with the weights inserted at `offset`.
void writeWithWeights(OutputFile &file, llvm::StringRef linked, uint64_t offset, const Weights &weights) {
  llvm::raw_ostream &out = file.stream();
  // Writing whole huge pages at a time makes the page cache hold them as such.
  out.SetBufferSize(runtime::hugePage);
  out << linked.take_front(offset);
  for (const cpu::Compiled::Weight &weight : weights.parts) {
    padTo(out, offset + weight.offset);
    for (size_t done = 0; done < weight.bytes.size(); done += stage::releaseInterval) {
      std::span piece = weight.bytes.subspan(done, std::min(stage::releaseInterval, weight.bytes.size() - done));
      out.write(reinterpret_cast<const char *>(piece.data()), piece.size());
      stage::releasePages(piece);
    }
  }
  padTo(out, offset + Extent(weights).size);
  out << linked.drop_front(offset);
  file.flush();
}

void writeShared(const CompiledModel &model, const Request &request, OutputFile &file) {
  Extent extent(model.weights);
  OutputFile scratch(request.output, /*isExecutable=*/false);
  std::string library = linkShared(model, request.prefix, extent.alignment, scratch.temporaryPath());
  uint64_t offset = makeRoomForWeights(library, extent.size);
  writeWithWeights(file, library, offset, model.weights);
}

/// An object's sections can lie anywhere in its file, so the weights go at the end.
void writeObject(const CompiledModel &model, const Request &request, OutputFile &file) {
  Extent extent(model.weights);
  if (extent.size > maxStaticWeightBytes)
    throw stage::CompileError("the weights take " + std::to_string(extent.size) + " bytes, and a program cannot link " +
                              "more than 2 GB statically: make a shared library");
  OutputFile scratch(request.output, /*isExecutable=*/false);
  std::string object = linkObject(model, request.prefix, scratch.temporaryPath());
  object.resize(llvm::alignTo(object.size(), runtime::cacheLine));
  Elf::Elf_Shdr &weights = edit(*findWeights(llvm::cantFail(Elf::create(object))));
  weights.sh_offset = object.size();
  weights.sh_size = extent.size;
  weights.sh_addralign = extent.alignment;
  writeWithWeights(file, object, object.size(), model.weights);
}

void writeArchive(const CompiledModel &model, const Request &request, OutputFile &file) {
  OutputFile objectFile(request.output, /*isExecutable=*/false);
  writeObject(model, request, objectFile);
  auto member = llvm::NewArchiveMember::getFile(objectFile.temporaryPath(), /*Deterministic=*/true);
  if (!member)
    throw stage::CompileError("cannot read back the object: " + toString(member.takeError()));
  std::string name = request.prefix + ".o";
  member->MemberName = name;
  if (llvm::Error error =
          llvm::writeArchiveToStream(file.stream(), *member, llvm::SymtabWritingMode::NormalSymtab,
                                     llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false))
    throw stage::CompileError("cannot make the archive: " + toString(std::move(error)));
  file.flush();
}

} // namespace

void writeLibrary(const CompiledModel &model, const Request &request) {
  OutputFile file(request.output, /*isExecutable=*/request.linkage == Linkage::Shared);
  if (request.linkage == Linkage::Shared)
    writeShared(model, request, file);
  else if (request.linkage == Linkage::Object)
    writeObject(model, request, file);
  else
    writeArchive(model, request, file);

  OutputFile header(request.header, /*isExecutable=*/false);
  header.stream() << writeHeader(model.program, request.prefix);
  header.commit();
  file.commit();
}

} // namespace onnxrule::driver
