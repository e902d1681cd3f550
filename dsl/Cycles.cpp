// Rules are staged by running them, so none may reach itself.
#include "dsl/Database.h"

#include <algorithm>
#include <unordered_map>

namespace onnxrule::dsl {
namespace {

class CycleFinder {
public:
  explicit CycleFinder(Diagnostics &diagnostics) : diagnostics(diagnostics) {}

  /// Gives the length of the longest chain of calls that starts at `declaration`.
  size_t visit(const Node &declaration) {
    if (auto known = depths.find(&declaration); known != depths.end())
      return known->second;
    depths[&declaration] = open;
    size_t depth = 1;
    visitUses(declaration, depth);
    return depths[&declaration] = depth;
  }

  bool isSound = true;

private:
  static constexpr size_t open = 0, longestChain = 64;

  static const Node *declarationOf(const Symbol *symbol) {
    if (symbol && symbol->op)
      return symbol->op->newest().node;
    bool isCode = symbol && (symbol->role == Symbol::Function || symbol->role == Symbol::Constant);
    return isCode ? symbol->declaration : nullptr;
  }

  void visitUses(const Node &node, size_t &depth) {
    if (node.is(Syntax::Example))
      return;
    for (const Node *child : node.children)
      if (child)
        visitUses(*child, depth);
    const Node *used = declarationOf(node.symbol);
    if (!used)
      return;
    if (auto state = depths.find(used); state != depths.end() && state->second == open)
      return reportCycle(node, used);
    path.push_back(&node);
    size_t below = path.size() > longestChain ? longestChain : visit(*used);
    path.pop_back();
    if (below < longestChain)
      depth = std::max(depth, below + 1);
    else
      report(node, "calls nest more than " + std::to_string(longestChain) + " deep here");
  }

  void reportCycle(const Node &use, const Node *used) {
    std::vector<Remark> notes;
    for (auto step = path.rbegin(); step != path.rend() && declarationOf((*step)->symbol) != used; ++step)
      notes.push_back({(*step)->span, "through this use of " + quoted((*step)->text())});
    report(use, quoted(use.text()) + " depends on itself; rules cannot recurse", std::move(notes));
  }

  void report(const Node &use, std::string message, std::vector<Remark> notes = {}) {
    diagnostics.error(use.span, std::move(message), std::move(notes));
    isSound = false;
  }

  Diagnostics &diagnostics;
  std::unordered_map<const Node *, size_t> depths;
  std::vector<const Node *> path;
};

} // namespace

bool checkCycles(Database &database) {
  CycleFinder finder(database.diagnostics);
  for (const RuleFile &file : database.files)
    for (const Node *declaration : file.declarations)
      finder.visit(*declaration);
  return finder.isSound;
}

} // namespace onnxrule::dsl
