"""Times large f32 products on one thread, as a share of the core's measured peak."""

import argparse

import onnxrule
from bench.peak import peak_rate
from bench.timing import best_times
from support.differential import build, const, normal, op

SIZES = ((512, 768, 3072), (1024, 1024, 1024), (2048, 2048, 2048))


def main(arguments):
    parser = argparse.ArgumentParser(prog="./dev bench matmul", description=__doc__)
    parser.add_argument("--cpu", help="the CPU to compile for")
    parser.add_argument("--seconds", type=float, default=3, help="for each size, of which the shortest run counts")
    options = parser.parse_args(arguments)
    peak = peak_rate(options.cpu)
    print(f"A core peaks at {peak / 1e9:.0f} GFLOP/s.")
    for rows, depth, columns in SIZES:
        left, right = normal(rows, depth), normal(depth, columns)
        models = [build([op.MatMul(left, factor)], 21, 5) for factor in (const(right), right)]
        shares = []
        for built in models:
            session = onnxrule.InferenceSession(built.model.SerializeToString(), threads=1, cpu=options.cpu)
            (seconds,) = best_times([session], built.feed, options.seconds / 2)
            shares.append(2 * rows * depth * columns / seconds / peak)
        print(f"{rows}x{depth}x{columns}: {shares[0]:.0%} with weights, {shares[1]:.0%} with two inputs")
