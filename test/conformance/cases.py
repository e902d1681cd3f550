"""Finds, runs and judges the cases that ship with the onnx package."""

from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx.backend.test.loader import DATA_DIR, load_model_tests
from onnx.backend.test.runner import Runner

import onnxrule
from conformance.sampling import draw_of, sampling_difference
from support.compare import difference
from support.graphs import read_data_sets, read_value, required_inputs, with_constant_inputs, with_unknown_dims

SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator", "light")


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    path: Path
    rtol: float
    atol: float


@dataclass(frozen=True)
class Variant:
    optimize: bool = True
    constant_inputs: bool = False
    unknown_dims: bool = False
    target: str = "cpu"
    cpu: str | None = None

    def run(self, model, feed):
        if self.constant_inputs:
            model, feed = with_constant_inputs(model, feed)
        if self.unknown_dims:
            model = with_unknown_dims(model)
        options = {"optimize": self.optimize, "target": self.target, "cpu": self.cpu}
        return onnxrule.InferenceSession(model.SerializeToString(), **options).run(None, feed)


def cases_of(suite):
    for test in sorted(load_model_tests(kind="real" if suite == "light" else suite), key=lambda test: test.name):
        path = Path(DATA_DIR, suite, Path(test.url).name) if suite == "light" else Path(test.model_dir, "model.onnx")
        yield Case(suite, test.name, path, test.rtol, test.atol)


def data_sets_of(case, model):
    if case.suite != "light":
        return read_data_sets(model, case.path.parent)
    feed = {value.name: Runner.generate_dummy_data(value) for value in required_inputs(model)}
    outputs = enumerate(model.graph.output)
    return [(feed, [read_value(case.path.with_name(f"{case.path.stem}_output_{k}.pb"), value) for k, value in outputs])]


def judge(case, variant):
    """The verdict on a case, and its reason."""
    model = onnx.load(case.path)
    try:
        for feed, expected in data_sets_of(case, model):
            if draw := draw_of(model, feed):
                found = sampling_difference(variant.run, model, feed, expected, draw)
            else:
                found = difference(variant.run(model, feed), expected, case.rtol, case.atol)
            if found:
                return "wrong", found
    except onnxrule.CompileError as error:
        return "refused", str(error)
    except onnxrule.InternalError as error:
        return "crashed", str(error)
    except onnxrule.Error as error:
        return "wrong", f"the run failed: {error}"
    return "passed", ""
