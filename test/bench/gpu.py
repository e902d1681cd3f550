"""Times the zoo with --target spirv beside IREE's Vulkan back end, on the same driver and from arrays to arrays, and
counts what each inference asks of the device. A speed above 1 is faster than IREE."""

import argparse
import contextlib
import statistics
import time

import onnxrule
from bench.iree import VERSION, IreeFailure, IreeSession
from bench.models import KNOWN_MODELS, label_of
from models.sources import ZOO_MODELS, tolerance_of, zoo_model
from support.compare import relative_error
from support.peer import peer_session

COLUMNS = ("Model", "Error", "ms", "IREE, ms", "Speed", "Launches", "Barriers", "MB in kernels", "KB in", "KB out")


def parse(arguments):
    parser = argparse.ArgumentParser("./dev bench gpu", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"{', '.join(KNOWN_MODELS)}; the default is the zoo")
    add("--seconds", type=float, default=3, help="the least time to spend on each row")
    add("--rounds", type=int, default=3, help="the fewest timed runs of each engine")
    add("--no-iree", dest="iree", action="store_false", help="the first use of IREE installs it")
    add("--iree-option", action="append", default=[], help="for iree-compile, such as --iree-vulkan-target=rdna3")
    add("--deadline", type=float, default=300, help="seconds for one of IREE's runs")
    return parser.parse_args(arguments)


def timed_run(session, feed):
    start = time.perf_counter()
    outputs = session.run(None, feed)
    return time.perf_counter() - start, outputs


def median_milliseconds(runs, options):
    """The engines take turns."""
    samples, deadline = [], time.perf_counter() + options.seconds
    while len(samples) < options.rounds or time.perf_counter() < deadline:
        samples.append([run()[0] for run in runs])
    return [1e3 * statistics.median(times) for times in zip(*samples)]


def measure(name, path, session, feed, options):
    """A row, and whether our result is right. A wrong result of IREE's is still timed."""
    expected = peer_session(path, optimize=False).run(None, feed)
    error = relative_error(session.run(None, feed), expected)
    runs, remark = [lambda: timed_run(session, feed)], ""
    with contextlib.ExitStack() as stack:
        try:
            if options.iree:
                iree = stack.enter_context(
                    contextlib.closing(IreeSession(path, feed, options.iree_option, options.deadline))
                )
                if not (theirs := relative_error(iree.timed_run()[1], expected)) < tolerance_of(name):
                    remark = f"(wrong by {theirs:.0e})"
                runs.append(iree.timed_run)
        except IreeFailure as failure:
            remark = str(failure)
        ours, *peer = median_milliseconds(runs, options)
    counts = session.count_device_work(feed)
    row = [label_of(path, feed), f"{error:.0e}", f"{ours:.2f}"]
    row += [f"{peer[0]:.2f} {remark}".strip(), f"{peer[0] / ours:.1f}"] if peer else [remark, ""]
    row += [counts.launches, counts.barriers, f"{counts.kernel_bytes / 1e6:.1f}"]
    row += [f"{counts.bytes_to_device / 1e3:.1f}", f"{counts.bytes_from_device / 1e3:.1f}"]
    return row, error < tolerance_of(name)


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main(arguments):
    options = parse(arguments)
    all_right = True
    for position, name in enumerate(options.models or ZOO_MODELS):
        path, feeds = zoo_model(name)
        session = onnxrule.InferenceSession(path, target="spirv")
        if position == 0:
            print(f"On {session.get_device_name()}, beside IREE {VERSION}. Times are medians.\n")
            print_row(COLUMNS)
            print_row(["---"] * len(COLUMNS))
        for feed in feeds:
            row, is_right = measure(name, path, session, feed, options)
            print_row(row)
            all_right &= is_right
    return not all_right
