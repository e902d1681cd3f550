"""`./dev bench ops` must cover the operators."""

import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

from bench.cases import CASES, SMALL, build_case, operator_of
from support.peer import peer_session
from support.rules import operators

KERNELS = {(kernel.domain, kernel.op_name) for kernel in get_all_opkernel_def()}


def peer_runs(domain, name):
    """It has a kernel, or expands the operator's function. It does not know the preview domains."""
    if (domain, name) in KERNELS:
        return True
    if domain or not onnx.defs.has(name):
        return False
    schema = onnx.defs.get_schema(name)
    return schema.has_function or schema.has_context_dependent_function


def test_every_operator_that_the_peer_runs_has_a_case():
    assert {name for domain, name in operators() if peer_runs(domain, name)} - set(map(operator_of, CASES)) == set()


@pytest.mark.parametrize("name", CASES)
def test_case_is_a_valid_model_of_its_operator(name):
    built = build_case(name, SMALL)
    assert operator_of(name) in {node.op_type for node in built.model.graph.node}
    peer_session(built.model.SerializeToString(), optimize=True).run(None, built.feed)
