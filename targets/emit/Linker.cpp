#include "targets/emit/Linker.h"

#include "gen/stage/Program.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/MemoryBuffer.h>

#include <cstring>
#include <sys/mman.h>

LLD_HAS_DRIVER(elf)

namespace onnxrule::emit {

std::string fileHolding(std::string_view contents) {
  int descriptor = memfd_create("onnxrule", MFD_CLOEXEC);
  if (descriptor < 0)
    throw stage::CompileError(std::string("cannot make a file in memory: ") + strerror(errno));
  llvm::raw_fd_ostream(descriptor, /*shouldClose=*/false) << contents;
  return "/proc/self/fd/" + std::to_string(descriptor);
}

std::string runLinker(const std::vector<std::string> &arguments, const std::string &outputPath) {
  std::vector<const char *> words = {"ld.lld", "--threads=1", "-o", outputPath.c_str()};
  for (const std::string &argument : arguments)
    words.push_back(argument.c_str());
  std::string diagnostics;
  llvm::raw_string_ostream errors(diagnostics);
  if (lld::lldMain(words, errors, errors, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    throw stage::CompileError("linking failed: " + llvm::StringRef(diagnostics).split('\n').first.str());
  auto library = llvm::MemoryBuffer::getFile(outputPath);
  if (!library)
    throw stage::CompileError("cannot read back the linked library: " + library.getError().message());
  return (*library)->getBuffer().str();
}

} // namespace onnxrule::emit
