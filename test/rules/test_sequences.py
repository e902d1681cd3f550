"""Sequences and optionals, as inputs whose lengths are unknown and as values that a model makes."""

import numpy as np
import pytest

from support.differential import check, check_fails, normal, op, optional, sequence


@pytest.mark.parametrize("make", [sequence, op.SequenceConstruct], ids=["input", "made"])
def test_editing(make):
    items, extra = make(normal(2, 3), normal(0, 3), normal(4, 3)), normal(1, 3)
    check(
        [op.SequenceAt(items, position) for position in (0, -1, np.int32(-2))],
        [op.SequenceInsert(items, extra, position) for position in (None, 0, np.array(-1), np.array(3))],
        [op.SequenceErase(items, position) for position in (None, -3, np.array(1))],
        op.SequenceLength(op.SequenceErase(op.SequenceInsert(items, extra))),
        op.ConcatFromSequence(op.SequenceInsert(items, extra, np.array(1)), axis=-2),
    )


def test_splitting_and_joining():
    x, words = normal(3, 20, 2), np.array(["a", "", "bc"], object)
    layers = op.SplitToSequence(x, axis=1, keepdims=0)
    check(
        [op.SplitToSequence(x, split, axis=-2) for split in (None, 7, np.array(30), [20, 0], np.array([5, 15]))],
        [layers, op.SplitToSequence(words, 2)],
        [op.ConcatFromSequence(layers, axis=axis, new_axis=new) for axis in (0, -1) for new in (0, 1)],
    )


def test_optionals():
    x, items = normal(2), sequence(normal(1), normal(3))
    check(
        [op.OptionalHasElement(optional(value, present=present)) for value in (x, items) for present in (False, True)],
        [op.OptionalGetElement(value) for value in (optional(x), optional(items), op.Optional(x), x)],
    )


def test_malformed():
    check_fails(op.SequenceAt(sequence(normal(1)), np.array(1)), match="outside a sequence", modes=["static"])
    uneven = sequence(normal(2, 1), normal(1, 2))
    check_fails(op.ConcatFromSequence(uneven, axis=0), match="may differ only", modes=["static"])
    check_fails(op.ConcatFromSequence(uneven, axis=0, new_axis=1), match="shape", modes=["static"])
    check_fails(op.OptionalGetElement(optional(normal(1), present=False)), match="empty", modes=["static"])
