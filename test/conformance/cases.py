"""Finds, runs and judges the cases that ship with the onnx package."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import onnx
from ml_dtypes import bfloat16
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import DATA_DIR, load_model_tests
from onnx.backend.test.runner import Runner

import onnxrule
from conformance.errata import erratum
from conformance.sampling import draw_of, sampling_difference
from support.compare import difference
from support.expressions import array_of
from support.graphs import read_data_sets, read_value, required_inputs, with_constant_inputs, with_unknown_dims

SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator", "light")
HOST_ONLY = "it launches no kernel on the device"


@dataclass(frozen=True)
class Case:
    suite: str
    test: TestCase

    @property
    def name(self):
        return self.test.name

    @property
    def path(self):
        """None for the node cases of releases after 1.22, which are generated."""
        if self.suite == "light":
            return Path(DATA_DIR, self.suite, Path(self.test.url).name)
        return self.test.model_dir and Path(self.test.model_dir, "model.onnx")

    def model(self):
        return onnx.load(self.path) if self.path else self.test.model


@dataclass(frozen=True)
class Variant:
    optimize: bool = True
    constant_inputs: bool = False
    unknown_dims: bool = False
    target: str = "cpu"
    cpu: str | None = None
    arch: str | None = None

    def open(self, model, feed):
        """A session, and the feed that it takes."""
        if self.constant_inputs:
            model, feed = with_constant_inputs(model, feed)
        if self.unknown_dims:
            model = with_unknown_dims(model)
        options = {"optimize": self.optimize, "target": self.target, "cpu": self.cpu, "arch": self.arch}
        return onnxrule.InferenceSession(model.SerializeToString(), **options), feed

    def run(self, model, feed):
        session, feed = self.open(model, feed)
        return session.run(None, feed)


def cases_of(suite):
    with warnings.catch_warnings(action="ignore"):  # generating cases overflows on purpose
        tests = load_model_tests(kind="real" if suite == "light" else suite)
    return [Case(suite, test) for test in sorted(tests, key=lambda test: test.name)]


def value_of(generated):
    if isinstance(generated, list):
        return [value_of(item) for item in generated]
    if isinstance(generated, onnx.TensorProto):
        return numpy_helper.to_array(generated)
    return None if generated is None else array_of(generated)


def data_sets_of(case, model):
    if not case.path:
        names = [value.name for value in required_inputs(model)]
        return [(dict(zip(names, value_of([*ins]))), value_of([*outs])) for ins, outs in case.test.data_sets]
    if case.suite != "light":
        return read_data_sets(model, case.path.parent)
    feed = {value.name: Runner.generate_dummy_data(value) for value in required_inputs(model)}
    outputs = enumerate(model.graph.output)
    return [(feed, [read_value(case.path.with_name(f"{case.path.stem}_output_{k}.pb"), value) for k, value in outputs])]


def relative_tolerance(case, expected):
    """The runner of the releases that generate their cases allows two steps of bf16."""
    is_coarse = not case.path and all(getattr(value, "dtype", None) == bfloat16 for value in expected)
    return max(case.test.rtol, 2**-6) if is_coarse else case.test.rtol


def judge(case, variant):
    """The verdict on a case, and its reason."""
    model, remark = case.model(), ""
    try:
        for feed, expected in data_sets_of(case, model):
            if draw := draw_of(model, feed):
                found = sampling_difference(variant.run, model, feed, expected, draw)
            else:
                session, taken = variant.open(model, feed)
                actual = session.run(None, taken)
                if variant.target != "cpu" and not session.count_device_work(taken).launches:
                    remark = HOST_ONLY
                found = difference(actual, expected, relative_tolerance(case, expected), case.test.atol)
                if found and (reason := erratum(case, actual, expected)):
                    return "disputed", reason
            if found:
                return "wrong", found
    except onnxrule.CompileError as error:
        return "refused", str(error)
    except onnxrule.InternalError as error:
        return "crashed", str(error)
    except onnxrule.Error as error:
        return "wrong", f"the run failed: {error}"
    return "passed", remark
