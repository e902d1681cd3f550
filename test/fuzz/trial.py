"""Makes the graph of a seed, judges it, and shrinks it if it fails."""

from dataclasses import dataclass

import numpy as np
from onnx.reference import ReferenceEvaluator

import onnxrule
from fuzz.graph import Graph, chance, pick, rebuilt
from fuzz.nodes import KINDS
from support.compare import difference, is_float
from support.differential import build, rng
from support.expressions import Leaf, Result
from support.graphs import required_inputs
from support.peer import peer_session

MAX_NODES = 14
FAULTS = ("wrong", "crashed", "hung")


@dataclass
class Trial:
    graph: Graph
    outputs: list
    # The share of the inputs' dims that are unknown, and the session's options.
    unknown: float
    options: dict

    def build(self):
        built = build(self.outputs, self.graph.opset, 5)
        choices = np.random.default_rng(0)
        for port in required_inputs(built.model):
            for dim in port.type.tensor_type.shape.dim:
                if choices.random() < self.unknown:
                    dim.dim_param = f"n{dim.dim_value}" if self.unknown < 1 else ""
        expected = peer_session(built.model.SerializeToString(), optimize=False).run(None, built.feed)
        built.declare_outputs(expected)
        return built.model, built.feed, expected

    def judge(self):
        model, feed, expected = self.build()
        try:
            actual = onnxrule.InferenceSession(model.SerializeToString(), **self.options).run(None, feed)
        except onnxrule.InternalError as error:
            return "crashed", str(error)
        except onnxrule.CompileError as error:
            return "refused", str(error)
        except onnxrule.Error as error:
            found = f"the run failed: {error}"
        else:
            found = disagreement(actual, expected)
        if found and not has_second_opinion(model, feed, expected):
            return "no oracle", found
        return ("wrong", found) if found else ("passed", "")

    def shrunk(self):
        """Keeps one output, and turns as much as it can of what leads there into inputs."""

        def attempt(outputs):
            return Trial(self.graph, outputs, self.unknown, self.options)

        results = [value for value in self.graph.values if isinstance(value.expression, Result)]
        alone = (attempt([value.expression]) for value in results)
        best = next((each for each in alone if each.judge()[0] in FAULTS), self)
        outputs, inputs = best.outputs, {}
        for value in reversed(results):
            tried = {**inputs, id(value.expression): Leaf(value.array)}
            nodes = {}
            smaller = attempt([rebuilt(output, tried, nodes) for output in outputs])
            if all(isinstance(output, Result) for output in smaller.outputs) and smaller.judge()[0] in FAULTS:
                best, inputs = smaller, tried
        return best


def disagreement(actual, expected):
    """Floats may differ by a share of their output's largest, since sums cancel."""
    for ours, theirs in zip(actual, expected, strict=True):
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1) if is_float(theirs.dtype) else 0
        if found := difference(np.asarray(ours), theirs, 1e-3, 3e-4 * float(scale)):
            return found
    return None


def has_second_opinion(model, feed, expected):
    """Whether ONNX's reference, or else our own -O0, agrees with ONNX Runtime."""
    engines = (
        lambda: onnxrule.InferenceSession(model.SerializeToString(), optimize=False),
        lambda: ReferenceEvaluator(model),
    )
    for engine in engines:
        try:
            if not disagreement(engine().run(None, feed), expected):
                return True
        except Exception:  # the reference raises anything
            continue
    return False


def trial_of(seed, target):
    rng.bit_generator.state = type(rng.bit_generator)(seed).state
    graph = Graph(pick(13, 17, 18, 21), has_specials=chance(0.08))
    graph.add_input()
    count = int(rng.integers(1, MAX_NODES + 1))
    while count > 0:
        if chance(0.04):
            graph.add_input()
        make, exact, spreads = pick(*KINDS)
        count -= not (spreads and graph.has_specials) and graph.propose(make, exact)
    options = {"target": target, "threads": pick(1, 3), "optimize": not chance(0.04)}
    if target == "cpu" and chance(0.25):
        options["cpu"] = "x86-64-v3"
    return Trial(graph, graph.outputs(), pick(0, 0, 0.4, 0.8, 1), options)
