#include "targets/driver/Header.h"

#include "runtime/include/onnxrule.h"
#include "targets/driver/Carried.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

#include <dlfcn.h>

namespace onnxrule::driver {
namespace {

using stage::Port;

bool isIdentifierCharacter(char character) { return llvm::isAlnum(character) || character == '_'; }

/// Escapes all that could end a comment, start one, join lines or form a trigraph.
std::string escapeForComment(llvm::StringRef text) {
  std::string escaped;
  for (char character : text) {
    if (llvm::isPrint(character) && !llvm::StringRef("*?\\\"").contains(character))
      escaped += character;
    else
      escaped += "\\x" + llvm::toHex(llvm::StringRef(&character, 1), /*LowerCase=*/true);
  }
  return escaped;
}

void printPorts(llvm::raw_ostream &out, llvm::StringRef title, const std::vector<Port> &ports) {
  out << "/* " << title << ":\n";
  for (auto [index, port] : llvm::enumerate(ports))
    out << "   " << index << " \"" << escapeForComment(port.name) << "\": " << describeType(port, escapeForComment)
        << "\n";
  out << "*/\n";
}

} // namespace

std::string describeType(const Port &port, std::string (*escape)(llvm::StringRef)) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (Port::Kind kind : port.nesting) {
    if (kind == Port::Kind::Sequence)
      out << "sequence of ";
    else if (kind == Port::Kind::Optional)
      out << "optional ";
    else if (kind == Port::Kind::Map)
      out << "map from " << nameOf(port.keyType) << " to ";
  }
  out << nameOf(port.type);
  if (port.shape) {
    auto describeDim = [&](const Port::Dim &dim) {
      if (dim.size >= 0)
        return std::to_string(dim.size);
      return dim.name.empty() ? "?" : escape(dim.name);
    };
    out << "[" << llvm::join(llvm::map_range(*port.shape, describeDim), ", ") << "]";
  }
  return text;
}

std::span<const ExportedFunction> exportedFunctions() {
  static constexpr ExportedFunction functions[] = {
      {"const onnxrule_info *", "info", "void"},
      {"onnxrule_status ", "create", "const onnxrule_options *options, onnxrule_model **model, onnxrule_error *error"},
      {"void ", "destroy", "onnxrule_model *model"},
      {"onnxrule_status ", "run",
       "onnxrule_model *model, const onnxrule_value *inputs, size_t input_count,\n"
       "    onnxrule_value *outputs, size_t output_count, const onnxrule_run_options *options, onnxrule_error *error"},
      {"void ", "release", "onnxrule_value *outputs, size_t count"},
      {"onnxrule_status ", "pool_create", "onnxrule_pool **pool, onnxrule_error *error"},
      {"void ", "pool_release", "onnxrule_pool *pool"},
      {"onnxrule_status ", "devices",
       "onnxrule_device *devices, size_t capacity, size_t *count, onnxrule_error *error"},
      {"const char *", "device_name", "const onnxrule_model *model"},
      {"onnxrule_status ", "download", "const onnxrule_device_tensor *tensor, void *data, onnxrule_error *error"},
  };
  return functions;
}

bool isUsablePrefix(std::string_view prefix) {
  if (prefix.empty() || !llvm::isAlpha(prefix.front()) || !llvm::all_of(prefix, isIdentifierCharacter) ||
      llvm::StringRef(prefix).starts_with_insensitive("onnxrule"))
    return false;
  // A model called "timer" must not replace timer_create.
  void *cLibrary = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
  return llvm::none_of(exportedFunctions(), [&](const ExportedFunction &function) {
    return dlsym(cLibrary, (llvm::Twine(prefix) + "_" + function.name).str().c_str());
  });
}

std::string prefixForFile(std::string_view path) {
  std::string prefix = llvm::sys::path::stem(path).str();
  std::ranges::replace_if(prefix, std::not_fn(isIdentifierCharacter), '_');
  return isUsablePrefix(prefix) ? prefix : "model_" + prefix;
}

std::string writeHeader(const stage::Program &program, std::string_view prefix) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << "/* Written by onnx-compile. The model's own part is at the end. */\n\n"
      << findCarried("onnxrule.h").value_or("");
  out << "\n#if ONNXRULE_FORMAT_VERSION != " << ONNXRULE_FORMAT_VERSION << "\n";
  out << "#error \"This model and one included before it come from incompatible versions of "
         "onnx-compile.\"\n#endif\n\n";
  printPorts(out, "Inputs", program.inputs);
  printPorts(out, "Outputs", program.outputs);
  out << "#define " << prefix << "_INPUT_COUNT " << program.inputs.size() << "\n";
  out << "#define " << prefix << "_OUTPUT_COUNT " << program.outputs.size() << "\n\n";
  out << "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n/* See onnxrule_api. */\n";
  for (const ExportedFunction &function : exportedFunctions())
    out << function.result << prefix << "_" << function.name << "(" << function.parameters << ");\n";
  out << "\n#ifdef __cplusplus\n}\n#endif\n";
  return text;
}

} // namespace onnxrule::driver
