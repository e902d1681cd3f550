#include "targets/driver/CommandLine.h"

#include "targets/driver/Header.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/TargetParser/Host.h>

#include <getopt.h>

namespace onnxrule::driver {
namespace {

constexpr const char *usage = R"(usage: onnx-compile MODEL.onnx [options]

Compiles an ONNX model into a library, with a C header beside it.

  -o, --output FILE  the library (default: MODEL.so), which is static if FILE ends in .a and an object if in .o;
                     or the text of --emit (default: standard output)
  --target NAME      cpu (the default), spirv for any GPU with Vulkan 1.3, or rocm for AMD's through HIP
  --arch NAME        the GPUs to compile for: desktop (the default) or small for spirv, and for rocm gfx1100
                     (the default) or a list such as gfx1100,gfx1201,gfx90a,gfx942
  --cpu NAME         native (the default), x86-64, x86-64-v2, x86-64-v3 (AVX2), x86-64-v4 (AVX-512), aarch64,
                     or a name that LLVM knows, such as znver4 or neoverse-n1; or several, with commas, of which
                     the library picks one when it is loaded; or portable or portable-aarch64, for a set of them
  --dim NAME=SIZE    fix a named dim of the inputs; may be repeated
  --overridable NAME make this initializer an input, in place of a constant; may be repeated
  --growing-cache    append to a decoder's cache in place, in memory that has room for more
  --precision NAME   f32 (the default), or bf16, which rounds the factors of products with weights
  --prefix NAME      what the library's C functions start with (default: from the library's name)
  --rules PATH       add the operators and rewrites of a rule file or folder; may be repeated; needs a C++ compiler
  --header FILE      the C header (default: the library's name, with .h)
  --depfile FILE     list the files that were read, as a rule for Make or Ninja
  -O0                turn off rewrites, fusion and tuning
  --check            then compare the library with ONNX Runtime, through the Python package
  --emit STAGE       stop and print onnx, lowered, fused, dot (a picture), scheduled, loops, llvm or asm;
                     or spirv or hsaco, which write the GPU's kernels into the folder that -o names
  -q, --quiet        print no progress and no summary
  -h, --help
  --version

for writing rewrites:
  --log-rewrites          print each rewrite that fires
  --why NAME              print, for each node at the root of this rewrite, whether it fires and why not
  --disable-rewrite NAME  switch it off
  --rewrites-for NAME     have rewrites see this CPU, or gpu, in place of the target
  --probe NAME            read paths of models from standard input, and say in JSON how near each is to firing it

examples:
  onnx-compile resnet.onnx                                  # writes resnet.so and resnet.h
  onnx-compile bert.onnx --dim batch=1 --cpu x86-64-v3 -o deploy/bert.so
  onnx-compile bert.onnx --cpu portable -o libbert.a        # for any CPU of this architecture, to link statically

The exit status is 1 if the model or an option is refused, 3 if --check finds a difference, and 70 for a bug.
)";

[[noreturn]] void fail(const llvm::Twine &message) { throw stage::CompileError(message.str()); }

Stage parseStage(llvm::StringRef name) {
  constexpr llvm::StringLiteral names[] = {"onnx",  "lowered", "fused", "dot",   "scheduled",
                                           "loops", "llvm",    "asm",   "spirv", "hsaco"};
  const auto *found = llvm::find(names, name);
  if (found == std::end(names))
    fail("unknown stage '" + name + "' for --emit: use one of " + llvm::join(llvm::ArrayRef(names), ", "));
  return static_cast<Stage>(found - names);
}

void parseDim(llvm::StringRef argument, std::map<std::string, int64_t> &dims) {
  auto [name, digits] = argument.rsplit('=');
  int64_t size = 0;
  if (name.empty() || digits.getAsInteger(10, size) || size < 0 || size > stage::maxDim)
    fail("--dim takes NAME=SIZE with a size from 0 to 2^47, such as batch=1, not '" + argument + "'");
  if (dims.try_emplace(name.str(), size).first->second != size)
    fail("--dim gives '" + name + "' two sizes");
}

/// AVX-512 with dot products, AVX2 and the baseline; or matrix and bf16 instructions, dot products and the baseline.
std::string expandPortable(llvm::StringRef cpu) {
  if (cpu != "portable" && cpu != "portable-x86-64" && cpu != "portable-aarch64")
    return cpu.str();
  bool isArm = cpu == "portable" ? llvm::sys::getProcessTriple().starts_with("aarch64") : cpu.ends_with("aarch64");
  return isArm ? "neoverse-v1,neoverse-n1,aarch64" : "cascadelake,x86-64-v3,x86-64";
}

void checkTarget(const Request &request) {
  if (request.target != "cpu" && request.target != "spirv" && request.target != "rocm")
    fail("unknown target '" + request.target + "': use cpu, spirv or rocm");
  if (request.target == "cpu" && !request.architecture.empty())
    fail("--arch is for a GPU target: name a CPU with --cpu");
  if (request.target != "spirv" && request.stage == Stage::Spirv)
    fail("--emit spirv needs --target spirv");
  if (request.target != "rocm" && request.stage == Stage::Hsaco)
    fail("--emit hsaco needs --target rocm");
}

std::string withExtension(const std::string &path, const char *extension) {
  llvm::SmallString<128> changed(path);
  llvm::sys::path::replace_extension(changed, extension);
  return std::string(changed);
}

bool isSameFile(const std::string &first, const std::string &second) {
  return llvm::sys::path::remove_leading_dotslash(first) == llvm::sys::path::remove_leading_dotslash(second) ||
         llvm::sys::fs::equivalent(first, second);
}

void chooseOutputs(Request &request) {
  std::vector<std::string> written;
  if (request.stage != Stage::Library) {
    if (request.output.empty())
      request.output = "-";
    bool isFile = llvm::sys::fs::exists(request.output) && !llvm::sys::fs::is_directory(request.output);
    if (request.stage >= Stage::Spirv && (request.output == "-" || isFile))
      fail("the kernels of a GPU may take several files: name a folder with -o");
  } else {
    if (request.output.empty())
      request.output = withExtension(request.input, "so");
    if (request.output == "-")
      fail("a library cannot go to standard output: name a file with -o");
    if (request.output.ends_with(".a") || request.output.ends_with(".o"))
      request.linkage = request.output.ends_with(".a") ? Linkage::Static : Linkage::Object;
    if (request.check && request.linkage != Linkage::Shared)
      fail("--check needs a shared library");
    if (request.header.empty())
      request.header = withExtension(request.output, "h");
    written.push_back(request.header);
    if (isSameFile(request.header, request.output))
      fail("'" + request.output + "' is where the header goes: give the library a name that ends in .so");
    if (request.prefix.empty())
      request.prefix = prefixForFile(request.output);
  }
  written.push_back(request.output);
  if (!request.depfile.empty()) {
    if (llvm::any_of(written, [&](const std::string &path) { return isSameFile(path, request.depfile); }))
      fail("--depfile '" + request.depfile + "' would overwrite another output");
    written.push_back(request.depfile);
  }
  for (const std::string &path : written) {
    if (llvm::sys::fs::equivalent(path, request.input))
      fail("writing '" + path + "' would overwrite the model");
    for (const std::string &rules : request.rules)
      if (llvm::sys::fs::equivalent(path, rules))
        fail("writing '" + path + "' would overwrite the rules");
  }
}

} // namespace

