// `onnxgen lsp`
#pragma once

namespace onnxrule::gen::lsp {

/// Speaks the Language Server Protocol on standard input and output, and gives the exit status.
int serve();

} // namespace onnxrule::gen::lsp
