import onnx
import pytest

import onnxrule


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a graph in ONNX's text syntax, once for each text, and gives the library's path."""
    libraries = {}

    def compile_text(graph):
        if graph not in libraries:
            folder = tmp_path_factory.mktemp("model")
            header = '<ir_version: 13, opset_import: ["" : 25, "ai.onnx.ml" : 5]>'
            onnx.save(onnx.parser.parse_model(header + graph), folder / "model.onnx")
            onnxrule.compile_model(folder / "model.onnx", folder / "model.so")
            libraries[graph] = folder / "model.so"
        return libraries[graph]

    return compile_text