Request parseCommandLine(int argc, char **argv) {
  enum Code : uint16_t {
    Operand = 1,
    Target = 256,
    Arch,
    Cpu,
    Dim,
    Precision,
    Prefix,
    Emit,
    Check,
    Version,
    Overridable,
    GrowingCache,
    Header,
    Depfile,
    Rules,
    Log,
    Why,
    Disable,
    RewritesFor,
    Probe
  };
  constexpr option options[] = {{"output", required_argument, nullptr, 'o'},
                                {"target", required_argument, nullptr, Target},
                                {"cpu", required_argument, nullptr, Cpu},
                                {"dim", required_argument, nullptr, Dim},
                                {"prefix", required_argument, nullptr, Prefix},
                                {"emit", required_argument, nullptr, Emit},
                                {"precision", required_argument, nullptr, Precision},
                                {"check", no_argument, nullptr, Check},
                                {"overridable", required_argument, nullptr, Overridable},
                                {"growing-cache", no_argument, nullptr, GrowingCache},
                                {"header", required_argument, nullptr, Header},
                                {"depfile", required_argument, nullptr, Depfile},
                                {"quiet", no_argument, nullptr, 'q'},
                                {"help", no_argument, nullptr, 'h'},
                                {"version", no_argument, nullptr, Version},
                                {"arch", required_argument, nullptr, Arch},
                                {"rules", required_argument, nullptr, Rules},
                                {"log-rewrites", no_argument, nullptr, Log},
                                {"why", required_argument, nullptr, Why},
                                {"disable-rewrite", required_argument, nullptr, Disable},
                                {"rewrites-for", required_argument, nullptr, RewritesFor},
                                {"probe", required_argument, nullptr, Probe},
                                {}};
  Request request;
  std::vector<std::string> inputs;
  // The leading "-" keeps arguments in order, so `argv[at]` is the one being read.
  for (int at = optind, code; (code = getopt_long(argc, argv, "-:o:O:hq", options, nullptr)) != -1; at = optind) {
    llvm::StringRef value = optarg ? optarg : "";
    switch (code) {
    case Operand:
      inputs.emplace_back(value);
      break;
    case 'o':
      request.output = value;
      break;
    case 'O':
      if (value != "0")
        fail("unknown option '-O" + value + "': models are optimised unless -O0 is given");
      request.optimize = false;
      break;
    case Target:
      request.target = value;
      break;
    case Arch:
      request.architecture = value;
      break;
    case Cpu:
      request.cpu = expandPortable(value);
      break;
    case Dim:
      parseDim(value, request.dims);
      break;
    case Precision:
      if (value != "f32" && value != "bf16")
        fail("unknown precision '" + value + "': use f32 or bf16");
      request.usesBf16 = value == "bf16";
      break;
    case Prefix:
      if (!isUsablePrefix(value))
        fail("--prefix '" + value + "' must be a C identifier that starts with a letter, and must not clash with " +
             "the names of onnxrule or the C library");
      request.prefix = value;
      break;
    case Emit:
      request.stage = parseStage(value);
      break;
    case Check:
      request.check = true;
      break;
    case Overridable:
      request.overridable.emplace(value);
      break;
    case GrowingCache:
      request.growsCaches = true;
      break;
    case Header:
      request.header = value;
      break;
    case Depfile:
      request.depfile = value;
      break;
    case 'q':
      request.isQuiet = true;
      break;
    case Rules:
      request.rules.emplace_back(value);
      break;
    case Log:
      request.logsRewrites = true;
      break;
    case Why:
      request.explained.emplace_back(value);
      break;
    case Disable:
      request.disabled.emplace_back(value);
      break;
    case RewritesFor:
      request.rewritesFor = value;
      break;
    case Probe:
      request.probed = value;
      break;
    case 'h':
      return {.reply = usage};
    case Version:
      return {.reply = "onnx-compile " ONNXRULE_VERSION "\n"};
    case ':':
      fail(llvm::Twine("option '") + argv[at] + "' needs a value");
    default:
      fail(llvm::Twine("unknown option '") + argv[at] + "': see --help");
    }
  }
  inputs.insert(inputs.end(), argv + optind, argv + argc);
  if (!request.probed.empty()) {
    if (!inputs.empty() || request.check)
      fail("--probe reads its models from standard input, and cannot go with --check");
    return request;
  }
  if (inputs.empty())
    fail("no model given: see --help");
  if (inputs.size() > 1)
    fail("more than one model given: '" + inputs[0] + "' and '" + inputs[1] + "'");
  if (request.check && request.stage != Stage::Library)
    fail("--check needs a library, so it cannot go with --emit");
  if (request.usesBf16 && request.target != "cpu")
    fail("--precision bf16 is only for --target cpu");
  if (request.growsCaches && request.target != "cpu")
    fail("--growing-cache is only for --target cpu");
  if (request.cpu.contains(',') && (request.target != "cpu" || request.stage != Stage::Library))
    fail("several CPUs can only go into a library for --target cpu: name one");
  if (!request.depfile.empty() && request.stage != Stage::Library)
    fail("--depfile needs a library, so it cannot go with --emit");
  if (request.usesBf16 && request.check)
    fail("--check holds a library to the accuracy of f32, so it cannot go with --precision bf16");
  request.input = inputs.front();
  checkTarget(request);
  chooseOutputs(request);
  return request;
}

} // namespace onnxrule::driver
