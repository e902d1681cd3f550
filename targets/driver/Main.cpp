// onnx-compile: runs the pipeline from an ONNX file to a library, or to the text of an earlier stage.
#include "targets/cpu/Compile.h"
#include "targets/driver/CommandLine.h"
#include "targets/driver/Library.h"
#include "targets/driver/Link.h"
#include "targets/driver/OutputFile.h"
#include "targets/gpu/Compile.h"
#include "targets/graph/Graph.h"
#include "targets/import/Import.h"
#include "targets/kernels/Passes.h"
#include "targets/spirv/Backend.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Error.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Support/thread.h>

#include <unistd.h>

namespace onnxrule::driver {
namespace {

/// Passes recurse over expressions, which grow as deep as a model is long.
constexpr unsigned stackBytes = 1U << 30;

/// Ends the process at once: nothing that destructors would free outlives it.
[[noreturn]] void exitWithError(llvm::StringRef message) {
  // Names from the model can hold anything, and the error must stay one harmless line.
  std::string line = "onnx-compile: error: ";
  for (char character : message.rtrim()) {
    if (llvm::isPrint(character) || !llvm::isASCII(character))
      line += character;
    else
      line += "\\x" + llvm::toHex(llvm::StringRef(&character, 1), /*LowerCase=*/true);
  }
  llvm::errs() << line + "\n";
  llvm::sys::RunInterruptHandlers();
  _exit(1);
}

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

/// Writes a file for each distinct kernel, and prints a line for each launch.
void writeSpirv(const gpu::Compiled &compiled, const std::string &folder) {
  if (std::error_code error = llvm::sys::fs::create_directories(folder))
    throw stage::CompileError("cannot create the folder '" + folder + "': " + error.message());
  for (auto [number, kernel] : llvm::enumerate(compiled.kernels))
    writeText(folder + "/kernel" + std::to_string(number) + ".spv", kernel.code);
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

void compile(const Request &request) {
  cpu::Description cpu = cpu::describe(request.cpu);
  // Trading multiplications for additions gains less than rounding does, and rules it out.
  cpu.hasSeparateAdders &= !request.usesBf16;
  if (request.stage == Stage::Library)
    checkCanLink(cpu);
  std::unique_ptr<gpu::Backend> gpu = request.target == "spirv" ? spirv::createBackend(request.architecture) : nullptr;

  // Taking these apart again would only cost time.
  mlir::MLIRContext &context = *graph::createContext().release();
  mlir::ModuleOp module = importer::importModel(context, request.input, {request.dims}).release();
  if (request.stage == Stage::Onnx) {
    graph::inferShapes(module);
    return writeText(request.output, graph::printModule(module));
  }

  graph::promoteAttributes(module);
  stage::Program program =
      graph::lowerToProgram(module, {request.optimize, gpu ? std::nullopt : std::optional(cpu), !request.optimize});
  if (request.stage == Stage::Fused) {
    kernels::foldEmptyReductions(program);
    kernels::removeDeadCode(program);
    if (request.optimize)
      kernels::fuse(program);
  }
  if (request.stage <= Stage::Fused)
    return writeText(request.output, graph::printProgram(context, program));

  cpu::Options options = {cpu, request.optimize, stopFor(request.stage), request.usesBf16};
  std::optional<gpu::Compiled> device = gpu ? std::optional(gpu::compile(program, options, *gpu)) : std::nullopt;
  if (request.stage == Stage::Spirv)
    return writeSpirv(*device, request.output);
  cpu::Compiled compiled = device ? std::move(device->host) : cpu::compile(program, options);
  if (request.stage == Stage::Library)
    writeLibrary({program, compiled, cpu, request.target, device ? &*device : nullptr}, request.output, request.prefix);
  else
    writeText(request.output, compiled.code);
}

/// ONNX Runtime is at hand only in Python, so this process becomes the Python package's checker.
[[noreturn]] void checkLibrary(const Request &request) {
  std::vector<std::string> words = {
      "python3", "-P", "-m", "onnxrule.check", "--cpu=" + request.cpu, "--target=" + request.target};
  for (const auto &[name, size] : request.dims)
    words.push_back("--dim=" + name + "=" + std::to_string(size));
  if (!request.optimize)
    words.emplace_back("-O0");
  words.insert(words.end(), {"--", request.input, request.output});
  std::vector<char *> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string &word) { return word.data(); });
  execvp(arguments.front(), arguments.data());
  exitWithError(std::string("--check cannot run python3: ") + strerror(errno));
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
  } catch (const stage::CompileError &error) {
    exitWithError(error.what());
  } catch (const std::exception &error) {
    exitWithError(std::string("internal error: ") + error.what());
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
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { exitWithError(std::string("internal error: ") + reason); });
  llvm::thread(std::optional(stackBytes), run, argc, argv).join();
}
