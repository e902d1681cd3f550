// Loads rules that are not built in.
#include "gen/Plugin.h"
#include "targets/graph/Graph.h"
#include "targets/graph/onnx/Dialect.h"

#include <dlfcn.h>

namespace onnxrule::graph {

std::vector<std::string> addRules(const std::vector<std::string> &paths) {
  gen::Plugin plugin;
  try {
    if (!paths.empty())
      plugin = gen::findOrBuildPlugin(paths);
  } catch (const std::runtime_error &error) {
    throw stage::CompileError(error.what());
  }
  if (plugin.path.empty())
    return plugin.sources;
  void *library = dlopen(plugin.path.c_str(), RTLD_NOW);
  void *sets = library ? dlsym(library, "onnxrule_rule_sets") : nullptr;
  if (!sets)
    throw stage::CompileError(std::string("cannot load the compiled rules: ") + dlerror());
  rules().add(*static_cast<const stage::RuleSets *>(sets));
  return plugin.sources;
}

} // namespace onnxrule::graph
