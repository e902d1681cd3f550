// One emitter for each output. All need a database without errors.
#pragma once

#include "dsl/Database.h"

namespace onnxrule::gen {

/// What the outputs of a rule file are named after: its path as a C identifier, without the extension.
std::string outputName(const dsl::RuleFile &file);

/// The functions, operators and rewrites of one file. It changes only if that file or an attribute group does.
std::string emitCpp(const dsl::RuleFile &file);
/// The part of it that is the body of one operator.
std::string emitCppBody(const dsl::Version &version);
/// Defines `rules::registerAll`.
std::string emitRegistration(const dsl::Database &database);

/// The ODS records of the operators whose newest version is in `file`.
std::string emitOds(const dsl::RuleFile &file);

std::string emitJson(const dsl::Database &database);

/// The operator reference.
std::string emitMarkdown(const dsl::Database &database);

} // namespace onnxrule::gen
