import gc

import numpy as np
import pytest

import onnxrule
from support.compare import difference
from support.decoder import PAST, VOCABULARY, empty_cache, save_decoder
from support.differential import integers
from support.peer import peer_session
from support.samples import ARITHMETIC


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return save_decoder(tmp_path_factory.mktemp("decoder") / "model.onnx")


@pytest.fixture(scope="module", params=[True, False], ids=["optimized", "O0"])
def step(path, request):
    """Appends random tokens to a cache, checks all outputs against ONNX Runtime, and gives the new cache."""
    ours = onnxrule.InferenceSession(path, growing_cache=True, optimize=request.param)
    oracle = peer_session(path, optimize=False)

    def run(cache, count=1):
        feed = {"input_ids": integers(0, VOCABULARY, len(cache[0]), count), **dict(zip(PAST, cache))}
        expected = oracle.run(None, {name: value.copy() for name, value in feed.items()})
        outputs = ours.run(None, feed)
        assert difference(outputs, expected, 1e-4, 1e-4) is None
        return outputs[1:]

    return run


def test_it_moves_only_when_it_has_doubled(step):
    cache, moves = step(empty_cache(batch=3), count=10), []
    for _ in range(80):
        before, cache = cache, step(cache)
        if cache[0].ctypes.data != before[0].ctypes.data:
            moves.append(cache[0].shape[2])
    assert moves == [21, 43, 87]


def test_branches_from_one_past_do_not_disturb_each_other(step):
    past = step(empty_cache(batch=2), count=5)
    first = step(past)
    saved = [array.copy() for array in first]
    second = step(past, count=2)
    step([second[0], second[0]])
    step([array[:, :, :3] for array in first])
    step([array[::-1] for array in first])
    del past
    gc.collect()
    assert difference(first, saved, 0, 0) is None
    assert not first[0].flags.writeable


def test_no_new_rows_and_an_empty_batch(step):
    step(step(step(empty_cache(batch=1), count=3), count=0))
    step(step(empty_cache(batch=0), count=3))


def test_a_model_without_a_cache_is_refused(compiled):
    with pytest.raises(onnxrule.CompileError, match="finds no cache"):
        onnxrule.InferenceSession(compiled(ARITHMETIC).with_suffix(".onnx"), growing_cache=True)


def test_an_input_with_another_reader_is_not_grown(compiled):
    graph = """two (float[n, 4] a, float[m, 4] b, float[1, 4] row) => (float[?, 4] c, float[?, 4] d, float[m, 4] e) {
        c = Concat<axis = 0>(a, row)  d = Concat<axis = 0>(b, row)  e = Neg(b) }"""
    session = onnxrule.InferenceSession(compiled(graph).with_suffix(".onnx"), growing_cache=True)
    row = np.ones((1, 4), np.float32)
    c, d, _ = session.run(None, {"a": row, "b": row, "row": row})
    assert (c.flags.writeable, d.flags.writeable) == (False, True)
