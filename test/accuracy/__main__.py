"""Measures the largest error of each function in rules/std, in units in the last place of f32."""

import argparse
import sys

import numpy as np

import onnxrule
from accuracy.functions import FUNCTIONS, LIMIT, errors_of
from support.differential import build
from support.graphs import with_unknown_dims

BATCH = 1 << 20
SPECIALS = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan])


def main():
    parser = argparse.ArgumentParser("./dev accuracy", description=__doc__)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--cpu")
    parser.add_argument("--stride", type=int, default=127, help="between the bit patterns that are tried; 1 tries all")
    options = parser.parse_args()
    built = build([function.node(SPECIALS) for function in FUNCTIONS], 29, 5)
    model = with_unknown_dims(built.model).SerializeToString()
    session = onnxrule.InferenceSession(model, target=options.target, cpu=options.cpu)
    worst = {function.name: (0, 0) for function in FUNCTIONS}
    for start in range(0, 1 << 32, BATCH * options.stride):
        bits = np.arange(start, min(start + BATCH * options.stride, 1 << 32), options.stride).astype(np.uint32)
        x = np.concatenate([bits.view(np.float32), SPECIALS])
        for function, actual in zip(FUNCTIONS, session.run(None, dict.fromkeys(built.feed, x))):
            with np.errstate(all="ignore"):
                error = errors_of(function, x, actual, np.float64, may_flush=options.target == "spirv")
            if error.max() > worst[function.name][0]:
                worst[function.name] = error.max(), x[error.argmax()]
    for name, (error, x) in worst.items():
        print(f"{name:10} {error:.2f} at {x!s}")
    return int(max(error for error, _ in worst.values()) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
