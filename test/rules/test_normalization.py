import numpy as np
import pytest

from support.differential import check, check_fails, const, integers, normal, op, uniform


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_family(opset):
    x = 30 * normal(2, 3, 19)
    operators = [op.Softmax, op.LogSoftmax, op.Hardmax]
    check(*(f(x, axis=axis) for f in operators for axis in [None, 0, -2]), op.Softmax(normal(2, 0, 3)), opset=opset)


def test_layer_and_rms_normalization():
    x = normal(2, 3, 21)
    check(
        op.LayerNormalization(x, const(normal(3, 21)), normal(3, 21), axis=1, outputs=3),
        op.LayerNormalization(x, normal(21), epsilon=0.1),
        op.RMSNormalization(x, normal(3, 21), axis=-2),
        opset=23,
    )


def test_variance_survives_a_large_mean():
    x = normal(2, 64) + np.float32(3000)
    exact = x.astype(np.float64)
    expected = (exact - exact.mean(-1, keepdims=True)) / exact.std(-1, keepdims=True)
    check(op.LayerNormalization(x, np.ones(64, np.float32)), expected=[expected.astype(np.float32)], atol=2e-3)


def statistics(*shape):
    return [uniform(0.5, 2, *shape) for _ in range(4)]


def test_batch_normalization():
    check(
        op.BatchNormalization(normal(4, 3), *statistics(3)),
        op.BatchNormalization(normal(4, 3, 5), *statistics(3), training_mode=1, momentum=0.7, outputs=3),
    )
    check(op.BatchNormalization(normal(2, 3, 5), *statistics(3, 5), spatial=0), opset=7)
    check_fails(op.BatchNormalization(normal(4, 3), *statistics(2)), match="the channels have shape")


def test_other_normalizations():
    x = normal(2, 6, 3, 5)
    check(
        op.InstanceNormalization(x, normal(6), normal(6), epsilon=0.1),
        op.GroupNormalization(x, normal(6), normal(6), num_groups=2),
        op.LpNormalization(x, axis=1, p=1),
        op.MeanVarianceNormalization(x, axes=[1, 3]),
        op.LRN(x, size=5, alpha=0.5, beta=0.6, bias=2.0),
        op.LRN(x, size=3, alpha=0.5),
        opset=21,
    )


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses(reduction):
    scores, labels, weights = normal(3, 4, 5), integers(0, 4, 3, 5), uniform(0.5, 2, 4)
    check(
        op.NegativeLogLikelihoodLoss(scores, labels, weights, ignore_index=2, reduction=reduction),
        op.SoftmaxCrossEntropyLoss(scores, labels, reduction=reduction, outputs=2),
        opset=13,
    )
