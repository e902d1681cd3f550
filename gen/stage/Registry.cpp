#include "gen/stage/Registry.h"

#include <algorithm>

namespace onnxrule::stage {

void Registry::add(RuleSets added) {
  for (const RuleSet *set : added) {
    if (!set->libraryPath.empty())
      std::erase_if(sets, [&](const RuleSet *earlier) { return earlier->libraryPath == set->libraryPath; });
    sets.insert(std::ranges::upper_bound(sets, set->libraryPath, {}, &RuleSet::libraryPath), set);
  }
  entries.clear();
  all.clear();
  allRewrites.clear();
  for (const RuleSet *set : sets) {
    for (const Descriptor &descriptor : set->operators)
      entries[{descriptor.domain, descriptor.name}].versions.push_back(all.emplace_back(&descriptor));
    for (const Rewrite &rewrite : set->rewrites)
      entries[{rewrite.domain, rewrite.root}].rewrites.push_back(allRewrites.emplace_back(&rewrite));
  }
}

const Registry::Entry &Registry::entryOf(std::string_view domain, std::string_view name) const {
  static const Entry missing;
  auto found = entries.find({domain, name});
  return found == entries.end() ? missing : found->second;
}

const Descriptor *Registry::find(std::string_view domain, std::string_view name, int64_t opset) const {
  for (const Descriptor *version : entryOf(domain, name).versions)
    if (version->isInternal ? opset == Descriptor::opsetOfRules : version->since <= opset && opset < version->until)
      return version;
  return nullptr;
}

const Descriptor *Registry::newest(std::string_view domain, std::string_view name) const {
  const auto &versions = entryOf(domain, name).versions;
  return versions.empty() ? nullptr : *std::ranges::max_element(versions, {}, &Descriptor::since);
}

std::span<const Rewrite *const> Registry::rewritesOf(const Descriptor &root) const {
  return entryOf(root.domain, root.name).rewrites;
}

} // namespace onnxrule::stage
