import numpy as np
import pytest

import onnxrule
from support.command import parse_model
from support.differential import check, normal, op
from support.guards import run_guarded
from support.layers import attention, conv, linear
from support.peer import peer_session


def bottleneck(x, stride=1, **window):
    wide = op.Relu(conv(x, 8, 96, 1, 1))
    return conv(op.Relu(conv(wide, 96, 96, 3, 3, group=96, strides=[stride] * 2, **window)), 96, 8, 1, 1)


@pytest.mark.parametrize("stride", [1, 2])
def test_convolutions_run_block_by_block(schedule, stride):
    result = bottleneck(normal(1, 8, 203, 41), stride)
    assert sum("extent" in line and line.startswith("tiled") for line in schedule(result)) == 3
    check(result, atol=1e-4, threads=3)


def test_blocks_at_uneven_edges():
    check(
        bottleneck(normal(2, 8, 131, 40), pads=[0, 1, 2, 0]), bottleneck(normal(1, 8, 150, 33), pads=[4] * 4), atol=1e-4
    )


def test_a_chain_for_large_inputs_takes_small_ones():
    sizes = [(1, 1, 1), (3, 2, 5), (0, 4, 4)]
    check([bottleneck(normal(n, 8, h, w), 2) for n, h, w in sizes], modes=("unknown",), atol=1e-4, threads=2)


def test_a_block_whose_rows_are_all_alike():
    graph = """g (float[1, n, m] x) => (float[1, n, 6, k] y)
        <int64[1] axes = {2}, float[4] scales = {1, 1, 2, 2}, int64 last = {3}> {
        row = Unsqueeze(x, axes) s = Selu(row) rows = Concat<axis = 2>(s, s, s) h = HardSwish(rows)
        doubled = Resize(h, , scales) y = CumSum(doubled, last) }"""
    model, feed = parse_model(graph).SerializeToString(), {"x": normal(1, 5, 37)}
    results = onnxrule.InferenceSession(model).run(None, feed)
    np.testing.assert_allclose(results, peer_session(model, optimize=False).run(None, feed), atol=1e-4)


def test_winograd_and_pooling_in_chains():
    x = op.Relu(conv(op.Relu(conv(normal(1, 3, 150, 62), 3, 32, 3, 3)), 32, 32, 3, 3))
    check(op.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), atol=1e-4, threads=2)


def test_layers_run_block_by_block(schedule):
    result = linear(op.Tanh(linear(normal(3001, 24), 24, 160)), 160, 10)
    assert sum("extent" in line for line in schedule(result)) == 2
    check(result, atol=1e-4)


def test_attention_stores_no_matrix_of_scores(schedule):
    q, k, v = (normal(1, 2, 701, 16) / 2 for _ in range(3))
    for result, opset in ((attention(q, k, v, normal(1, 1, 1, 701)), 22), (op.Attention(q, k, v, is_causal=1), 23)):
        assert not any("701, 701]" in line for line in schedule(result, opset=opset))
        check(result, opset=opset, atol=1e-4, threads=3)


def test_long_attention_stores_no_matrix_of_scores(schedule):
    """Even the shortest block of these outgrows the cache."""
    result = attention(normal(1, 2, 300, 16), normal(1, 2, 9001, 16), normal(1, 2, 9001, 16))
    assert not any("300, 9001]" in line for line in schedule(result))
    check(result, atol=1e-4)


def test_attention_of_odd_sizes(cpu):
    sizes = [(2, 3, 5, 9, 8), (1, 4, 1, 70, 24), (3, 2, 67, 1, 5)]
    check([attention(normal(b, h, s, d), normal(b, h, t, d), normal(b, h, t, d)) for b, h, s, t, d in sizes], cpu=cpu)


def test_queries_that_see_no_key():
    mask = np.zeros((1, 1, 6, 20), np.float32)
    mask[..., 1, :], mask[..., 2, 3:], mask[..., 3, 0], mask[..., 4, 5] = -np.inf, -np.inf, np.nan, np.inf
    q, k, v = normal(1, 4, 6, 8), normal(1, 4, 20, 8), normal(1, 4, 20, 8)
    scores = q @ k.swapaxes(2, 3) + mask
    with np.errstate(invalid="ignore"):
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        shares /= shares.sum(-1, keepdims=True)
    results = attention(q, k, v, mask), attention(q, k, v, mask, without_nan=True)
    check(*results, expected=[shares @ v, np.nan_to_num(shares) @ v])


def test_a_block_keeps_whole_vectors_and_tiles(schedule):
    """The result of a lone convolution is transposed, and one channel of it is not worth a block."""
    assert not [line for line in schedule(conv(normal(1, 64, 56, 56), 64, 64, 3, 3)) if "[1, 1, extent, 56]" in line]


def test_a_block_shorter_than_a_vector_reads_no_further(cpu, save):
    x = normal(1, 5, 2, 1)
    path, feed, expected = save(attention(*(linear(op.Tanh(x), 1, 16) for _ in range(3))), opset=16)
    actual = run_guarded(onnxrule.InferenceSession(path, threads=3, cpu=cpu), feed, expected)
    np.testing.assert_allclose(actual[0], expected[0], atol=1e-4)
