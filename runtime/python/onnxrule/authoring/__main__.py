import argparse
import importlib.util
import os
import sys

from onnxrule.authoring import TARGETS
from onnxrule.errors import Error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="onnxgen")
    commands = parser.add_subparsers(dest="command", required=True)
    new = commands.add_parser("new", description="Prints the start of a rule, from ONNX's schema if it has one.")
    new.add_argument("name", metavar="NAME", help="an operator, with its domain before it unless that is ONNX's own")
    test = commands.add_parser("test", description="Runs the examples of rule files, and tries their rewrites.")
    test.add_argument("paths", nargs="+", metavar="FILE_OR_FOLDER")
    test.add_argument(
        "--target",
        action="append",
        choices=TARGETS,
        help="may be repeated; by default all are used, and one without a device is only compiled for",
    )
    test.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="how many models compile at once")
    test.add_argument("--seed", type=int, default=0, help="chooses the models that rewrites are tried on")
    test.add_argument("--tries", type=int, default=20_000, help="how long to search for a model that fires a rewrite")
    test.add_argument("--keep", metavar="FOLDER", help="save each model on which a rewrite fails")
    return parser.parse_args()


def main() -> bool:
    """Whether all went well."""
    arguments = parse_arguments()
    if importlib.util.find_spec("onnx") is None:
        raise Error(f"`onnxgen {arguments.command}` needs the Python package onnx")
    from onnxrule.authoring import scaffold, testing

    if arguments.command == "new":
        print(scaffold.start_rule(arguments.name), end="")
        return True
    return testing.test_rules(arguments)


try:
    sys.exit(not main())
except (Error, OSError) as error:
    sys.exit(f"onnxgen: error: {error}")
