import unittest

import onnx.backend.test.runner
import pytest
from numpy.testing import assert_array_equal

from onnxrule import InvalidArgument, backend
from support.samples import ARITHMETIC, FEED, A, B


def test_prepare(compiled):
    model = onnx.load(compiled(ARITHMETIC).with_suffix(".onnx"))
    prepared = backend.prepare(model, threads=1)
    assert_array_equal(prepared.run([A, B])["product"], A * B)
    assert_array_equal(prepared.run(FEED)[0], A + B)
    with pytest.raises(InvalidArgument, match="got 3 inputs"):
        prepared.run([A, B, B])
    with pytest.raises(InvalidArgument, match="CUDA"):
        backend.prepare(model, "CUDA")


def test_run_node():
    (result,) = backend.run_node(onnx.helper.make_node("Sub", ["a", "b"], ["c"]), [A, B])
    assert_array_equal(result, A - B)


def test_the_standard_runner_drives_it():
    cases = onnx.backend.test.runner.Runner(backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    cases("test_add_bcast_cpu").run(result)
    assert (result.testsRun, result.failures, result.errors, result.skipped) == (1, [], [], [])
