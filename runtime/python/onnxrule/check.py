"""`onnx-compile --check`: runs a library beside ONNX Runtime, and looks for a node at which they start to differ."""

import argparse
import bisect
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from onnxrule.compiler import compile_model
from onnxrule.session import InferenceSession

TOLERANCE = 1e-3
DIFFERS = 3  # the exit status


def make_feed(session: InferenceSession, model: onnx.ModelProto) -> dict[str, Any]:
    """Dims that vary are 1. Integers are 0 or 1, which suits both indices and masks."""
    random = np.random.default_rng(0)
    types = {value.name: value.type for value in model.graph.input}
    feed = {}
    for port in session.get_inputs():
        if not types[port.name].HasField("tensor_type"):
            raise ValueError(f"cannot make up input '{port.name}', which is not a tensor")
        shape = [dim if isinstance(dim, int) else 1 for dim in port.shape or []]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(types[port.name].tensor_type.elem_type)
        values = np.asarray(random.standard_normal(shape) if "float" in dtype.name else random.integers(0, 2, shape))
        feed[port.name] = (values.astype(str) if dtype.hasobject else values).astype(dtype)
    return feed


def distance(ours: Any, theirs: Any) -> float:
    """The largest relative L2 error among floats. Any other difference is infinite."""
    if isinstance(theirs, dict):
        return distance([ours.get(key) for key in theirs], list(theirs.values()))
    if isinstance(theirs, list):
        return max(map(distance, ours, theirs), default=0) if len(ours) == len(theirs) else np.inf
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape or "float" not in ours.dtype.name:
        return 0 if np.array_equal(ours, theirs) else np.inf
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return np.inf
    return float(np.linalg.norm(ours[finite] - theirs[finite]) / (np.linalg.norm(theirs[finite]) + 1e-30))


def run_peer(path: Path, feed: dict[str, Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"]).run(None, feed)


def find_culprit(model: onnx.ModelProto, feed: dict[str, Any], options: dict[str, Any]) -> str:
    """Bisects, with one node's results as the outputs each time, since making them all outputs would stop fusion."""
    nodes = model.graph.node
    with tempfile.TemporaryDirectory(prefix="onnxrule-") as folder:
        path, library = Path(folder, "model.onnx"), Path(folder, "model.so")

        def differs(position: int) -> bool:
            del model.graph.output[:]
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in nodes[position].output if name)
            onnx.save(model, path)
            compile_model(path, library, **options)
            return distance(InferenceSession(library).run(None, feed), run_peer(path, feed)) > TOLERANCE

        producers = {name: position for position, node in enumerate(nodes) for name in node.output if name}
        outputs = sorted({producers[value.name] for value in model.graph.output if value.name in producers})
        culprit = next(filter(differs, outputs), None)
        if culprit is None:
            return "no node differs on its own"
        # A node that differs while the earlier ones that it needs agree is where a difference starts.
        while True:
            earlier = sorted(ancestors(nodes, producers, culprit))
            found = bisect.bisect_left(earlier, True, key=differs)
            operands = (producers[name] for name in nodes[culprit].input if name in producers)
            before = earlier[found] if found < len(earlier) else next(filter(differs, operands), None)
            if before is None:
                node = nodes[culprit]
                return f"the difference starts at node '{node.name or node.output[0]}' ({node.op_type})"
            culprit = before


def ancestors(nodes: Sequence[onnx.NodeProto], producers: dict[str, int], position: int) -> set[int]:
    found: set[int] = set()
    pending = [position]
    while pending:
        new = {producers[name] for name in nodes[pending.pop()].input if name in producers} - found
        found |= new
        pending += new
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--cpu")
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--dim", action="append", default=[])
    parser.add_argument("--rules", action="append", default=[])
    parser.add_argument("-O0", dest="optimize", action="store_false")
    arguments = parser.parse_args()
    dims = {name: int(size) for name, size in (dim.rsplit("=", 1) for dim in arguments.dim)}

    try:
        model = onnx.load(os.fspath(arguments.model))
        session = InferenceSession(arguments.library)
        feed = make_feed(session, model)
        error = distance(session.run(None, feed), run_peer(arguments.model, feed))
        if error <= TOLERANCE:
            print(f"matches ONNX Runtime, with a relative error of {error:.1e}")
            return
        options = {"target": arguments.target, "cpu": arguments.cpu, "optimize": arguments.optimize, "dims": dims}
        culprit = find_culprit(model, feed, {**options, "rules": arguments.rules})
    except Exception as fault:  # ONNX Runtime's errors have no narrower base class.
        sys.exit(f"onnx-compile: error: cannot check the library: {' '.join(str(fault).split())}")
    print(f"onnx-compile: error: differs from ONNX Runtime by a relative {error:.1e}; {culprit}", file=sys.stderr)
    sys.exit(DIFFERS)


if __name__ == "__main__":
    main()
