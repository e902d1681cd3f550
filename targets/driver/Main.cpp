// onnx-compile: runs the pipeline from an ONNX file to a library, or to the text of an earlier stage.
#include "targets/cpu/Compile.h"
#include "targets/driver/CommandLine.h"
#include "targets/driver/Library.h"
#include "targets/driver/Link.h"
#include "targets/driver/OutputFile.h"
#include "targets/driver/Picture.h"
#include "targets/driver/Rewrites.h"
#include "targets/driver/Summary.h"
#include "targets/driver/Terminal.h"
#include "targets/gpu/Compile.h"
#include "targets/graph/Graph.h"
#include "targets/import/Import.h"
#include "targets/import/Unsupported.h"
#include "targets/kernels/Passes.h"
#include "targets/rocm/Backend.h"
#include "targets/spirv/Backend.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Support/thread.h>

#include <chrono>
#include <unistd.h>

namespace onnxrule::driver {
namespace {

using Clock = std::chrono::steady_clock;

/// Passes recurse over expressions, which grow as deep as a model is long.
constexpr unsigned stackBytes = 1U << 30;

void writeText(const std::string &path, const std::string &text) {
  if (path != "-") {
    driver::OutputFile file(path, /*isExecutable=*/false);
    file.stream() << text;
    return file.commit();
  }
  (llvm::outs() << text).flush();
  if (llvm::outs().has_error())
    throw stage::CompileError("cannot write to standard output: " + llvm::outs().error().message());
}

/// Writes a file for each image, and prints a line for each launch.
void writeImages(const gpu::Compiled &compiled, const std::string &folder, const char *extension) {
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    throw stage::CompileError("cannot create the folder '" + folder + "': " + error.message());
  for (const gpu::Image &image : compiled.images)
    writeText(folder + "/" + image.name + extension, image.code);
  writeText("-", compiled.schedule);
}

cpu::Options::Stop stopFor(Stage stage) {
  switch (stage) {
  case Stage::Scheduled:
    return cpu::Options::Stop::Scheduled;
  case Stage::Loops:
    return cpu::Options::Stop::Loops;
  case Stage::Llvm:
    return cpu::Options::Stop::Llvm;
  case Stage::Assembly:
    return cpu::Options::Stop::Assembly;
  default:
    return cpu::Options::Stop::Object;
  }
}

/// The most demanding first.
std::vector<Variant> chooseVariants(const Request &request) {
  std::vector<Variant> variants;
  for (llvm::StringRef name : llvm::split(request.cpu, ',')) {
    cpu::Description &cpu = variants.emplace_back(cpu::describe(name)).cpu;
    // Trading multiplications for additions gains less than rounding does, and rules it out.
    cpu.hasSeparateAdders &= !request.usesBf16;
    if (cpu.triple != variants.front().cpu.triple)
      throw stage::CompileError("the CPUs of one library must be of one architecture, and " + request.cpu + " are not");
    if (request.stage == Stage::Library)
      checkCanLink(cpu);
  }
  llvm::sort(variants, [](const Variant &left, const Variant &right) {
    return llvm::count(left.cpu.features, '+') > llvm::count(right.cpu.features, '+');
  });
  return variants;
}

std::vector<kernels::Cache> growCaches(stage::Program &program) {
  std::vector<kernels::Cache> caches = kernels::growCachesInPlace(program);
  if (caches.empty())
    throw stage::CompileError("--growing-cache finds no cache: no output is an input with rows appended, where nothing "
                              "else reads that input");
  return caches;
}

void finish(const CompiledModel &model, const Request &request, Clock::time_point start) {
  for (const std::string &read : model.facts.files)
    for (const std::string &written : {request.output, request.header, request.depfile})
      if (llvm::sys::fs::equivalent(read, written))
        throw stage::CompileError("writing '" + written + "' would overwrite the model's data");
  showProgress("linking");
  if (!request.depfile.empty())
    writeText(request.depfile, describeDependencies(request.output, model.facts.files));
  writeLibrary(model, request);
  showProgress("");
  if (!request.isQuiet)
    writeText("-", summarize(model, request, std::chrono::duration<double>(Clock::now() - start).count()));
}

void compile(const Request &request) {
  Clock::time_point start = Clock::now();
  if (!request.isQuiet && request.stage == Stage::Library)
    enableProgress();
  std::vector<Variant> variants = chooseVariants(request);
  std::unique_ptr<gpu::Backend> gpu = request.target == "spirv"  ? spirv::createBackend(request.architecture)
                                      : request.target == "rocm" ? rocm::createBackend(request.architecture)
                                                                 : nullptr;

  std::vector<std::string> ruleFiles = graph::addRules(request.rules);
  RewriteWatch watch(request);
  auto loweringFor = [&](const Variant &variant) {
    return watch.steer({request.optimize, gpu ? std::nullopt : std::optional(variant.cpu), !request.optimize});
  };
  if (!request.probed.empty())
    return probeRewrite(request.probed, loweringFor(variants.front()));

  showProgress("reading the model");
  // Taking these apart again would only cost time.
  mlir::MLIRContext &context = *graph::createContext().release();
  importer::Facts facts;
  mlir::ModuleOp module =
      importer::importModel(context, request.input, {request.dims, request.overridable}, &facts).release();
  llvm::append_range(facts.files, ruleFiles);
  if (request.stage == Stage::Onnx) {
    graph::inferShapes(module);
    return writeText(request.output, graph::printModule(module));
  }
  graph::promoteAttributes(module);

  stage::Program program;
  std::vector<kernels::Cache> caches;
  std::optional<gpu::Compiled> device;
  const cpu::Compiled *earlier = nullptr;
  // Rewrites read the hardware's description, so each CPU starts from the graph.
  for (Variant &variant : variants) {
    showProgress("applying rules");
    program = graph::lowerToProgram(module, loweringFor(variant));
    watch.finish();
    if (request.growsCaches)
      caches = growCaches(program);
    if (request.stage == Stage::Fused || request.stage == Stage::Picture) {
      kernels::foldEmptyReductions(program);
      kernels::removeDeadCode(program);
      if (request.optimize)
        kernels::fuse(program);
    }
    if (request.stage == Stage::Picture)
      return writeText(request.output, drawProgram(program));
    if (request.stage <= Stage::Fused)
      return writeText(request.output, graph::printProgram(context, program));

    showProgress("generating code for " + (gpu ? request.target : variant.cpuName()));
    cpu::Options options = {variant.cpu, request.optimize, stopFor(request.stage), request.usesBf16};
    options.earlier = std::exchange(earlier, &variant.compiled);
    if (gpu)
      device = gpu::compile(program, options, *gpu);
    if (request.stage == Stage::Spirv || request.stage == Stage::Hsaco)
      return writeImages(*device, request.output, request.stage == Stage::Spirv ? ".spv" : ".hsaco");
    variant.compiled = device ? std::move(device->host) : cpu::compile(program, options);
    if (request.stage != Stage::Library)
      return writeText(request.output, variant.compiled.code);
  }
  finish({program, facts, variants, caches, request.target, device ? &*device : nullptr}, request, start);
}

/// ONNX Runtime is at hand only in Python, so this process becomes the Python package's checker.
[[noreturn]] void checkLibrary(const Request &request) {
  const char *python = std::getenv("ONNXRULE_PYTHON");
  std::vector<std::string> words = {python ? python : "python3", "-P", "-m", "onnxrule.check", "--cpu=" + request.cpu,
                                    "--target=" + request.target};
  for (const auto &[name, size] : request.dims)
    words.push_back("--dim=" + name + "=" + std::to_string(size));
  for (const std::string &rules : request.rules)
    words.push_back("--rules=" + rules);
  if (!request.optimize)
    words.emplace_back("-O0");
  words.insert(words.end(), {"--", request.input, request.output});
  std::vector<char *> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string &word) { return word.data(); });
  execvp(arguments.front(), arguments.data());
  exitWithError("--check cannot run " + words.front() + ": " + strerror(errno));
}

[[noreturn]] void run(int argc, char **argv) {
  try {
    Request request = parseCommandLine(argc, argv);
    if (request.reply.empty())
      compile(request);
    else
      writeText("-", request.reply);
    if (request.check)
      checkLibrary(request);
  } catch (const importer::ListedError &error) {
    exitWithError(error.what(), ExitStatus::Refused, error.lines);
  } catch (const stage::CompileError &error) {
    exitWithError(error.what());
  } catch (const std::exception &error) {
    exitWithError(std::string("internal error: ") + error.what(), ExitStatus::InternalError);
  }
  _exit(0);
}

} // namespace
} // namespace onnxrule::driver

int main(int argc, char **argv) {
  using namespace onnxrule::driver;
  std::set_new_handler([] {
    llvm::errs() << "onnx-compile: error: out of memory\n";
    llvm::sys::RunInterruptHandlers();
    _exit(1);
  });
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
    exitWithError(std::string("internal error: ") + reason, ExitStatus::InternalError);
  });
  llvm::thread(std::optional(stackBytes), run, argc, argv).join();
}
