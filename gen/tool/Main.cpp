// onnxgen: checks, formats and tests rule files, and turns them into C++, TableGen, JSON and Markdown.
#include "dsl/Format.h"
#include "gen/Emitters.h"
#include "gen/Files.h"
#include "gen/lsp/Server.h"

#include <algorithm>
#include <cstring>
#include <iostream>
#include <unistd.h>

namespace onnxrule::gen {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view usage = R"(usage: onnxgen COMMAND [FILE_OR_FOLDER...]

  new NAME       Print the start of a rule, from ONNX's schema if it has one. See `onnxgen new --help`.
  check          Report every mistake in the rules. With --strict, warnings fail too.
  test           Run the examples and try the rewrites, on each target. See `onnxgen test --help`.
  fmt            Give the files the one layout. With --check, only name those that lack it.
  show OP        Print each version of an operator, and its generated C++.
  dump           Print the rule database as JSON.
  docs           Print the operator reference as Markdown.
  emit FOLDER    Write C++ and TableGen for each rule file, and the reference, into FOLDER.
  lsp            Serve an editor on standard input and output.

The files named are read together, and with the built-in rules unless --alone is given. Without any named, they are
those in ./rules, or else the built-in ones.
)";

struct UsageError {};

class Arguments {
public:
  explicit Arguments(std::vector<std::string> words) : words(std::move(words)) {}

  bool takeFlag(std::string_view flag) { return std::erase(words, flag) > 0; }

  std::string takeWord() {
    if (words.empty() || words[0].starts_with('-'))
      throw UsageError();
    std::string word = words[0];
    words.erase(words.begin());
    return word;
  }

  std::vector<dsl::Input> takeFiles() {
    if (std::ranges::any_of(words, [](const std::string &word) { return word.starts_with('-'); }))
      throw UsageError();
    return readNamed(words.empty() ? std::vector<std::string>{defaultFolder} : words);
  }

  std::vector<std::string> words;
  std::string defaultFolder = "rules";
};

/// Prints the diagnostics, and gives the exit status.
int report(const dsl::Diagnostics &diagnostics, bool isStrict = false) {
  diagnostics.print(std::cerr);
  if (diagnostics.count() > 0)
    std::cerr << dsl::counted(diagnostics.count(), "error") << '\n';
  if (diagnostics.warningCount() > 0)
    std::cerr << dsl::counted(diagnostics.warningCount(), "warning") << '\n';
  return diagnostics.count() > 0 || (isStrict && diagnostics.warningCount() > 0);
}

int format(Arguments &arguments) {
  bool onlyChecks = arguments.takeFlag("--check");
  int status = 0;
  for (const dsl::Input &input : arguments.takeFiles()) {
    dsl::SourceFile file(input.path, input.text);
    dsl::Diagnostics diagnostics;
    std::optional<std::string> text = dsl::format(file, diagnostics);
    status |= report(diagnostics);
    if (!text || *text == file.text)
      continue;
    if (onlyChecks)
      std::cerr << input.path << " is not formatted: run `onnxgen fmt` on it\n";
    else
      writeIfChanged(input.path, *text);
    status |= onlyChecks;
  }
  return status;
}

void emit(const dsl::Database &database, const fs::path &folder) {
  std::vector<const dsl::RuleFile *> files;
  for (const dsl::RuleFile &file : database.files)
    if (file.isNamed)
      files.push_back(&file);
  checkOutputNames(files);
  fs::create_directories(folder);
  for (const dsl::RuleFile *file : files) {
    writeIfChanged(folder / (outputName(*file) + ".cpp"), emitCpp(*file));
    writeIfChanged(folder / (outputName(*file) + ".td"), emitOds(*file));
  }
  writeIfChanged(folder / "register-all.cpp", emitRegistration(files));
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
      std::string documentation = span.documentation();
      for (std::string_view line : dsl::split(documentation, '\n'))
        std::cout << "## " << line << '\n';
      std::cout << span.text << "\n\n" << emitCppBody(*version) << '\n';
    }
  }
  if (others.size() == database.operators.size())
    throw std::runtime_error("no rule defines the operator " + dsl::quoted(name) + dsl::suggestion(name, others));
}

/// The commands that read the whole database.
int analyze(const std::string &command, Arguments &arguments) {
  bool isAlone = arguments.takeFlag("--alone"), isStrict = command == "check" && arguments.takeFlag("--strict");
  std::string subject = command == "show" || command == "emit" ? arguments.takeWord() : "";
  if (!fs::exists(arguments.defaultFolder))
    arguments.defaultFolder = sharedFolder() / "rules";
  std::vector<dsl::Input> inputs = arguments.takeFiles();
  if (isAlone)
    for (dsl::Input &input : inputs)
      input.libraryPath = input.path;
  else
    inputs = withLibrary(std::move(inputs));
  dsl::Database database(inputs);
  if (command == "check")
    database.addWarnings();
  if (int status = report(database.diagnostics, isStrict))
    return status;
  if (command == "emit")
    emit(database, subject);
  else if (command == "show")
    show(database, subject);
  else if (command == "dump")
    std::cout << emitJson(database);
  else if (command == "docs")
    std::cout << emitMarkdown(database);
  return 0;
}

/// ONNX's schemas and the means to build and run models are in Python, so this process becomes the package's command.
[[noreturn]] void becomePython(std::vector<std::string> words) {
  const char *python = std::getenv("ONNXRULE_PYTHON");
  words.insert(words.begin(), {python ? python : "python3", "-P", "-m", "onnxrule.authoring"});
  std::vector<char *> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string &word) { return word.data(); });
  execvp(pointers[0], pointers.data());
  throw std::runtime_error("cannot run " + words[0] + ": " + std::strerror(errno));
}

int run(Arguments arguments) {
  if (!arguments.words.empty() && (arguments.words[0] == "new" || arguments.words[0] == "test"))
    becomePython(arguments.words);
  if (arguments.takeFlag("--help") || arguments.takeFlag("-h")) {
    std::cout << usage;
    return 0;
  }
  std::string command = arguments.takeWord();
  if (command == "lsp")
    return lsp::serve();
  if (command == "fmt")
    return format(arguments);
  if (std::ranges::count(dsl::split("check show dump docs emit", ' '), command) == 0)
    throw UsageError();
  int status = analyze(command, arguments);
  if (!std::cout.flush())
    throw std::runtime_error("cannot write the output");
  return status;
}

} // namespace
} // namespace onnxrule::gen

int main(int argc, char **argv) {
  using namespace onnxrule::gen;
  try {
    return run(Arguments({argv + 1, argv + argc}));
  } catch (const UsageError &) {
    std::cerr << usage;
    return 2;
  } catch (const std::runtime_error &error) {
    std::cerr << "onnxgen: error: " << error.what() << '\n';
    return 1;
  }
}
