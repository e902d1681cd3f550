#include "targets/driver/OutputFile.h"

#include "gen/stage/Program.h"

#include <llvm/Support/Path.h>

namespace onnxrule::driver {
namespace {

namespace fs = llvm::sys::fs;

[[noreturn]] void failToWrite(const std::string &path, const std::string &reason) {
  throw stage::CompileError("cannot write '" + path + "': " + reason);
}

/// Renaming onto a symbolic link would replace the link and not the file that it names.
std::string followLinks(const std::string &path) {
  llvm::SmallString<128> target;
  bool isLink = fs::get_file_type(path, /*Follow=*/false) == fs::file_type::symlink_file;
  return isLink && !fs::real_path(path, target) ? target.str().str() : path;
}

fs::TempFile createBeside(const std::string &path, bool isExecutable) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    failToWrite(path, "it is not a regular file");
  llvm::SmallString<128> pattern = llvm::sys::path::parent_path(path);
  llvm::sys::path::append(pattern, ".onnx-compile-%%%%%%%%");
  auto file = fs::TempFile::create(pattern, isExecutable ? fs::all_all : fs::all_read | fs::all_write);
  if (!file)
    failToWrite(path, toString(file.takeError()));
  return std::move(*file);
}

} // namespace

OutputFile::OutputFile(const std::string &path, bool isExecutable)
    : path(followLinks(path)), file(createBeside(this->path, isExecutable)), out(file.FD, /*shouldClose=*/false) {}

OutputFile::~OutputFile() {
  out.flush();
  out.clear_error();
  llvm::consumeError(file.discard());
}

void OutputFile::flush() {
  out.flush();
  if (out.has_error())
    failToWrite(path, out.error().message());
}

void OutputFile::commit() {
  flush();
  if (llvm::Error error = file.keep(path))
    failToWrite(path, toString(std::move(error)));
}

} // namespace onnxrule::driver
