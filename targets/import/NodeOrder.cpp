#include "targets/import/NodeOrder.h"

#include "gen/stage/Program.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace onnxrule::importer {

namespace {

using Names = std::vector<llvm::StringRef>;

Names namesUsedBy(const proto::NodeProto &node);

Names outerNamesUsedBy(const proto::GraphProto &graph) {
  llvm::DenseSet<llvm::StringRef> local;
  for (const proto::ValueInfoProto &input : graph.input())
    local.insert(input.name());
  for (const proto::TensorProto &initializer : graph.initializer())
    local.insert(initializer.name());
  for (const proto::SparseTensorProto &initializer : graph.sparse_initializer())
    local.insert(initializer.values().name());
  Names used;
  for (const proto::NodeProto &node : graph.node()) {
    local.insert_range(node.output());
    llvm::append_range(used, namesUsedBy(node));
  }
  for (const proto::ValueInfoProto &output : graph.output())
    used.emplace_back(output.name());
  llvm::erase_if(used, [&](llvm::StringRef name) { return local.contains(name); });
  return used;
}

Names namesUsedBy(const proto::NodeProto &node) {
  Names used(node.input().begin(), node.input().end());
  for (const proto::AttributeProto &attribute : node.attribute())
    if (attribute.has_g())
      llvm::append_range(used, outerNamesUsedBy(attribute.g()));
  return used;
}

} // namespace

std::string nameOf(const proto::NodeProto &node) {
  if (!node.name().empty())
    return node.name();
  auto output = llvm::find_if(node.output(), [](const std::string &name) { return !name.empty(); });
  return output == node.output().end() ? node.op_type() : node.op_type() + ":" + *output;
}

std::vector<const proto::NodeProto *> sortNodes(const Nodes &nodes) {
  llvm::DenseMap<llvm::StringRef, int> producers;
  for (int index = 0; index < nodes.size(); ++index)
    for (const std::string &output : nodes[index].output())
      if (!output.empty())
        producers.try_emplace(output, index);

  // A depth-first search with its own stack, since a chain of nodes can be very long.
  enum class State : uint8_t { Unseen, Open, Placed };
  struct Visit {
    int node;
    Names waitingFor;
  };
  std::vector<State> states(nodes.size(), State::Unseen);
  std::vector<Visit> stack;
  auto open = [&](int node) {
    if (states[node] == State::Open)
      throw stage::CompileError("the graph has a cycle through node \"" + nameOf(nodes[node]) + "\"");
    if (states[node] == State::Unseen) {
      states[node] = State::Open;
      stack.push_back({node, namesUsedBy(nodes[node])});
    }
  };
  std::vector<const proto::NodeProto *> order;
  for (int root = 0; root < nodes.size(); ++root) {
    open(root);
    while (!stack.empty()) {
      Visit &visit = stack.back();
      if (visit.waitingFor.empty()) {
        states[visit.node] = State::Placed;
        order.push_back(&nodes[visit.node]);
        stack.pop_back();
        continue;
      }
      auto producer = producers.find(visit.waitingFor.back());
      visit.waitingFor.pop_back();
      if (producer != producers.end())
        open(producer->second);
    }
  }
  return order;
}

} // namespace onnxrule::importer
