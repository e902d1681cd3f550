// onnxgen: checks rule files, and turns them into C++, TableGen, JSON and Markdown.
#include "gen/Emitters.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

namespace onnxrule::gen {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view usage = R"(usage: onnxgen COMMAND [FILE_OR_FOLDER...]

  check          Report every mistake in the rules.
  show OP        Print each version of an operator, and its generated C++.
  dump           Print the rule database as JSON.
  docs           Print the operator reference as Markdown.
  emit FOLDER    Write C++ and TableGen for each rule file, and the reference, into FOLDER.

The rules are read together. Without any named, they are those in ./rules.
)";

std::string contentsOf(const fs::path &path) {
  std::ifstream in(path, std::ios::binary);
  if (!in)
    throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

std::string readRuleFile(const fs::path &path) {
  constexpr size_t largest = size_t{1} << 20;
  if (fs::file_size(path) > largest)
    throw std::runtime_error(path.string() + " is larger than 1 MiB; split it");
  return contentsOf(path);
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

/// Leaves the file alone if it already holds `text`, so that nothing is rebuilt.
void writeIfChanged(const fs::path &path, const std::string &text) {
  if (fs::exists(path) && contentsOf(path) == text)
    return;
  std::ofstream out(path, std::ios::binary);
  if (!(out << text).flush())
    throw std::runtime_error("cannot write " + path.string());
}

void emit(const dsl::Database &database, const fs::path &folder) {
  std::map<std::string, const dsl::RuleFile *> files;
  for (const dsl::RuleFile &file : database.files)
    if (auto [other, isNew] = files.emplace(outputName(file), &file); !isNew)
      throw std::runtime_error(file.source.path + " and " + other->second->source.path + " would both be written to " +
                               other->first + ".cpp; rename one");
  fs::create_directories(folder);
  for (const auto &[name, file] : files) {
    writeIfChanged(folder / (name + ".cpp"), emitCpp(*file));
    writeIfChanged(folder / (name + ".td"), emitOds(*file));
  }
  writeIfChanged(folder / "register-all.cpp", emitRegistration(database));
  writeIfChanged(folder / "operators.md", emitMarkdown(database));
}

void show(const dsl::Database &database, const std::string &name) {
  std::vector<std::string_view> others;
  for (const dsl::Operator &op : database.operators) {
    if (op.name != name && op.qualifiedName() != name) {
      others.push_back(op.name);
      continue;
    }
    for (const dsl::Version *version : op.versions) {
      const dsl::Span &span = version->node->span;
      std::cout << "# " << span.file->path << ':' << span.line() << '\n';
      std::istringstream documentation(span.documentation());
      for (std::string line; std::getline(documentation, line);)
        std::cout << "## " << line << '\n';
      std::cout << span.text << "\n\n" << emitCppBody(*version) << '\n';
    }
  }
  if (others.size() == database.operators.size())
    throw std::runtime_error("no rule defines the operator " + dsl::quoted(name) + dsl::suggestion(name, others));
}

int run(std::vector<std::string> arguments) {
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    std::cout << usage;
    return 0;
  }
  std::string command = arguments.empty() ? "" : arguments[0];
  ptrdiff_t firstRule = command == "show" || command == "emit" ? 2 : 1;
  if (std::ssize(arguments) < firstRule ||
      (firstRule == 1 && command != "check" && command != "dump" && command != "docs")) {
    std::cerr << usage;
    return 2;
  }
  if (std::ssize(arguments) == firstRule)
    arguments.emplace_back("rules");

  dsl::Database database;
  for (const fs::path &path : findRuleFiles({arguments.begin() + firstRule, arguments.end()}))
    database.addFile(path.lexically_normal().string(), readRuleFile(path));
  database.analyze();
  if (size_t count = database.diagnostics.count()) {
    database.diagnostics.print(std::cerr);
    std::cerr << dsl::counted(count, "error") << '\n';
    return 1;
  }
  if (command == "emit")
    emit(database, arguments[1]);
  else if (command == "show")
    show(database, arguments[1]);
  else if (command == "dump")
    std::cout << emitJson(database);
  else if (command == "docs")
    std::cout << emitMarkdown(database);
  if (!std::cout.flush())
    throw std::runtime_error("cannot write the output");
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
