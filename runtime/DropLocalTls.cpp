// A build step: drop-local-tls INPUT.o OUTPUT.o
//
// Debian builds RE2's archive for executables. Before a match it stores a pointer, meant for hooks that we never set,
// in a thread-local variable, by an addressing mode that a shared library cannot have. This turns those stores into
// no-ops. Any other use of that mode stops the build.
#include <algorithm>
#include <cstdio>
#include <elf.h>
#include <fstream>
#include <iterator>
#include <span>
#include <string>

namespace {

template <typename T> std::span<T> arrayAt(std::string &file, size_t offset, size_t bytes) {
  return {reinterpret_cast<T *>(file.data() + offset), bytes / sizeof(T)};
}

/// `mov %REGISTER, %fs:OFFSET`
bool isThreadLocalStore(std::span<const uint8_t> code) {
  return code[0] == 0x64 && (code[1] & 0xfb) == 0x48 && code[2] == 0x89 && (code[3] & 0xc7) == 0x04 && code[4] == 0x25;
}

bool dropStores(std::string &file) {
  constexpr size_t bytesBeforeOffset = 5, instructionBytes = 9;
  constexpr uint8_t noOp = 0x90;
  const Elf64_Ehdr &header = arrayAt<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr)).front();
  auto sections = arrayAt<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr &section : sections) {
    if (header.e_machine != EM_X86_64 || section.sh_type != SHT_RELA)
      continue;
    const Elf64_Shdr &target = sections[section.sh_info];
    for (Elf64_Rela &relocation : arrayAt<Elf64_Rela>(file, section.sh_offset, section.sh_size)) {
      if (ELF64_R_TYPE(relocation.r_info) != R_X86_64_TPOFF32)
        continue;
      auto code = arrayAt<uint8_t>(file, target.sh_offset + relocation.r_offset - bytesBeforeOffset, instructionBytes);
      auto symbols = arrayAt<Elf64_Sym>(file, sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
      size_t name =
          sections[sections[section.sh_link].sh_link].sh_offset + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      if (std::string_view(file.data() + name) != "_ZN3re25hooks7contextE" || !isThreadLocalStore(code))
        return false;
      std::ranges::fill(code, noOp);
      relocation.r_info = ELF64_R_INFO(0, R_X86_64_NONE);
    }
  }
  return true;
}

} // namespace

int main(int argc, char **argv) {
  std::ifstream input(argv[1], std::ios::binary);
  std::string file(std::istreambuf_iterator<char>(input), {});
  if (!dropStores(file)) {
    fprintf(stderr, "%s uses thread-local storage in a way that a shared library cannot\n", argv[1]);
    return 1;
  }
  return (std::ofstream(argv[2], std::ios::binary) << file).flush() ? 0 : 1;
}
