"""onnxgen lsp, through the client of pygls, and the grammar for editors."""

import asyncio
import json
import re

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

from support.paths import BUILD, ROOT

TEXT = """\
domain "com.example"

## Twice `x`.
fn twice(x) = 2 * x

op Grow<T: real>(X: T; axis: int = 0) -> (Y: T) since 1 {
  let along = axis_of(axis, X.rank)
  verify along > 0 else "😀 é" ++ "{twice(along)}"
  lower Y = Softmax(X; axis = along)
}
"""


class Editor:
    def __init__(self, path):
        self.client, self.uri, self.version = LanguageClient("test", "1"), path.as_uri(), 0
        self.document = types.TextDocumentIdentifier(self.uri)
        self.published = asyncio.Queue()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published.put_nowait(params)

    async def write(self, text):
        """Gives the diagnostics."""
        self.text, self.version = text, self.version + 1
        if self.version == 1:
            item = types.TextDocumentItem(self.uri, "onnxrule", 1, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            changes = [types.TextDocumentContentChangeWholeDocument(text)]
            document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))
        published = await self.published.get()
        assert (published.uri, published.version) == (self.uri, self.version)
        return published.diagnostics

    def position(self, marked):
        """Of the `|` in a part of the text."""
        lines = self.text[: self.text.index(marked.replace("|", "")) + marked.index("|")].split("\n")
        return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    async def hover(self, marked):
        found = await self.client.text_document_hover_async(types.HoverParams(self.document, self.position(marked)))
        return found and found.contents.value

    async def definition(self, marked):
        params = types.DefinitionParams(self.document, self.position(marked))
        return await self.client.text_document_definition_async(params)

    async def complete(self, marked):
        params = types.CompletionParams(self.document, self.position(marked))
        return {item.label: item for item in await self.client.text_document_completion_async(params)}


@pytest.fixture
def edit(tmp_path):
    """Runs a coroutine on an editor, between the server's start and its orderly end."""

    async def session(script, path):
        editor = Editor(path)
        await editor.client.start_io("onnxgen", "lsp")
        await editor.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        editor.client.initialized(types.InitializedParams())
        try:
            await asyncio.wait_for(script(editor), 30)
        finally:
            await editor.client.shutdown_async(None)
            editor.client.exit(None)
            await editor.client.stop()

    return lambda script, path=tmp_path / "not saved yet.onnxrule": asyncio.run(session(script, path))


def test_diagnostics_follow_edits(edit):
    async def script(editor):
        assert not await editor.write(TEXT)
        (typo,) = await editor.write(TEXT.replace("twice(along)", "twice(alnog)").replace("\n", "\r\n"))
        assert (typo.message, typo.severity) == ("unknown name 'alnog'; did you mean 'along'?", 1)
        assert typo.range == types.Range(editor.position("|alnog"), editor.position("alnog|"))
        (unused,) = await editor.write(TEXT + "const spare = 1\n")
        assert (unused.message, unused.severity) == ("'spare' is never used", 2)
        inside, *_ = await editor.write(TEXT.replace("axis_of(axis, X.rank)", "scalar_of(axis, 1)"))
        assert inside.range.start == editor.position("|scalar_of")
        assert inside.related_information[0].location.uri.endswith("/std/axes.onnxrule")
        editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.document))
        assert not (await editor.published.get()).diagnostics
        with pytest.raises(JsonRpcException, match="not open"):
            await editor.hover("|twice")

    edit(script)


def test_hover_and_definition(edit):
    async def script(editor):
        await editor.write(TEXT)
        assert await editor.hover("{twi|ce(") == "```onnxrule\nfn twice(x)\n```\nTwice `x`."
        assert "op Softmax<" in await editor.hover("|Softmax")
        assert "axis: int = -1" in await editor.hover("; a|xis = along")
        assert "type real = f16" in await editor.hover("re|al")
        assert await editor.hover("|domain") is None
        (local,) = await editor.definition("twice(al|ong)")
        assert (local.uri, local.range.start) == (editor.uri, editor.position("let |along"))
        (shared,) = await editor.definition("axis|_of")
        path = BUILD / "share/onnxrule/rules/std/axes.onnxrule"
        assert shared.uri == path.as_uri()
        assert path.read_text().split("\n")[shared.range.start.line].startswith("fn axis_of")
        assert len(await editor.definition("|Softmax")) > 1  # one for each version

    edit(script)


def test_completion(edit):
    async def script(editor):
        await editor.write(TEXT)
        names = await editor.complete("verify al|ong")
        assert names.keys() >= {"along", "X", "axis", "twice", "wrap", "len", "Conv", "verify"}
        assert "x" not in names
        assert names["twice"].documentation.value == "Twice `x`."
        assert "along" not in await editor.complete("fn twice(x) = |")
        await editor.write(TEXT.replace("Softmax(X; axis = along)", "LeakyRelu(X; al)"))
        assert (await editor.complete("; al|)"))["alpha"].detail == "alpha: float = 0.01"
        await editor.write(TEXT.replace("X.rank", "X."))
        fields = await editor.complete("X.|")
        assert "shape" in fields and "twice" not in fields

    edit(script)


def test_formatting(edit):
    async def script(editor):
        params = types.DocumentFormattingParams(editor.document, types.FormattingOptions(8, False))
        await editor.write(TEXT.replace("  let", "let").replace("2 * x", "2*x"))
        (change,) = await editor.client.text_document_formatting_async(params)
        whole = types.Range(types.Position(0, 0), types.Position(TEXT.count("\n"), 0))
        assert (change.range, change.new_text) == (whole, TEXT)
        await editor.write("fn  f( =")
        assert not await editor.client.text_document_formatting_async(params)

    edit(script)


def test_a_built_in_file_is_checked_in_its_own_place(edit):
    path = ROOT / "rules/std/axes.onnxrule"

    async def script(editor):
        assert not await editor.write(path.read_text())

    edit(script, path)


@pytest.mark.parametrize(
    ("marked", "scope"),
    [
        ("|## Twice", "comment.line.documentation"),
        ("|verify x", "keyword.control"),
        ("|  shape Y =", "keyword.other"),
        ("X.|shape", "variable.other.property"),
        ("0..|wrap(n)", "entity.name.function"),
        ("(|promote axes", "storage.modifier"),
        ("|f8e4m3fnuz", "support.type"),
        ("|2.5e-3", "constant.numeric"),
        ("|shape: i64", None),
    ],
)
def test_the_grammar_for_editors(marked, scope):
    grammar = json.loads((BUILD / "share/onnxrule/onnxrule.tmLanguage.json").read_text())
    rules = [rule for rule in grammar["repository"]["code"]["patterns"] if "name" in rule]
    line, start = marked.replace("|", ""), marked.index("|")
    first = next((rule["name"] for rule in rules if re.compile(rule["match"]).match(line, start)), None)
    assert first == (scope and f"{scope}.onnxrule")
