"""Reductions, scans, sorting, normalization and losses."""

import numpy as np

from bench.cases.elementwise import each
from bench.cases.size import weights
from support.differential import const, integers, normal, op, uniform
from support.expressions import call

REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")


def per_channel(s, count):
    return [const(uniform(0.5, 1.5, s.channels)) for _ in range(count)]


def scores_and_labels(s):
    return normal(s(4, 128), s(10, 4000)), integers(0, s(10, 4000), s(4, 128))


CASES = {
    **{f"Reduce{kind}": lambda s, kind=kind: call(f"Reduce{kind}", s.between(0.9, 1.1), [-1]) for kind in REDUCTIONS},
    "ReduceSum of columns": lambda s: op.ReduceSum(s.tokens(), [0]),
    "ReduceSum of all": lambda s: op.ReduceSum(s.between(0, 1)),
    "ReduceMax of channels": lambda s: op.ReduceMax(s.image(), [1]),
    "ReduceMean of pixels": lambda s: op.ReduceMean(s.image(), [2, 3]),
    "ArgMax": lambda s: op.ArgMax(normal(s(1, 8), s(1000, 50257)), axis=-1),
    "ArgMax of channels": lambda s: op.ArgMax(s.image(), axis=1),
    "ArgMin": lambda s: op.ArgMin(s.tokens(), axis=-1),
    "CumSum": lambda s: op.CumSum(s.between(0, 1), 1),
    "CumSum of columns": lambda s: op.CumSum(s.between(0, 1), 0),
    "CumProd": lambda s: op.CumProd(s.between(0.9, 1.1), 1),
    "TopK": lambda s: op.TopK(normal(s(1, 8), s(1000, 50257)), [s(5, 50)], outputs=2),
    "TopK of experts": lambda s: op.TopK(normal(s.rows, s(8, 64)), [2], outputs=2),
    "TopK of all": lambda s: op.TopK(normal(s(100, 20000)), [s(100, 20000)], outputs=2),
    "Unique": lambda s: op.Unique(integers(0, s(50, 5000), s(100, 50000)), outputs=4),
    "NonZero": lambda s: op.NonZero(s.mask()),
    **each("Softmax LogSoftmax Hardmax LpNormalization", lambda s: [s.tokens()]),
    "Softmax of channels": lambda s: op.Softmax(s.image(), axis=1),
    "LayerNormalization": lambda s: op.LayerNormalization(s.tokens(), weights(s.width), weights(s.width)),
    "RMSNormalization": lambda s: op.RMSNormalization(s.tokens(), weights(s.width)),
    "BatchNormalization": lambda s: op.BatchNormalization(s.image(), *per_channel(s, 4)),
    "InstanceNormalization": lambda s: op.InstanceNormalization(s.image(), *per_channel(s, 2)),
    "GroupNormalization": lambda s: op.GroupNormalization(s.image(), *per_channel(s, 2), num_groups=8),
    "MeanVarianceNormalization": lambda s: op.MeanVarianceNormalization(s.image()),
    "LRN": lambda s: op.LRN(s.image(), size=5),
    **each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", scores_and_labels),
    "Det": lambda s: op.Det(normal(s(1, 64), s(3, 32), s(3, 32)) / 16 + np.eye(s(3, 32), dtype=np.float32)),
}
