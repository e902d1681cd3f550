"""The distributions of the random operators, and what a seed promises."""

import numpy as np
from onnx import TensorProto

import onnxrule
from support.differential import build, op, run

COUNT = 40_000
# Five standard errors of the mean of COUNT values whose deviation is 1.
MARGIN = 5 / COUNT**0.5


def draw(*results, mode="static", opset=22):
    return run(build(results, opset, 5), mode)


def test_uniform():
    for x in draw(*(op.RandomUniform(shape=[COUNT], dtype=dtype, seed=1.0) for dtype in (1, 10, 11, 16))):
        x = x.astype(np.float64)
        assert 0 <= x.min() < x.max() < 1
        np.testing.assert_allclose(np.histogram(x, 8, (0, 1))[0] / COUNT, 1 / 8, atol=MARGIN / 3)
        assert abs(np.corrcoef(x[1:], x[:-1])[0, 1]) < MARGIN


def test_normal():
    like = np.zeros((200, COUNT // 200), np.float32)
    for x in draw(*(op.RandomNormalLike(like, mean=3.0, scale=2.0, dtype=dtype, seed=2.0) for dtype in (None, 11))):
        z = (x - 3) / 2
        np.testing.assert_allclose([z.mean(), z.std(), np.mean(abs(z) < 1)], [0, 1, 0.6827], atol=MARGIN)


def test_multinomial():
    shares = np.array([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]], np.float32)
    with np.errstate(divide="ignore"):
        (classes,) = draw(op.Multinomial(np.log(shares) + 1000, sample_size=COUNT, seed=3.0))
    found = np.array([np.bincount(row, minlength=4) for row in classes]) / COUNT
    np.testing.assert_allclose(found, shares, atol=MARGIN / 2)
    assert not found[shares == 0].any()


def test_bernoulli_and_dropout():
    x = np.full(COUNT, 0.25, np.float32)
    dropout = op.Dropout(x, np.float32(0.75), np.bool_(True), seed=4, outputs=2)
    ones, kept, mask = draw(op.Bernoulli(x, dtype=TensorProto.BOOL, seed=5.0), dropout)
    np.testing.assert_allclose([ones.mean(), mask.mean()], 0.25, atol=MARGIN / 2)
    np.testing.assert_array_equal(kept, mask)


def test_old_dropout_trains_unless_told_otherwise():
    x = np.ones(100, np.float32)
    trained, tested = draw(op.Dropout(x), op.Dropout(x, is_test=1), opset=6)
    assert (set(trained), set(tested)) == ({0, 2}, {1})


def test_seeds():
    built = build([op.RandomUniform(shape=[50], seed=seed) for seed in (1.0, 2.0, None, None)], 22, 5)
    session = onnxrule.InferenceSession(built.model.SerializeToString())
    first, second, plain = session.run(None, {}), session.run(None, {}), run(built, "O0")
    np.testing.assert_array_equal(first[:2], second[:2])
    np.testing.assert_array_equal(first[:2], plain[:2])
    assert len({x.tobytes() for x in [*first, *second[2:], *plain[2:]]}) == 8
