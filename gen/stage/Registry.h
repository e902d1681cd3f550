// Finds operators and rewrites by name.
#pragma once

#include "gen/stage/Descriptor.h"

#include <map>
#include <vector>

namespace onnxrule::stage {

class Registry {
public:
  /// The rules must outlive the registry. A file of the library takes the place of an earlier one of its path.
  void add(RuleSets added);

  /// The version that a model of this opset means, or null.
  [[nodiscard]] const Descriptor *find(std::string_view domain, std::string_view name, int64_t opset) const;
  /// The version that rules call, or null.
  [[nodiscard]] const Descriptor *newest(std::string_view domain, std::string_view name) const;
  /// Users' own first, and then by file name and line.
  [[nodiscard]] std::span<const Rewrite *const> rewritesOf(const Descriptor &root) const;
  /// Every version of every operator.
  [[nodiscard]] const std::vector<const Descriptor *> &operators() const { return all; }
  [[nodiscard]] const std::vector<const Rewrite *> &rewrites() const { return allRewrites; }

private:
  struct Entry {
    std::vector<const Descriptor *> versions;
    std::vector<const Rewrite *> rewrites;
  };
  [[nodiscard]] const Entry &entryOf(std::string_view domain, std::string_view name) const;

  std::vector<const RuleSet *> sets;
  std::map<std::pair<std::string_view, std::string_view>, Entry> entries;
  std::vector<const Descriptor *> all;
  std::vector<const Rewrite *> allRewrites;
};

} // namespace onnxrule::stage
