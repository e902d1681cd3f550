#include "runtime/host/Host.h"

#include <re2/re2.h>

#include <atomic>
#include <utility>

namespace onnxrule::runtime {
namespace {

/// The model's patterns, each compiled on first use and shared by all runs.
class Patterns {
public:
  ~Patterns() {
    for (Entry *entry = first; entry;)
      delete std::exchange(entry, entry->next);
  }

  const RE2 &get(int64_t id, std::string_view text) {
    for (const Entry *entry = first; entry; entry = entry->next)
      if (entry->id == id)
        return entry->expression;
    // Threads that race may each add the pattern, which is harmless.
    auto *entry = new Entry{id, RE2({text.data(), text.size()}, RE2::Quiet), first};
    while (!first.compare_exchange_weak(entry->next, entry))
      ;
    return entry->expression;
  }

private:
  struct Entry {
    int64_t id;
    RE2 expression;
    Entry *next;
  };
  std::atomic<Entry *> first = nullptr;
};

Patterns patterns;

} // namespace

int64_t onnxrule_host_regex_full_match(CallHeader *header, int64_t text, int64_t pattern) {
  Call &call = Call::of(header);
  const RE2 &expression = patterns.get(pattern, call.text(pattern));
  if (!expression.ok()) {
    Message message = call.fail();
    message.add("the regular expression '").addExcerpt(call.text(pattern));
    message.add("' is not valid: ").addExcerpt(expression.error());
    return 0;
  }
  std::string_view subject = call.text(text);
  return RE2::FullMatch({subject.data(), subject.size()}, expression);
}

} // namespace onnxrule::runtime
