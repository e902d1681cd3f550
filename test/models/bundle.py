"""Compiles zoo models for a GPU into a folder, with inputs, ONNX Runtime's outputs and runtime/check_models.py.
Copied to a machine with that GPU, `python3 check_models.py` there checks and times them."""

import argparse
import shutil
from pathlib import Path

from onnx import numpy_helper

import onnxrule
from models.sources import ZOO_MODELS, tolerance_of, zoo_model
from support.paths import ROOT
from support.peer import peer_session


def write_model(name, folder, options):
    path, feeds = zoo_model(name)
    folder.mkdir(parents=True, exist_ok=True)
    onnxrule.compile_model(path, folder / "model.so", target=options.target, arch=options.arch, cpu=options.cpu)
    (folder / "tolerance").write_text(f"{tolerance_of(name)}\n")
    oracle = peer_session(path, optimize=False)
    for number, feed in enumerate(feeds):
        data = folder / f"test_data_set_{number}"
        data.mkdir(exist_ok=True)
        for role, arrays in {"input": feed.values(), "output": oracle.run(None, feed)}.items():
            for position, array in enumerate(arrays):
                (data / f"{role}_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


def main():
    parser = argparse.ArgumentParser("./dev bundle", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="the default is the whole zoo")
    parser.add_argument("--target", default="spirv")
    parser.add_argument("--arch")
    parser.add_argument("--cpu", default="x86-64", help="the other machine's")
    options = parser.parse_args()
    for name in options.models or ZOO_MODELS:
        write_model(name, options.folder / name, options)
    shutil.copy(ROOT / "runtime/check_models.py", options.folder)


if __name__ == "__main__":
    main()
