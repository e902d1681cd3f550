"""Measures how the time and memory of a compile grow with the number of nodes."""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from support.differential import normal

WIDTH = 16
# What each step appends: an operator, and its operands. "x" is the last result, "skip" is the step's input, and a
# shape stands for new weights.
STEPS = {
    "elementwise": [("Mul", "x", [WIDTH]), ("Tanh", "x"), ("Add", "x", "skip"), ("Relu", "x"), ("Add", "x", [])],
    "layers": [
        *(("LayerNormalization", "x", [WIDTH]), ("MatMul", "x", [WIDTH, WIDTH]), ("Add", "x", [WIDTH])),
        *(("Softmax", "x"), ("Add", "x", "skip")),
    ],
    "convolutions": [("Conv", "x", [WIDTH, WIDTH, 1, 1], [WIDTH]), ("Relu", "x"), ("Transpose", "x")] * 2
    + [("Add", "x", "skip")],
    "branches": [("MatMul", "input", [WIDTH, WIDTH]), ("Sigmoid", "x"), ("Add", "x", "skip")],
}


def write_model(path, kind, count, batch):
    nodes, weights, last = [], [], "input"
    while len(nodes) < count:
        skip = last
        for operator, *operands in STEPS[kind]:
            names = []
            for operand in operands:
                if isinstance(operand, list):
                    weights.append(numpy_helper.from_array(normal(*operand), f"w{len(weights)}"))
                names.append(
                    weights[-1].name if isinstance(operand, list) else {"x": last, "skip": skip}.get(operand, operand)
                )
            last = f"v{len(nodes)}"
            attributes = {"perm": [0, 1, 3, 2]} if operator == "Transpose" else {}
            nodes.append(helper.make_node(operator, names, [last], **attributes))
    ports = [[helper.make_tensor_value_info(name, 1, [batch, WIDTH, WIDTH, WIDTH])] for name in ("input", last)]
    graph = helper.make_graph(nodes, kind, *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def start(path, target):
    command = ["onnx-compile", "-q", f"--target={target}", path]
    return os.posix_spawnp(command[0], command, os.environ)


def finish(process):
    """Seconds of CPU time, the kernel's included, and the peak in MB."""
    _, status, usage = os.wait4(process, 0)
    if status:
        raise SystemExit(1)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def describe_growth(small_model, large_model, target):
    # A shared host's speed swings by half within a minute. Compiles that take turns on one core meet the same swings.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    long, shorts = start(large_model, target), []
    while not shorts or not os.waitid(os.P_PID, long, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        shorts.append(finish(start(small_model, target)))
    rows = zip(map(statistics.mean, zip(*shorts)), finish(long), ("s", "MB"))
    return ", ".join(f"{small:.1f} and {large:.1f} {unit} ({large / small:.1f}x)" for small, large, unit in rows)


def main(arguments):
    parser = argparse.ArgumentParser(prog="./dev bench scaling", description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(STEPS), help=", ".join(STEPS))
    parser.add_argument("--nodes", type=int, default=5000, help="and ten times as many")
    parser.add_argument("--target", default="cpu")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        for kind in options.kinds:
            for batch in (1, "batch"):
                paths = Path(folder, "small.onnx"), Path(folder, "large.onnx")
                # A child's peak memory starts from its parent's, so this process stays small.
                if not (writer := os.fork()):
                    for path, count in zip(paths, (options.nodes, 10 * options.nodes)):
                        write_model(path, kind, count, batch)
                    os._exit(0)
                os.waitpid(writer, 0)
                dims = "static" if batch == 1 else "dynamic"
                print(f"{kind}, {dims}: {describe_growth(*paths, options.target)}", flush=True)
