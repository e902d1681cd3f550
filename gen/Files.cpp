#include "gen/Files.h"

#include <algorithm>
#include <fstream>
#include <llvm/Support/Error.h>
#include <llvm/Support/raw_ostream.h>
#include <sstream>

namespace onnxrule::gen {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> ruleFilesIn(const fs::path &folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry &entry : fs::recursive_directory_iterator(folder))
    if (entry.path().extension() == ".onnxrule" && entry.is_regular_file())
      files.push_back(entry.path());
  if (files.empty())
    throw std::runtime_error("no .onnxrule file in " + folder.string());
  std::ranges::sort(files, {}, [](const fs::path &file) { return file.string(); });
  return files;
}

dsl::Input readRuleFile(const fs::path &path) {
  constexpr size_t largest = size_t{1} << 20;
  if (fs::file_size(path) > largest)
    throw std::runtime_error(path.string() + " is larger than 1 MiB; split it");
  return {path.lexically_normal().string(), contentsOf(path)};
}

/// The copy of the library that a file lies in, or nothing.
fs::path libraryAround(const fs::path &file) {
  for (fs::path folder = fs::weakly_canonical(fs::absolute(file)); folder.has_relative_path();)
    if (folder = folder.parent_path(); fs::exists(folder / "std/types.onnxrule"))
      return folder;
  return {};
}

} // namespace

fs::path executable() { return fs::canonical("/proc/self/exe"); }

fs::path sharedFolder() { return executable().parent_path().parent_path() / "share/onnxrule"; }

std::string contentsOf(const fs::path &path) {
  std::ifstream in(path, std::ios::binary);
  if (!in)
    throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

void writeIfChanged(const fs::path &path, const std::string &text) {
  fs::file_status before = fs::status(path);
  if (fs::exists(before) && contentsOf(path) == text)
    return;
  auto write = [&](llvm::raw_ostream &out) {
    out << text;
    return llvm::Error::success();
  };
  if (llvm::Error error = llvm::writeToOutput(fs::weakly_canonical(path).string(), write))
    throw std::runtime_error("cannot write " + llvm::toString(std::move(error)));
  if (fs::exists(before))
    fs::permissions(path, before.permissions());
}

std::vector<dsl::Input> readNamed(const std::vector<std::string> &paths) {
  std::vector<dsl::Input> inputs;
  std::set<fs::path> seen;
  for (const std::string &path : paths) {
    if (!fs::exists(path))
      throw std::runtime_error("no such file or folder: " + path);
    for (const fs::path &file : fs::is_directory(path) ? ruleFilesIn(path) : std::vector<fs::path>{path})
      if (seen.insert(fs::canonical(file)).second)
        inputs.push_back(readRuleFile(file));
  }
  return inputs;
}

std::vector<dsl::Input> withLibrary(std::vector<dsl::Input> named) {
  fs::path library;
  for (const dsl::Input &input : named)
    if (library.empty())
      library = libraryAround(input.path);
  if (library.empty())
    library = sharedFolder() / "rules";

  std::map<std::string, dsl::Input> inLibrary;
  std::vector<dsl::Input> inputs;
  for (dsl::Input &input : named) {
    if (libraryAround(input.path) == library)
      input.libraryPath = fs::weakly_canonical(fs::absolute(input.path)).lexically_relative(library);
    (input.libraryPath.empty() ? inputs.emplace_back() : inLibrary[input.libraryPath]) = std::move(input);
  }
  for (const fs::path &file : ruleFilesIn(library))
    if (auto [entry, isNew] = inLibrary.try_emplace(file.lexically_relative(library)); isNew)
      entry->second = {file, readRuleFile(file).text, entry->first, /*isNamed=*/false};
  for (auto next = inputs.begin(); auto &[path, input] : inLibrary)
    next = std::next(inputs.insert(next, std::move(input)));
  return inputs;
}

} // namespace onnxrule::gen
