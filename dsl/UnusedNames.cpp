// Warns of names that nothing reads.
#include "dsl/Database.h"

namespace onnxrule::dsl {
namespace {

class UseFinder {
public:
  explicit UseFinder(Database &database) : database(database) {}

  void run() {
    for (const RuleFile &file : database.files)
      for (const Node *declaration : file.declarations)
        visit(*declaration, file.isNamed);
    for (const Symbol *symbol : watched)
      if (!used.contains(symbol) && !symbol->name.starts_with('_'))
        database.diagnostics.warn(symbol->declaration->label,
                                  quoted(symbol->name) + " is never used" +
                                      (symbol->isGlobal() ? "" : "; write '_' or start its name with '_'"));
  }

private:
  void watchTarget(const Node &target) {
    walk(target, [&](const Node &name) {
      if (name.symbol && name.symbol->declaration == &name && name.symbol->role != Symbol::BoundType)
        watched.push_back(name.symbol);
    });
  }

  /// Operands, attributes, loop indices and the parameters of closures are there because something else wants them.
  void watch(const Node &node) {
    switch (node.kind) {
    case Syntax::Function:
      for (const Node *parameter : node[0].children)
        watchTarget((*parameter)[0]);
      [[fallthrough]];
    case Syntax::Constant:
    case Syntax::TypeSet:
    case Syntax::Attributes:
      // What `std` declares is there for users too.
      if (!node.span.file->libraryPath.starts_with("std/"))
        watched.push_back(database.findGlobal(node.label));
      return;
    case Syntax::Let:
    case Syntax::Rewrite:
      return watchTarget(node[0]);
    default:
      return;
    }
  }

  void visit(const Node &node, bool isNamed) {
    if (isNamed)
      watch(node);
    if (const Symbol *symbol = node.symbol ? node.symbol : database.globalUsedBy(node);
        symbol && symbol->declaration != &node)
      used.insert(symbol);
    // Assigning a variable is no use of it.
    for (const Node *child : node.from(node.is(Syntax::Assign) && node[0].is(Syntax::Name)))
      if (child)
        visit(*child, isNamed);
  }

  Database &database;
  std::vector<const Symbol *> watched;
  std::set<const Symbol *> used;
};

} // namespace

void warnOfUnusedNames(Database &database) { UseFinder(database).run(); }

} // namespace onnxrule::dsl
