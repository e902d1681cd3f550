#include "targets/import/ModelFile.h"

#include "gen/stage/MappedFiles.h"
#include "gen/stage/Program.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/MemoryBuffer.h>

#include <climits>

namespace onnxrule::importer {

namespace fs = std::filesystem;
using stage::CompileError;

namespace {

llvm::StringRef mapFile(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    throw CompileError("cannot read " + path + ": " + buffer.getError().message());
  if ((*buffer)->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    stage::addMappedFile(std::as_bytes(std::span((*buffer)->getBufferStart(), (*buffer)->getBufferSize())));
  return buffer->release()->getBuffer();
}

/// Merges `bytes` into `message`, except for field `number`, whose payloads go to `take`. Protobuf would copy them.
bool mergeExcept(llvm::StringRef bytes, google::protobuf::MessageLite &message, int number,
                 llvm::function_ref<bool(llvm::StringRef)> take) {
  using google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(bytes.bytes_begin(), static_cast<int>(bytes.size()));
  std::string others;
  while (static_cast<size_t>(stream.CurrentPosition()) < bytes.size()) {
    int start = stream.CurrentPosition();
    uint32_t tag = stream.ReadTag();
    if (tag == WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      int size = 0;
      if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size) ||
          !take(bytes.substr(stream.CurrentPosition() - size, size)))
        return false;
    } else if (WireFormatLite::SkipField(&stream, tag)) {
      others += bytes.slice(start, stream.CurrentPosition());
    } else {
      return false;
    }
  }
  return message.MergeFromString(others);
}

bool isInside(const fs::path &path, const fs::path &folder) {
  fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

} // namespace

ModelFile::ModelFile(const std::string &path) : modelPath(path), parsed(*new proto::ModelProto) {
  llvm::StringRef bytes = mapFile(path);
  if (bytes.size() > INT_MAX)
    throw CompileError(path + " is larger than the 2 GiB that an ONNX file can be; save its weights as external data");
  if (bytes.starts_with("version https://git-lfs"))
    throw CompileError(path + " is a Git LFS pointer, not an ONNX model; fetch the model with `git lfs pull`");
  if (!parse(bytes) || !parsed.has_graph())
    throw CompileError(path + " is not an ONNX model, or is damaged");
}

std::vector<std::string> ModelFile::paths() const {
  std::vector<std::string> paths = {modelPath};
  for (llvm::StringRef location : externalFiles.keys())
    paths.push_back(modelPath.parent_path() / location.str());
  std::sort(paths.begin() + 1, paths.end());
  return paths;
}

bool ModelFile::parse(llvm::StringRef bytes) {
  auto parseInitializer = [&](llvm::StringRef tensorBytes) {
    proto::TensorProto &tensor = *parsed.mutable_graph()->add_initializer();
    return mergeExcept(tensorBytes, tensor, proto::TensorProto::kRawDataFieldNumber, [&](llvm::StringRef data) {
      mappedData[&tensor] = data;
      return true;
    });
  };
  return mergeExcept(bytes, parsed, proto::ModelProto::kGraphFieldNumber, [&](llvm::StringRef graph) {
    return mergeExcept(graph, *parsed.mutable_graph(), proto::GraphProto::kInitializerFieldNumber, parseInitializer);
  });
}

std::optional<llvm::StringRef> ModelFile::rawData(const proto::TensorProto &tensor, size_t expectedSize) {
  if (tensor.data_location() == proto::TensorProto::EXTERNAL)
    return externalData(tensor, expectedSize);
  llvm::StringRef data = tensor.has_raw_data() ? tensor.raw_data() : mappedData.lookup(&tensor);
  return data.empty() ? std::nullopt : std::optional(data);
}

llvm::StringRef ModelFile::externalData(const proto::TensorProto &tensor, size_t expectedSize) {
  std::string location;
  uint64_t offset = 0, length = expectedSize;
  for (const proto::StringStringEntryProto &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if (entry.key() == "offset" || entry.key() == "length")
      if (llvm::StringRef(entry.value()).getAsInteger(10, entry.key() == "offset" ? offset : length))
        throw CompileError("the " + entry.key() + " of its external data is \"" + entry.value() + "\"");
  }
  llvm::StringRef file = externalFile(location);
  if (offset > file.size() || length > file.size() - offset)
    throw CompileError("it needs " + std::to_string(length) + " bytes from offset " + std::to_string(offset) + " of " +
                       location + ", which has only " + std::to_string(file.size()));
  return file.substr(offset, length);
}

llvm::StringRef ModelFile::externalFile(const std::string &location) {
  if (auto known = externalFiles.find(location); known != externalFiles.end())
    return known->second;
  if (location.empty() || location.contains('\0'))
    throw CompileError("its external data has no valid location");
  auto resolve = [](const fs::path &path) {
    std::error_code error;
    fs::path resolved = fs::canonical(path, error);
    if (error)
      throw CompileError("cannot read " + path.string() + ": " + error.message());
    return resolved;
  };
  auto outside = [&] { return CompileError("its external data " + location + " lies outside the model's folder"); };
  fs::path folder = resolve(fs::absolute(modelPath).parent_path());
  if (fs::path(location).is_absolute() || !isInside((folder / location).lexically_normal(), folder))
    throw outside();
  // Download caches link the model and its data into one store, so a link may also lead to where the model really is.
  fs::path path = resolve(folder / location);
  if (!isInside(path, folder) && path.parent_path() != resolve(modelPath).parent_path())
    throw outside();
  if (!fs::is_regular_file(path))
    throw CompileError("its external data " + location + " is not a file");
  return externalFiles[location] = mapFile(path);
}

} // namespace onnxrule::importer
