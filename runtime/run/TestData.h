// The .pb files of ONNX's test data, read straight from the wire format so that onnx-run needs no protobuf library.
#pragma once

#include "runtime/run/Values.h"

namespace onnxrule::runtime {

/// Reads a TensorProto, SequenceProto, OptionalProto or MapProto, whichever `port` calls for.
onnxrule_value parseProto(std::string_view file, const onnxrule_port &port, ValueStore &store);

} // namespace onnxrule::runtime
