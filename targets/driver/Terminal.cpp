#include "targets/driver/Terminal.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <unistd.h>

namespace onnxrule::driver {
namespace {

bool showsProgress = false;

llvm::StringRef variable(const char *name) { return std::getenv(name); }
bool isOnTerminal() { return isatty(STDERR_FILENO) && variable("TERM") != "dumb"; }

} // namespace

std::string printable(llvm::StringRef text) {
  std::string escaped;
  for (char character : text) {
    if (llvm::isPrint(character) || !llvm::isASCII(character))
      escaped += character;
    else
      escaped += "\\x" + llvm::toHex(llvm::StringRef(&character, 1), /*LowerCase=*/true);
  }
  return escaped;
}

void enableProgress() { showsProgress = isOnTerminal(); }

void showProgress(const llvm::Twine &step) {
  if (showsProgress)
    llvm::errs() << "\r\033[K" + step.str();
}

void exitWithError(llvm::StringRef message, ExitStatus status, llvm::ArrayRef<std::string> details) {
  showProgress("");
  bool usesColour = isOnTerminal() && variable("NO_COLOR").empty();
  std::string text = usesColour ? "onnx-compile: \033[1;31merror:\033[0m " : "onnx-compile: error: ";
  text += printable(message.rtrim()) + (details.empty() ? "\n" : ":\n");
  for (const std::string &line : details)
    text += "  " + printable(line) + "\n";
  llvm::errs() << text;
  llvm::sys::RunInterruptHandlers();
  _exit(static_cast<int>(status));
}

} // namespace onnxrule::driver
