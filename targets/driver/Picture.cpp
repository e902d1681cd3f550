#include "targets/driver/Picture.h"

#include "targets/kernels/Uses.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

namespace onnxrule::driver {
namespace {

using namespace stage;

/// A string of Graphviz, in which the nodes that were fused stand on a line each.
std::string label(llvm::StringRef text) {
  std::string result;
  for (llvm::StringRef line : llvm::split(text, " + ")) {
    result += result.empty() ? "\"" : "\\n";
    for (char character : line)
      result += character == '&'                        ? "&amp;"
                : character == '"' || character == '\\' ? std::string{'\\', character}
                                                        : std::string{uint8_t(character) < ' ' ? ' ' : character};
  }
  return result + '"';
}

class Painter {
public:
  std::string draw(Program &program) {
    out << "digraph model {\n  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans];\n"
           "  edge [fontname=sans, fontsize=10];\n";
    for (auto [port, handle] : llvm::zip(program.inputs, program.inputHandles))
      sources[handle] = addNode(port.name, "shape=ellipse");
    drawBlock(program.body);
    for (auto [port, yield] : llvm::zip(program.outputs, program.body.yields))
      connect(yield, addNode(port.name, "shape=ellipse"));
    out << edges << "}\n";
    return text;
  }

private:
  int addNode(const std::string &name, llvm::StringRef style) {
    out << "  n" << nodeCount << " [label=" << label(name) << ", " << style << "];\n";
    return nodeCount++;
  }

  /// Constants have no source, and are left out.
  void connect(const Operand &operand, int target) {
    auto source = sources.find(operand);
    if (source == sources.end())
      return;
    std::string type;
    if (Tensor *const *tensor = std::get_if<Tensor *>(&operand))
      type = std::string(nameOf((*tensor)->type)) + "[" +
             llvm::join(llvm::map_range((*tensor)->shape, toString), ", ") + "]";
    edges +=
        "  n" + std::to_string(source->second) + " -> n" + std::to_string(target) + " [label=" + label(type) + "];\n";
  }

  int addKernel(const Tensor &result, const char *kind, const char *colour) {
    return addNode(result.origin + " + (" + kind + ")", std::string("fillcolor=") + colour);
  }

  /// Nothing for what the host computes on the way.
  std::optional<int> nodeFor(Statement &statement) {
    if (const Tensor *map = kernels::mapOf(statement)) {
      if (map->isKnown)
        return std::nullopt;
      return map->body->hasLoop ? addKernel(*map, "reduction", "lightsalmon") : addKernel(*map, "map", "lightblue");
    }
    if (const auto *update = std::get_if<Update>(&statement))
      return addKernel(*update->tensors[0], "update", "khaki");
    if (const auto *sort = std::get_if<Sort>(&statement))
      return addKernel(*sort->result, "sort", "khaki");
    if (const auto *unbox = std::get_if<Unbox>(&statement))
      return sources.contains(unbox->handle) ? sources[unbox->handle] : addNode("take", "shape=plain");
    if (std::holds_alternative<Box>(statement))
      return addNode("store", "shape=plain");
    if (blocksOf(statement).empty())
      return std::nullopt;
    return addNode(std::holds_alternative<Loop>(statement) ? "loop" : "branch", "shape=diamond");
  }

  void drawBlock(Block &block) {
    for (Statement &statement : block.statements) {
      std::optional<int> node = nodeFor(statement);
      if (!node)
        continue;
      for (const Operand &result : kernels::resultsOf(statement))
        sources[result] = *node;
      llvm::SetVector<Tensor *> operands(llvm::from_range, kernels::operandsOf(statement));
      for (Block *inner : blocksOf(statement)) {
        if (std::holds_alternative<Update>(statement)) {
          forEachStatement(*inner, [&](Statement &step) { operands.insert_range(kernels::operandsOf(step)); });
          continue;
        }
        out << "  subgraph cluster" << clusterCount++ << " {\n";
        drawBlock(*inner);
        out << "  }\n";
      }
      for (Tensor *operand : operands)
        if (auto source = sources.find(operand); source != sources.end() && source->second != *node)
          connect(operand, *node);
    }
  }

  std::string text;
  llvm::raw_string_ostream out{text};
  /// Written last, since an edge would pull its ends into the cluster that it stands in.
  std::string edges;
  std::map<Operand, int> sources;
  int nodeCount = 0, clusterCount = 0;
};

} // namespace

std::string drawProgram(Program &program) { return Painter().draw(program); }

} // namespace onnxrule::driver
