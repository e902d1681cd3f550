"""Makes the graph of a seed, judges it, and shrinks it if it fails."""

import itertools
import os
import pickle
import signal
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

import onnxrule
from fuzz.borrowed import templates
from fuzz.graph import Graph, Value, chance, pick, rebuilt
from fuzz.nesting import in_branch, in_loop
from fuzz.nodes import BORROWED, KINDS
from fuzz.oracles import Unsuitable, disagreement, run_peer, run_reference
from support.differential import rng
from support.expressions import Leaf, Result
from support.graphs import required_inputs
from support.guards import run_guarded

MAX_NODES = 30
FAULTS = ("wrong", "crashed", "hung")


@dataclass
class Trial:
    graph: Graph
    # With what the peers gave, node by node.
    outputs: list[Value]
    # The share of the inputs' dims that are unknown, and the session's options.
    unknown: float
    options: dict
    # A function of nesting.py, or None.
    nest: object

    def build(self):
        built = self.graph.build([value.expression for value in self.outputs])
        choices = np.random.default_rng(0)
        for port in required_inputs(built.model):
            for dim in port.type.tensor_type.shape.dim if port.name in built.resizable else ():
                if choices.random() < self.unknown:
                    dim.dim_param = f"n{dim.dim_value}" if self.unknown < 1 else ""
        built.declare_outputs([value.array for value in self.outputs])
        if not self.nest:
            return built.model, built.feed
        return self.nest(built.model, built.feed, len(built.graph.node) // 3, len(built.graph.node) % 2)

    def judge(self):
        model, feed = self.build()
        expected, tolerance = [value.array for value in self.outputs], self.graph.tolerance()
        try:
            session = onnxrule.InferenceSession(model.SerializeToString(), **self.options)
            actual = session.run(None, feed)
            again = run_guarded(session, feed, actual)
        except onnxrule.InternalError as error:
            return "crashed", str(error)
        except onnxrule.CompileError as error:
            return "refused", str(error)
        except onnxrule.Error as error:
            found = f"the run failed: {error}"
        else:
            if not all(map(have_same_bits, actual, again)):
                return "wrong", "a second run gives other bits"
            found = disagreement(actual, expected, tolerance)
        if not found:
            return "passed", ""
        return "wrong" if has_second_opinion(model, feed, expected, tolerance) else "no oracle", found

    def shrunk(self, verdict):
        """Keeps one output, and turns as much as it can of what leads there into inputs."""
        results = [value for value in self.graph.values if isinstance(value.expression, Result)]
        best = self
        for options in ([{"outputs": [value]} for value in results], [{"nest": None}], [{"unknown": 0}]):
            simpler = (replace(best, **option) for option in options)
            best = next((each for each in simpler if each.judge()[0] == verdict), best)
        outputs, inputs = best.outputs, {}
        for value in reversed(results):
            tried, nodes = {**inputs, id(value.expression): Leaf(value.array)}, {}
            smaller = [replace(output, expression=rebuilt(output.expression, tried, nodes)) for output in outputs]
            if not all(isinstance(output.expression, Result) for output in smaller):
                continue
            if replace(best, outputs=smaller).judge()[0] == verdict:
                best, inputs = replace(best, outputs=smaller), tried
        return best


def have_same_bits(left, right):
    return np.array_equal(left, right) if left.dtype.hasobject else left.tobytes() == right.tobytes()


def has_second_opinion(model, feed, expected, tolerance):
    """Whether our own -O0 gives what was expected, or else both ONNX Runtime and the reference do."""

    def agrees(results):
        return results is not None and not disagreement(results, expected, tolerance)

    with suppress(onnxrule.Error):
        if agrees(onnxrule.InferenceSession(model.SerializeToString(), optimize=False).run(None, feed)):
            return True
    with suppress(Unsuitable):
        return agrees(run_peer(model, feed)) and agrees(run_reference(model, feed))
    return False


def draw_trial(seed, target):
    rng.bit_generator.state = type(rng.bit_generator)(seed).state
    opset = int(rng.integers(1, 28)) if chance(0.5) else pick(13, 17, 18, 21)
    graph = Graph(opset, has_specials=chance(0.12))
    graph.add_input()
    size, borrowing = min(MAX_NODES, int(rng.geometric(1 / 8))), pick(0, 0.3, 0.6, 0.9)
    for attempt in range(100 * size):
        if chance(0.03):
            graph.add_input()
        kind = BORROWED if chance(borrowing) or opset < 7 or attempt > 20 * size else pick(*KINDS)
        if not (kind.spreads and graph.has_specials) and graph.propose(kind):
            nodes = graph.build([v.expression for v in graph.values if isinstance(v.expression, Result)]).graph.node
            if len(nodes) >= size:
                break
    options = {"target": target, "threads": pick(1, 3), "optimize": not chance(0.04)}
    if target == "cpu" and chance(0.2):
        options["cpu"] = pick("x86-64-v3", "x86-64-v3", "x86-64")
    nest = pick(in_branch, in_loop) if chance(0.08) else None
    return Trial(graph, graph.outputs(), pick(0, 0, 0.4, 0.8, 1), options, nest)


def trial_of(seed, target):
    """Draws it in a process of its own, since the peers crash or hang on some of the nodes that they are offered."""
    templates()
    for attempt in itertools.count():
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                signal.alarm(20)
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                with open(writing, "wb") as stream:
                    pickle.dump(attempt_trial([seed, attempt], target), stream)
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as stream:
            data = stream.read()
        if os.waitpid(child, 0)[1] == 0:
            if isinstance(trial := pickle.loads(data), str):
                raise RuntimeError(trial)
            if trial.outputs:
                return trial


def attempt_trial(seed, target):
    try:
        return draw_trial(seed, target)
    except Exception:
        return traceback.format_exc()
