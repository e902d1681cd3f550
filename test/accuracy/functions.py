"""The functions of rules/std, each through the operator that is nothing else, and their exact values."""

import math
from dataclasses import dataclass, field

import numpy as np

from support.expressions import call

LIMIT = 4


@dataclass
class Function:
    name: str
    exact: object
    # A product of `x` and a share that tends to 0, whose error counts in units of `x`.
    is_gated: bool = False
    attributes: dict = field(default_factory=dict)

    def node(self, x):
        return call(self.name.split()[0], x, **self.attributes)


def erf(x):
    return np.frompyfunc(math.erf, 1, 1)(x.astype(np.float64)).astype(x.dtype)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


FUNCTIONS = [
    *(Function(name.capitalize(), getattr(np, name)) for name in ("exp", "expm1", "log", "log1p", "sqrt")),
    *(Function(name.capitalize(), getattr(np, name)) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    *(Function(f"A{name}", getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    Function("Erf", erf),
    Function("Sigmoid", sigmoid),
    Function("Softplus", lambda x: np.logaddexp(x, 0)),
    Function("Softsign", lambda x: x / (1 + abs(x))),
    Function("Elu", lambda x: np.where(x < 0, np.expm1(x), x)),
    Function("Swish", lambda x: x * sigmoid(x), True),
    Function("Gelu", lambda x: x * (1 + erf(x / np.sqrt(2))) / 2, True),
    Function(
        "Gelu tanh", lambda x: x * sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)), True, {"approximate": "tanh"}
    ),
]


def ulps(actual, exact, scale=None):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong."""
    rounded = exact.astype(actual.dtype)
    error = np.nan_to_num(abs(actual - exact) / np.spacing(abs(rounded if scale is None else scale)), nan=np.inf)
    error[(actual == rounded) | (np.isnan(actual) & np.isnan(rounded))] = 0
    error[(exact == 0) & (np.signbit(actual) != np.signbit(exact))] = np.inf
    return error


def errors_of(function, x, actual, wide, may_flush=False):
    """`may_flush` leaves out subnormal operands and results, which Vulkan lets a driver take for 0."""
    exact = function.exact(x.astype(wide))
    error = ulps(actual, exact, x if function.is_gated else None)
    tiny = np.finfo(x.dtype).tiny
    if may_flush or function.name == "Sigmoid":  # which gives 0 for subnormal results everywhere
        error[(abs(exact) < tiny) & (actual == 0)] = 0
    if may_flush:
        error[(x != 0) & (abs(x) < tiny)] = 0
    return error
