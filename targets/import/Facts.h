// What a model's file says besides its graph.
#pragma once

#include "gen/stage/DType.h"

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace onnxrule::importer {

struct Facts {
  std::string producerName, graphName, domain, description, graphDescription;
  int64_t version = 0;
  std::map<std::string, std::string> properties;

  struct Initializer {
    std::vector<int64_t> shape;
    /// Strings are ids.
    std::span<const std::byte> elements;
  };
  /// The values of the inputs that were made of overridable initializers, by name.
  std::map<std::string, Initializer> overridable;
  /// The graph's inputs that have an initializer, and became constants.
  std::vector<std::string> constantInputs;

  /// The model's file, and then those of its external data.
  std::vector<std::string> files;
};

} // namespace onnxrule::importer
