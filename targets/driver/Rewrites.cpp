#include "targets/driver/Rewrites.h"

#include "dsl/Source.h"
#include "targets/driver/Terminal.h"
#include "targets/graph/onnx/Dialect.h"
#include "targets/import/Import.h"

#include <llvm/Support/JSON.h>

#include <iostream>

namespace onnxrule::driver {
namespace {

using stage::Rewrite;
using stage::RewriteAttempt;

const Rewrite *findRewrite(const std::string &name) {
  std::vector<std::string_view> names;
  for (const Rewrite *rewrite : graph::rules().rewrites())
    if (names.emplace_back(rewrite->name) == name)
      return rewrite;
  throw stage::CompileError("there is no rewrite " + dsl::quoted(name) + dsl::suggestion(name, names));
}

llvm::raw_ostream &remarkOn(const Rewrite &rewrite) {
  showProgress("");
  return llvm::errs() << rewrite.file << ':' << rewrite.line << ": " << rewrite.name;
}

} // namespace

RewriteWatch::RewriteWatch(const Request &request) : request(request) {
  std::ranges::transform(request.disabled, std::back_inserter(disabled), findRewrite);
  std::ranges::transform(request.explained, std::back_inserter(explained), findRewrite);
}

graph::LowerOptions RewriteWatch::steer(graph::LowerOptions options) {
  if (!request.rewritesFor.empty())
    options.cpu = request.rewritesFor == "gpu" ? std::nullopt : std::optional(cpu::describe(request.rewritesFor));
  options.rewrites = {disabled, [this](const RewriteAttempt &attempt) { report(attempt); }};
  return options;
}

void RewriteWatch::report(const RewriteAttempt &attempt) {
  bool fired = attempt.obstacle.empty();
  if (!llvm::is_contained(explained, attempt.rewrite) && !(fired && request.logsRewrites))
    return;
  tried.insert(attempt.rewrite);
  remarkOn(*attempt.rewrite) << (fired ? " fired" : " did not fire") << " at node \"";
  llvm::errs().write_escaped(attempt.node) << (fired ? "\"" : "\": ") << attempt.obstacle << '\n';
}

void RewriteWatch::finish() const {
  for (const Rewrite *rewrite : explained)
    if (!tried.contains(rewrite))
      remarkOn(*rewrite) << " was never tried: "
                         << (request.optimize ? "nothing in the model calls " + std::string(rewrite->root)
                                              : "-O0 applies no rewrites")
                         << '\n';
}

void probeRewrite(const std::string &name, graph::LowerOptions options) {
  const Rewrite *probed = findRewrite(name);
  RewriteAttempt best;
  options.rewrites.observe = [&](const RewriteAttempt &attempt) {
    if (attempt.rewrite == probed && !best.obstacle.empty() && (attempt.obstacle.empty() || attempt.step >= best.step))
      best = attempt;
  };
  std::unique_ptr<mlir::MLIRContext> context = graph::createContext();
  for (std::string path; std::getline(std::cin, path);) {
    best = {.obstacle = "it is never tried"};
    llvm::json::Object reply;
    try {
      graph::lowerToProgram(*importer::importModel(*context, path), options);
      reply = llvm::json::Object{{"step", best.step}, {"obstacle", llvm::json::fixUTF8(best.obstacle)}};
    } catch (const stage::CompileError &error) {
      reply["error"] = llvm::json::fixUTF8(error.what());
    }
    (llvm::outs() << llvm::json::Value(std::move(reply)) << '\n').flush();
  }
}

} // namespace onnxrule::driver
