#include "gen/stage/MappedFiles.h"

#include <cstdint>
#include <map>
#include <sys/mman.h>
#include <unistd.h>

namespace onnxrule::stage {
namespace {

/// The start of each mapping, by its end.
std::map<const std::byte *, const std::byte *> mappings;

} // namespace

void addMappedFile(std::span<const std::byte> mapping) { mappings[mapping.data() + mapping.size()] = mapping.data(); }

void releasePages(std::span<const std::byte> bytes) {
  auto mapping = mappings.upper_bound(bytes.data());
  if (mapping == mappings.end() || std::less()(bytes.data(), mapping->second))
    return;
  const std::byte *start = bytes.data() - reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte *>(start), bytes.data() + bytes.size() - start, MADV_DONTNEED);
}

} // namespace onnxrule::stage
