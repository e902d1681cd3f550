// The options that show and steer what rewrites do.
#pragma once

#include "targets/driver/CommandLine.h"
#include "targets/graph/Graph.h"

#include <set>

namespace onnxrule::driver {

class RewriteWatch {
public:
  /// Throws CompileError for an unknown name.
  explicit RewriteWatch(const Request &request);
  RewriteWatch(const RewriteWatch &) = delete;

  /// Adds what the request asks for. The watch must outlive the result.
  graph::LowerOptions steer(graph::LowerOptions options);
  /// Explains the rewrites that no node was tried for.
  void finish() const;

private:
  void report(const stage::RewriteAttempt &attempt);

  const Request &request;
  std::vector<const stage::Rewrite *> disabled, explained;
  std::set<const stage::Rewrite *> tried;
};

/// Answers each path on standard input with a line of JSON. This is how `onnxgen test` searches for models.
void probeRewrite(const std::string &name, graph::LowerOptions options);

} // namespace onnxrule::driver
