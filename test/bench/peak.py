"""The arithmetic that a core can do, and the arithmetic that a model asks for."""

import json
import subprocess
import tempfile
from math import prod
from pathlib import Path

import onnxruntime


def recurrence(inputs, output):
    x, w, r, *_ = inputs
    return prod(x[:2]) * (prod(w) + prod(r))


# By operator, from the shapes of the inputs and of the first output.
MULTIPLY_ADDS = {
    **dict.fromkeys(("Conv", "ConvInteger"), lambda inputs, output: prod(output) * prod(inputs[1][1:])),
    **dict.fromkeys(("MatMul", "MatMulInteger"), lambda inputs, output: prod(output) * inputs[0][-1]),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), recurrence),
    "ConvTranspose": lambda inputs, output: prod(inputs[0]) * prod(inputs[1][1:]),
    "Gemm": lambda inputs, output: prod(inputs[0]) * output[1],
}


def peak_rate(cpu):
    """The f32 operations a second of one core, with the instructions of `cpu`."""
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "peak"), Path(__file__).with_name("peak.c")
        subprocess.run(["cc", "-O2", "-std=gnu23", f"-march={cpu or 'native'}", source, "-o", program], check=True)
        return float(subprocess.run([program], check=True, stdout=subprocess.PIPE).stdout)


def direct_operations(model, feed):
    """What the products and convolutions take by their definitions, at the shapes in ONNX Runtime's profile."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")  # packed weights have no shape there
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = onnxruntime.InferenceSession(model, options)
        session.run(None, feed)
        nodes = [event["args"] for event in json.loads(Path(session.end_profiling()).read_text())]

    def shapes(ports):
        return [shape for port in ports for shape in port.values()]

    return 2 * sum(
        count(shapes(node["input_type_shape"]), shapes(node["output_type_shape"])[0])
        for node in nodes
        if (count := MULTIPLY_ADDS.get(node.get("op_name")))
    )
