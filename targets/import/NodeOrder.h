// Puts a graph's nodes in an order in which they can run.
#pragma once

#include "targets/import/ModelFile.h"

#include <vector>

namespace onnxrule::importer {

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeProto>;

/// The node's own name, or else its operator and first output, as in "Name:y".
std::string nameOf(const proto::NodeProto &node);

/// Each node after those whose outputs it or its graphs use, and otherwise as listed. Throws CompileError on a cycle.
std::vector<const proto::NodeProto *> sortNodes(const Nodes &nodes);

} // namespace onnxrule::importer
