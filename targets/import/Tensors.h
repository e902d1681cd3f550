// Reads ONNX's tensors and types. Every function may throw CompileError.
#pragma once

#include "gen/stage/Program.h"
#include "targets/import/ModelFile.h"

#include <llvm/ADT/SmallVector.h>

namespace onnxrule::importer {

/// Laid out as in a stage::Tensor, in memory that lasts until the process ends.
struct TensorData {
  stage::DType type;
  llvm::SmallVector<int64_t> shape;
  const std::byte *data = nullptr;
};

TensorData readTensor(ModelFile &file, const proto::TensorProto &tensor);
TensorData readTensor(ModelFile &file, const proto::SparseTensorProto &sparse);

/// Nothing if the model leaves the type out, or its element type.
std::optional<stage::Port> readType(const proto::TypeProto &type);

} // namespace onnxrule::importer
