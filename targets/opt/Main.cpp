#include "targets/opt/Opt.h"

int main(int argc, char **argv) { return onnxrule::opt::run(argc, argv); }
