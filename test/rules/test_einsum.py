"""Einsum, against NumPy's."""

import numpy as np
import pytest

from support.differential import check, check_fails, integers, normal, op

EQUATIONS = {
    "ij->": [(3, 19)],
    "Ba": [(2, 3)],
    "iji->j": [(3, 2, 3)],
    ",i": [(), (4,)],
    "i,j": [(3,), (18,)],
    "ij,jk": [(3, 0), (0, 4)],
    "bhqd, bhkd -> bhqk": [(2, 3, 5, 17), (2, 3, 7, 17)],
    "...ij,...jk->k...i": [(2, 1, 3, 4), (5, 4, 2)],
    "i...,i...": [(3, 2), (3, 1)],
    "ab,bc,cd,d->a": [(2, 3), (3, 4), (4, 5), (5,)],
    "ab,cd->ca": [(2, 3), (4, 5)],
}


@pytest.mark.parametrize("make", [normal, lambda *dims: integers(-9, 9, *dims)], ids=["f32", "i64"])
def test_equations(make):
    cases = {equation: [make(*dims) for dims in shapes] for equation, shapes in EQUATIONS.items()}
    expected = [np.asarray(np.einsum(equation, *operands)) for equation, operands in cases.items()]
    check([op.Einsum(*operands, equation=equation) for equation, operands in cases.items()], expected=expected)


@pytest.mark.parametrize(
    ("equation", "message"), [("ii", "have sizes 2 and 3"), ("i", "does not label"), ("ij->k", "no operand has")]
)
def test_malformed(equation, message):
    check_fails(op.Einsum(normal(2, 3), equation=equation), match=message, modes=["unknown"])
