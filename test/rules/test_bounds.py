"""Whatever the sizes of its inputs, no rule reads or writes outside a tensor.

Compiled code trusts the indices that a rule computes from dims, since the rule should verify those dims. `-O0` checks
them too. So this gives one node case of each operator inputs of wrong sizes, which must not get as far as that check.
"""

import numpy as np

import onnxrule
from conformance.cases import cases_of, data_sets_of
from support.graphs import with_unknown_dims


def fullest_cases():
    """For each operator with several operands, the case that gives it the most."""
    found = {}
    for case in cases_of("node"):
        if "_expanded" not in case.name and len((graph := case.model().graph).node) == 1:
            found.setdefault(graph.node[0].op_type, []).append((len(graph.input), case))
    fullest = {name: max(cases, key=lambda pair: pair[0]) for name, cases in found.items()}
    return [case for count, case in fullest.values() if count > 1]


def resized(array, axis, size):
    return np.resize(array, array.shape[:axis] + (size,) + array.shape[axis + 1 :])


def stray_accesses(case):
    model = case.model()
    feed = data_sets_of(case, model)[0][0]
    arrays = {name: value for name, value in feed.items() if isinstance(value, np.ndarray) and value.ndim}
    try:
        session = onnxrule.InferenceSession(with_unknown_dims(model, arrays).SerializeToString(), optimize=False)
    except onnxrule.CompileError:  # the length of a list of integers decides a rank
        arrays = {name: value for name, value in arrays.items() if value.dtype != np.int64}
        session = onnxrule.InferenceSession(with_unknown_dims(model, arrays).SerializeToString(), optimize=False)
    for name, array in arrays.items():
        for axis, size in enumerate(array.shape):
            for wrong in {0, 1, max(size - 1, 0), size + 1, 2 * size}:
                try:
                    session.run(None, feed | {name: resized(array, axis, wrong)})
                except onnxrule.RunError as error:
                    if "the rule's own index" in str(error):
                        yield f"{case.name}, with {wrong} on axis {axis} of {name}: {error}"


def test_wrong_sizes():
    assert [report for case in fullest_cases() for report in stray_accesses(case)] == []
