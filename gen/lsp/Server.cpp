#include "gen/lsp/Server.h"

#include "gen/lsp/Document.h"

#include <llvm/Support/LSP/Transport.h>

namespace onnxrule::gen::lsp {
namespace {

using namespace protocol;
using Json = llvm::json::Value;

class Server {
public:
  explicit Server(MessageHandler &handler)
      : publish(handler.outgoingNotification<PublishDiagnosticsParams>("textDocument/publishDiagnostics")) {
    handler.method("initialize", this, &Server::initialize);
    handler.method("shutdown", this, &Server::shutDown);
    handler.notification("textDocument/didOpen", this, &Server::open);
    handler.notification("textDocument/didChange", this, &Server::change);
    handler.notification("textDocument/didClose", this, &Server::close);
    handler.method("textDocument/hover", this, &Server::hover);
    handler.method("textDocument/definition", this, &Server::definition);
    handler.method("textDocument/completion", this, &Server::completion);
    handler.method("textDocument/formatting", this, &Server::formatting);
  }

  bool isShutDown = false;

private:
  void initialize(const NoParams &, Callback<Json> reply) {
    using llvm::json::Object;
    reply(Object{{"serverInfo", Object{{"name", "onnxgen"}}},
                 {"capabilities",
                  Object{{"textDocumentSync", Object{{"openClose", true}, {"change", int(TextDocumentSyncKind::Full)}}},
                         {"hoverProvider", true},
                         {"definitionProvider", true},
                         {"completionProvider", Object{{"triggerCharacters", {"."}}}},
                         {"documentFormattingProvider", true}}}});
  }

  void shutDown(const NoParams &, Callback<Json> reply) {
    isShutDown = true;
    reply(nullptr);
  }

  void update(const URIForFile &uri, int64_t version, const std::string &text) {
    PublishDiagnosticsParams found(uri, version);
    documents.erase(uri);
    try {
      found.diagnostics = documents.try_emplace(uri, uri.file().str(), text).first->second.diagnostics();
    } catch (const std::runtime_error &error) {
      found.diagnostics.push_back({{}, DiagnosticSeverity::Error, "onnxgen", error.what()});
    }
    publish(found);
  }

  void open(const DidOpenTextDocumentParams &opened) {
    update(opened.textDocument.uri, opened.textDocument.version, opened.textDocument.text);
  }

  void change(const DidChangeTextDocumentParams &changed) {
    if (!changed.contentChanges.empty())
      update(changed.textDocument.uri, changed.textDocument.version, changed.contentChanges.back().text);
  }

  void close(const DidCloseTextDocumentParams &closed) {
    documents.erase(closed.textDocument.uri);
    publish({closed.textDocument.uri, 0});
  }

  template <typename Ask> void answer(const TextDocumentIdentifier &name, Callback<Json> &reply, Ask ask) {
    auto found = documents.find(name.uri);
    if (found == documents.end())
      return reply(llvm::make_error<LSPError>("the document is not open", ErrorCode::InvalidParams));
    // The JSON refers to strings of the result.
    auto result = ask(found->second);
    reply(Json(result));
  }

  void hover(const TextDocumentPositionParams &at, Callback<Json> reply) {
    answer(at.textDocument, reply, [&](const Document &document) { return document.hover(at.position); });
  }

  void definition(const TextDocumentPositionParams &at, Callback<Json> reply) {
    answer(at.textDocument, reply, [&](const Document &document) { return document.definitions(at.position); });
  }

  void completion(const TextDocumentPositionParams &at, Callback<Json> reply) {
    answer(at.textDocument, reply, [&](const Document &document) { return document.completions(at.position); });
  }

  /// LLVM has no type for this request's parameters, but these name a document too.
  void formatting(const DocumentSymbolParams &request, Callback<Json> reply) {
    answer(request.textDocument, reply, [](const Document &document) { return document.formatting(); });
  }

  OutgoingNotification<PublishDiagnosticsParams> publish;
  std::map<URIForFile, Document> documents;
};

} // namespace

int serve() {
  JSONTransport transport(stdin, llvm::outs());
  MessageHandler handler(transport);
  Server server(handler);
  llvm::consumeError(transport.run(handler));
  return server.isShutDown ? 0 : 1;
}

} // namespace onnxrule::gen::lsp
