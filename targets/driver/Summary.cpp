#include "targets/driver/Summary.h"

#include "targets/driver/Header.h"
#include "targets/driver/Terminal.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <filesystem>

namespace onnxrule::driver {
namespace {

/// A decoder has dozens, and the header lists them all.
constexpr size_t maxPortsShown = 6;

std::string sizeText(uint64_t bytes) {
  if (bytes < 1000)
    return std::to_string(bytes) + " bytes";
  auto size = static_cast<double>(bytes) / 1000;
  const char *unit = "kMGT";
  for (; size >= 1000 && unit[1]; ++unit)
    size /= 1000;
  return llvm::formatv("{0:f1} {1}B", size, *unit);
}

std::string row(llvm::StringRef title, const std::string &text) { return llvm::formatv("  {0,-9}{1}\n", title, text); }

std::string portRows(llvm::StringRef title, llvm::ArrayRef<stage::Port> ports) {
  std::string text;
  for (const stage::Port &port : ports.take_front(maxPortsShown))
    text += row(text.empty() ? title : "", printable(port.name) + ": " + describeType(port, printable));
  if (ports.size() > maxPortsShown)
    text += row("", "and " + std::to_string(ports.size() - maxPortsShown) + " more");
  return text;
}

std::string escapeForMake(llvm::StringRef path) {
  std::string escaped;
  for (char character : path) {
    if (character == '\n')
      throw stage::CompileError("--depfile cannot name '" + path.str() + "', which has a line break in it");
    if (llvm::StringRef(" \t#:\\").contains(character))
      escaped += '\\';
    else if (character == '$')
      escaped += '$';
    escaped += character;
  }
  return escaped;
}

} // namespace

std::string summarize(const CompiledModel &model, const Request &request, double seconds) {
  const cpu::Compiled &first = model.variants.front().compiled;
  std::string cpus = llvm::join(llvm::map_range(model.variants, std::mem_fn(&Variant::cpuName)), ", ");
  std::string text =
      llvm::formatv("wrote {0} and {1} in {2:f1} s\n", printable(request.output), printable(request.header), seconds);
  text += row("for", model.device ? model.target + ", on a host with " + cpus : cpus);
  text += portRows("inputs", model.program.inputs) + portRows("outputs", model.program.outputs);
  if (!model.caches.empty())
    text += row("caches", std::to_string(model.caches.size()) + " grow in place");
  text += row("kernels", std::to_string(first.launchNames.size()));
  int64_t arena = first.arenaBytes + (model.device ? model.device->arenaBytes : 0);
  int64_t slots = first.slotCount + (model.device ? model.device->slotCount : 0);
  text += row("arena", sizeText(arena) + (slots ? ", and more that is sized at run time" : ""));
  return text + row("size", sizeText(std::filesystem::file_size(request.output)) + ", with " +
                                sizeText(model.weights.bytes) + " of weights");
}

std::string describeDependencies(const std::string &output, llvm::ArrayRef<std::string> files) {
  std::string text = escapeForMake(output) + ":";
  for (const std::string &file : files)
    text += " \\\n  " + escapeForMake(file);
  return text + "\n";
}

} // namespace onnxrule::driver
