// The entry point of the C++ that `onnxgen emit` writes: of the built-in rules, and of each plug-in.
#pragma once

#include "gen/stage/Descriptor.h"

extern "C" const onnxrule::stage::RuleSets onnxrule_rule_sets;
