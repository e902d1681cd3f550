#include "gen/Plugin.h"

#include "gen/Emitters.h"
#include "gen/Files.h"

#include <iostream>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/SHA256.h>

namespace onnxrule::gen {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<const dsl::RuleFile *>;

/// The paths of the files that the compiler lacks: users' own, and those of the library that were edited since.
std::set<std::string> findNew(const std::vector<dsl::Input> &inputs) {
  std::set<std::string> paths;
  fs::path builtIn = sharedFolder() / "rules";
  for (const dsl::Input &input : inputs)
    if (fs::path copy = builtIn / input.libraryPath; !fs::is_regular_file(copy) || contentsOf(copy) != input.text)
      paths.insert(input.path);
  return paths;
}

/// Those files, and the ones whose built-in code has their former functions, types or attribute groups in it.
Files withDependents(const dsl::Database &database, std::set<std::string> paths) {
  for (size_t count = 0; count != paths.size();) {
    count = paths.size();
    for (const dsl::RuleFile &file : database.files)
      for (const dsl::Node *declaration : file.declarations)
        dsl::walk(*declaration, [&](const dsl::Node &node) {
          const dsl::Symbol *used = database.globalUsedBy(node);
          if (used && used->declaration && !used->op && paths.contains(used->declaration->span.file->path))
            paths.insert(file.source.path);
        });
  }
  Files files;
  for (const dsl::RuleFile &file : database.files)
    if (paths.contains(file.source.path))
      files.push_back(&file);
  return files;
}

std::string compilerCommand() {
  const char *chosen = std::getenv("CXX");
  return chosen && !llvm::StringRef(chosen).trim().empty() ? chosen : "c++";
}

/// Covers all that decides the plug-in. This program stands for its generator, its headers and its built-in rules.
std::string keyOf(const std::vector<dsl::Input> &inputs) {
  llvm::SHA256 hash;
  auto add = [&](const std::string &text) { hash.update(std::to_string(text.size()) + ":" + text); };
  add(executable());
  add(std::to_string(fs::file_size(executable())));
  add(std::to_string(fs::last_write_time(executable()).time_since_epoch().count()));
  add(compilerCommand());
  for (const dsl::Input &input : inputs) {
    add(input.isNamed ? input.path : input.libraryPath);
    add(input.text);
  }
  return llvm::toHex(hash.final(), /*LowerCase=*/true);
}

fs::path cacheFolder() {
  llvm::SmallString<128> folder;
  llvm::sys::path::cache_directory(folder);
  llvm::sys::path::append(folder, "onnxrule", "plugins");
  if (std::error_code error = llvm::sys::fs::create_directories(folder, true, llvm::sys::fs::owner_all))
    throw std::runtime_error("cannot create the cache of rules " + folder.str().str() + ": " + error.message() +
                             "; set XDG_CACHE_HOME to another place");
  return fs::absolute(folder.c_str());
}

void compile(const Files &files, const fs::path &plugin) {
  std::string command = compilerCommand();
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(command, words);
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(words[0]);
  if (!program || !llvm::sys::fs::can_execute(*program))
    throw std::runtime_error("rules of one's own need a C++23 compiler, but there is no '" + words[0].str() +
                             "': install g++ or clang++, or name one in CXX");

  llvm::SmallString<128> created;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory(plugin.parent_path().string() + "/build", created))
    throw std::runtime_error("cannot write in " + plugin.parent_path().string() + ": " + error.message());
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(created); });
  fs::path folder = created.c_str();

  // Hidden symbols let an edited function of the library win over the built-in one.
  std::vector<std::string> arguments = {"-std=c++23", "-O0", "-w", "-fPIC", "-shared", "-fvisibility=hidden", "-o"};
  arguments.insert(arguments.end(), {folder / "plugin.so", "-I", sharedFolder() / "include"});
  auto addSource = [&](const std::string &code) {
    writeIfChanged(arguments.emplace_back(folder / (std::to_string(arguments.size()) + ".cpp")), code);
  };
  addSource(emitRegistration(files));
  for (const dsl::RuleFile *file : files)
    addSource(emitCpp(*file));
  words.append(arguments.begin(), arguments.end());
  if (llvm::sys::ExecuteAndWait(*program, words) != 0)
    throw std::runtime_error("'" + command +
                             "' could not build the rules; they need a C++23 compiler for this machine");
  fs::rename(folder / "plugin.so", plugin);
}

} // namespace

Plugin findOrBuildPlugin(const std::vector<std::string> &paths) {
  std::vector<dsl::Input> inputs = withLibrary(readNamed(paths));
  Plugin plugin;
  for (std::string builtIn = sharedFolder(); const dsl::Input &input : inputs)
    if (input.isNamed || !input.path.starts_with(builtIn))
      plugin.sources.push_back(input.path);
  std::set<std::string> added = findNew(inputs);
  if (added.empty())
    return plugin;
  fs::path cache = cacheFolder();
  // LLVM prunes only the files whose names start so.
  plugin.path = cache / ("llvmcache-" + keyOf(inputs) + ".so");
  if (fs::exists(plugin.path))
    return plugin;

  dsl::Database database(inputs);
  if (size_t count = database.diagnostics.count()) {
    database.diagnostics.print(std::cerr);
    throw std::runtime_error("the rules have " + dsl::counted(count, "error"));
  }
  llvm::pruneCache(cache.string(), {});
  Files files = withDependents(database, std::move(added));
  checkOutputNames(files);
  compile(files, plugin.path);
  return plugin;
}

} // namespace onnxrule::gen
