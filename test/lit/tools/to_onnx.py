"""to_onnx.py MODEL.onnxtxt MODEL.onnx: converts a model from ONNX's text syntax."""

import sys
from pathlib import Path

import onnx

onnx.save(onnx.parser.parse_model(Path(sys.argv[1]).read_text()), sys.argv[2])
