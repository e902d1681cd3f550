"""The examples that need no more than the tests' own packages. test/packages has the others."""

import sys

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from models.sources import ENCODER
from support.command import execute
from support.decoder import PAST, empty_cache, save_decoder
from support.paths import BUILD, ROOT
from support.peer import peer_session
from support.tutorials import SPECIES, build_with_cmake, copy_example, run_with_both_imports


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It has been moved since it was installed."""
    folder = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "a prefix")


def test_c(tmp_path, prefix):
    folder = copy_example("c", tmp_path)
    execute(prefix / "bin/onnx-compile", "iris.onnx", cwd=folder)
    execute("cc", "main.c", "./iris.so", "-o", "classify", cwd=folder)
    assert execute("./classify", cwd=folder).stdout == SPECIES


def test_cmake(tmp_path, prefix):
    assert build_with_cmake(copy_example("cmake", tmp_path), prefix) == SPECIES


def test_cmake_compiles_a_shared_model_again_when_its_external_data_changes(tmp_path, prefix):
    folder = copy_example("cmake", tmp_path / "with spaces")
    script = folder / "CMakeLists.txt"
    script.write_text(script.read_text().replace(" STATIC", ""))
    model = onnx.load(folder / "iris.onnx")
    onnx.save(model, folder / "iris.onnx", save_as_external_data=True, size_threshold=0, location="weights")
    assert build_with_cmake(folder, prefix) == SPECIES
    assert "no work to do" in execute("cmake", "--build", "build", cwd=folder).stdout
    (folder / "weights").write_bytes(bytes((folder / "weights").stat().st_size))
    assert build_with_cmake(folder, prefix) == "setosa\nsetosa\n"


def test_an_installation_holds_no_links_into_the_build(prefix):
    assert not [path for path in prefix.rglob("*") if path.is_symlink()]


def test_a_build_names_all_the_packages_that_it_lacks(tmp_path):
    (tmp_path / "usr/bin").mkdir(parents=True)
    (tmp_path / "usr/bin/protoc").touch()
    words = execute(
        "cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DCMAKE_SYSROOT={tmp_path}", status=1
    ).stderr.split()
    assert {"apt-get", "lld-22", "libmlir-22-dev", "libopenjp2-7-dev"} <= set(words)
    assert "protobuf-compiler" not in words


def test_embed(tmp_path):
    ours, theirs = run_with_both_imports("embed.py", tmp_path)
    assert ours == theirs
    assert "dough" in ours.splitlines()[1]


def test_generate(tmp_path):
    path, vocabulary = save_decoder(tmp_path / "model.onnx"), hf_hub_download(ENCODER, "tokenizer.json")
    tokenizer, oracle = Tokenizer.from_file(vocabulary).compile(), peer_session(path, optimize=False)
    tokens = new = list(tokenizer.encode("a b c").ids)
    cache = empty_cache(batch=1)
    for _ in range(30):
        logits, *cache = oracle.run(None, {"input_ids": np.array([new], np.int64), **dict(zip(PAST, cache))})
        new = [int(logits[0, -1].argmax())]
        tokens = tokens + new
    printed = execute(sys.executable, ROOT / "examples/python/generate.py", path, vocabulary, "a b c").stdout
    assert printed == tokenizer.decode(tokens) + "\n"
