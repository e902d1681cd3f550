// A file that appears whole or not at all.
#pragma once

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/raw_ostream.h>

namespace onnxrule::driver {

/// Is written beside `path`, and replaces it on `commit`. Its functions throw CompileError.
class OutputFile {
public:
  OutputFile(const std::string &path, bool isExecutable);
  ~OutputFile();

  llvm::raw_ostream &stream() { return out; }
  [[nodiscard]] const std::string &temporaryPath() const { return file.TmpName; }
  /// Makes sure that all has been written.
  void flush();
  void commit();

private:
  std::string path;
  llvm::sys::fs::TempFile file;
  llvm::raw_fd_ostream out;
};

} // namespace onnxrule::driver
