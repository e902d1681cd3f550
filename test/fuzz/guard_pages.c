// Preloaded, this ends each block of a model's working memory at a page that cannot be touched, and makes it so once it
// is freed. The runtime gets those blocks from aligned_alloc, aligned to a cache line.
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *__libc_memalign(size_t alignment, size_t size); // NOLINT
void __libc_free(void *memory);                       // NOLINT

static constexpr size_t page = 4096;
static constexpr size_t cacheLine = 64;
static constexpr size_t regionBytes = (size_t)1 << 42;
static char *region;
static atomic_size_t used;

[[gnu::constructor]] static void reserveRegion(void) {
  region = mmap(nullptr, regionBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/// A block's first page holds the bytes of all its pages.
void *aligned_alloc(size_t alignment, size_t size) {
  if (alignment != cacheLine || !region)
    return __libc_memalign(alignment, size);
  size_t bytes = page + (size + page - 1) / page * page;
  char *start = region + atomic_fetch_add(&used, bytes + page);
  if (mprotect(start, bytes, PROT_READ | PROT_WRITE))
    return nullptr;
  // As floats these are NaN, so that reading what was never written shows.
  memset(start, 0xff, bytes);
  *(size_t *)start = bytes;
  return start + bytes - (size + cacheLine - 1) / cacheLine * cacheLine;
}

void free(void *memory) { // NOLINT(readability-inconsistent-declaration-parameter-name)
  size_t offset = (uintptr_t)memory - (uintptr_t)region;
  if (!region || offset >= regionBytes) {
    __libc_free(memory);
    return;
  }
  char *start = region + offset / page * page - page;
  if (mmap(start, *(size_t *)start, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != start)
    abort();
}
