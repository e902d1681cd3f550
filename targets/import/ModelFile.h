// An ONNX file and the files of external data beside it.
#pragma once

#include "targets/import/onnx-ml.pb.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>

#include <filesystem>

namespace onnxrule::importer {

namespace proto = ::onnx;

/// Files stay mapped until the process ends. Every method may throw CompileError.
class ModelFile {
public:
  explicit ModelFile(const std::string &path);

  [[nodiscard]] const proto::ModelProto &model() const { return parsed; }
  /// The model's own, and then those of the external data that has been asked for.
  [[nodiscard]] std::vector<std::string> paths() const;

  /// The tensor's raw or external data, or nothing if its elements are in typed fields. Of external data without a
  /// stated length, gives at most `expectedSize` bytes.
  std::optional<llvm::StringRef> rawData(const proto::TensorProto &tensor, size_t expectedSize);

  /// Counts the bytes by which sparse tensors grow beyond their allowance, and gives the total so far.
  int64_t addSparseExcess(int64_t bytes) { return sparseExcess += std::max<int64_t>(bytes, 0); }

private:
  bool parse(llvm::StringRef bytes);
  llvm::StringRef externalData(const proto::TensorProto &tensor, size_t expectedSize);
  llvm::StringRef externalFile(const std::string &location);

  std::filesystem::path modelPath;
  /// Never freed, since constants point into it.
  proto::ModelProto &parsed;
  llvm::DenseMap<const proto::TensorProto *, llvm::StringRef> mappedData;
  llvm::StringMap<llvm::StringRef> externalFiles;
  int64_t sparseExcess = 0;
};

} // namespace onnxrule::importer
