"""run_model.py MODEL.onnxtxt [-O0]: compiles a model, and prints its outputs for each `# FEED: name=value, ...`."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx

import onnxrule

path = Path(sys.argv[1])
model = onnx.parser.parse_model(path.read_text())
session = onnxrule.InferenceSession(model.SerializeToString(), optimize="-O0" not in sys.argv)
types = {
    value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type) for value in model.graph.input
}

for line in re.findall(r"^# FEED:(.*)", path.read_text(), re.MULTILINE):
    feed = {name: np.asarray(value, types[name]) for name, value in eval(f"dict({line})", vars(np).copy()).items()}
    try:
        for output, value in zip(model.graph.output, session.run(None, feed)):
            print(f"{output.name}: shape {list(value.shape)} = {value.ravel().tolist()}")
    except onnxrule.RunError as error:
        print(f"error: {error}")
