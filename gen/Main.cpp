// onnxgen: checks rule files, and turns them into C++, TableGen, JSON and Markdown.
#include "dsl/Database.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

namespace onnxrule::gen {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view usage = R"(usage: onnxgen COMMAND FILE_OR_FOLDER...

  check   Report every mistake in the rules.
)";

std::string readFile(const fs::path &path) {
  constexpr size_t largest = size_t{4} << 20;
  std::ifstream in(path, std::ios::binary);
  if (!in)
    throw std::runtime_error("cannot read " + path.string());
  if (fs::file_size(path) > largest)
    throw std::runtime_error(path.string() + " is larger than 4 MiB; split it");
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

/// Each file once, in the order named. A folder stands for the rule files below it.
std::vector<fs::path> findRuleFiles(const std::vector<std::string> &arguments) {
  std::vector<fs::path> files;
  for (const std::string &argument : arguments) {
    if (!fs::exists(argument))
      throw std::runtime_error("no such file or folder: " + argument);
    if (!fs::is_directory(argument)) {
      files.emplace_back(argument);
      continue;
    }
    auto first = std::ssize(files);
    for (const fs::directory_entry &entry : fs::recursive_directory_iterator(argument))
      if (entry.path().extension() == ".onnxrule" && entry.is_regular_file())
        files.push_back(entry.path());
    if (std::ssize(files) == first)
      throw std::runtime_error("no .onnxrule file in " + argument);
    std::sort(files.begin() + first, files.end());
  }
  std::set<fs::path> seen;
  std::erase_if(files, [&](const fs::path &file) { return !seen.insert(fs::canonical(file)).second; });
  return files;
}

int run(const std::vector<std::string> &arguments) {
  if (arguments.size() < 2 || arguments[0] != "check") {
    std::cerr << usage;
    return 2;
  }
  dsl::Database database;
  for (const fs::path &path : findRuleFiles({arguments.begin() + 1, arguments.end()}))
    database.addFile(path.lexically_normal().string(), readFile(path));
  database.analyze();
  if (size_t count = database.diagnostics.count()) {
    database.diagnostics.print(std::cerr);
    std::cerr << dsl::counted(count, "error") << '\n';
    return 1;
  }
  return 0;
}

} // namespace
} // namespace onnxrule::gen

int main(int argc, char **argv) {
  try {
    return onnxrule::gen::run({argv + 1, argv + argc});
  } catch (const std::runtime_error &error) {
    std::cerr << "onnxgen: error: " << error.what() << '\n';
    return 1;
  }
}
