import numpy as np
import pytest

from support.differential import check, check_fails, const, integers, normal, op


def test_matmul_broadcasts():
    shapes = [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 19)), ((3, 0), (0, 2))]
    check(*(op.MatMul(normal(*a), normal(*b)) for a, b in shapes))


def test_matmul_types():
    types = [np.float64, np.int32, np.int64, np.uint32]
    check(*(op.MatMul(integers(0, 9, 3, 7, dtype=t), integers(0, 9, 7, 5, dtype=t)) for t in types))


def test_gemm():
    check(
        op.Gemm(normal(5, 3), const(normal(4, 5)), normal(3, 1), transA=1, transB=1, alpha=0.5, beta=-2.0),
        op.Gemm(normal(3, 5), normal(5, 4), const(normal(4))),
        op.Gemm(normal(3, 5), normal(5, 4), np.full(4, np.nan, np.float32), beta=0.0),
    )
    check_fails(op.Gemm(normal(3, 5), normal(5, 4), normal(3)), match="does not broadcast")


@pytest.mark.parametrize(
    "cases",
    [
        {"ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)], "bA": [(2, 3)], "ij,kl->j": [(2, 3), (4, 5)], ",i": [(), (3,)]},
        {"...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)], "i...i": [(3, 2, 3)], "iij,j->": [(2, 2, 3), (3,)]},
    ],
    ids=["letters", "ellipses and diagonals"],
)
def test_einsum(cases):
    operands = {equation: [np.asarray(normal(*shape)) for shape in shapes] for equation, shapes in cases.items()}
    check(
        *(op.Einsum(*arrays, equation=equation) for equation, arrays in operands.items()),
        expected=[np.asarray(np.einsum(equation, *arrays)) for equation, arrays in operands.items()],
    )


def test_det():
    check(op.Det(normal(2, 3, 6, 6)), op.Det(np.eye(4, dtype=np.float32)[[1, 2, 3, 0]]), op.Det(normal(1, 1)))


def test_integer_products():
    a, b = integers(0, 256, 2, 5, 9, dtype=np.uint8), integers(-60, 60, 9, 7, dtype=np.int8)
    a_zero, b_zeros = const(np.uint8(131)), const(integers(-5, 5, 7, dtype=np.int8))
    scales = const(2.0 ** integers(-8, -5, 7, dtype=np.float32))
    check(
        op.MatMulInteger(a, const(b), a_zero, b_zeros),
        op.MatMulInteger(a, b),
        op.QLinearMatMul(a, 0.5, a_zero, const(b), scales, b_zeros, 1.0, const(np.uint8(101))),
    )


def test_zero_point_for_each_row():
    a, b, zeros = (integers(0, 256, *shape, dtype=np.uint8) for shape in [(3, 3), (3, 4), (3,)])
    check(op.MatMulInteger(a, b, zeros), expected=[(a.astype(np.int32) - zeros[:, None]) @ b])
