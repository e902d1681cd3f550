// A decoder's cache: an output that is an input with more rows appended.
#pragma once

#include "gen/stage/Program.h"

namespace onnxrule::kernels {

/// As `onnxrule_cache` in the C API.
struct Cache {
  size_t input, output, axis;
};

/// Has each such output stored with spare rows, so that a run writes only the new ones. It must come before fusion.
std::vector<Cache> growCachesInPlace(stage::Program &program);

} // namespace onnxrule::kernels
