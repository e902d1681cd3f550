#include "targets/opt/Opt.h"

namespace onnxrule::rules {
extern const stage::RuleSet file_copies; // NOLINT(readability-identifier-naming): onnxgen names it.
} // namespace onnxrule::rules

int main(int argc, char **argv) { return onnxrule::opt::run(argc, argv, onnxrule::rules::file_copies); }
