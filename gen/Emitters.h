// One emitter for each output. All need a database without errors.
#pragma once

#include "dsl/Database.h"

namespace onnxrule::gen {

/// What the outputs of a rule file are named after: its path as a C identifier, without the extension.
std::string outputName(const dsl::RuleFile &file);
/// Throws std::runtime_error if two of the files have one such name.
void checkOutputNames(const std::vector<const dsl::RuleFile *> &files);

/// The functions, operators and rewrites of one file. It changes only if that file or an attribute group does.
std::string emitCpp(const dsl::RuleFile &file);
/// The part of it that is the body of one operator.
std::string emitCppBody(const dsl::Version &version);
/// Defines `onnxrule_rule_sets`.
std::string emitRegistration(const std::vector<const dsl::RuleFile *> &files);

/// The ODS records of the operators whose newest version is in `file`.
std::string emitOds(const dsl::RuleFile &file);

std::string emitJson(const dsl::Database &database);

/// The reference of the operators of the named files.
std::string emitMarkdown(const dsl::Database &database);

} // namespace onnxrule::gen
