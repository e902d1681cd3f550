"""The cache of compiled models, each time in a folder of the test's own."""

import multiprocessing
import os
import shutil

import numpy as np
import onnx
import pytest

import onnxrule
from onnxrule import cache
from support.command import execute, parse_model

X = np.zeros(300, np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXRULE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("ONNXRULE_CACHE_SIZE", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Counts the times that any process has run the compiler."""
    log, run_compiler = tmp_path / "log", cache.run_compiler
    log.touch()

    def counting(*arguments):
        with log.open("a") as stream:
            stream.write(".")
        run_compiler(*arguments)

    monkeypatch.setattr(cache, "run_compiler", counting)
    return lambda: log.stat().st_size


def save_adder(path, addend, location=None):
    model = parse_model("adder (float[n] x) => (float[n] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(X + addend, "w"))
    path.parent.mkdir(exist_ok=True)
    if location:
        (path.parent / location).unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=bool(location), location=location)
    return path


def addend_of(model, **options):
    return onnxrule.InferenceSession(model, **options).run(None, {"x": X})[0][0]


def test_content_decides_and_not_the_name(tmp_path, compiles):
    path = save_adder(tmp_path / "model.onnx", 1)
    copy = shutil.copy(path, tmp_path / "copy.onnx")
    assert [addend_of(path), addend_of(copy), addend_of(path.read_bytes(), threads=1)] == [1, 1, 1]
    assert compiles() == 1
    assert addend_of(save_adder(path, 2)) == 2


def test_options_cpu_and_compiler_are_part_of_the_key(tmp_path, compiles, monkeypatch):
    path = save_adder(tmp_path / "model.onnx", 1)
    for options in [{}, {"optimize": False}, {"dims": {"n": 300}}, {"overridable": ["w"]}] * 2:
        addend_of(path, **options)
    assert compiles() == 4
    for part in ("_cpu", "_compiler"):
        monkeypatch.setattr(cache, part, lambda: "another")
        addend_of(path)
    assert compiles() == 6


def test_the_compilers_identity_holds_its_build_id():
    build_id = execute("llvm-readelf", "--notes", cache.COMPILER).stdout.split("Build ID:")[1].split()[0]
    assert bytes.fromhex(build_id) in cache._compiler()


@pytest.mark.parametrize("location", ["weights.bin", "a $b #c:\\d é"])
def test_external_data_is_part_of_the_content(tmp_path, compiles, location):
    first, second, same = (
        save_adder(tmp_path / name / "model.onnx", addend, location) for name, addend in zip("abc", [1, 2, 1])
    )
    assert first.read_bytes() == second.read_bytes()
    assert [addend_of(path) for path in (first, second, same, second)] == [1, 2, 1, 2]
    assert compiles() == 2
    (same.parent / location).unlink()
    with pytest.raises(onnxrule.CompileError, match="cannot read"):
        addend_of(same)


def test_a_remembered_digest_does_not_outlive_a_change(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(cache, "_LARGE_FILE", 0)
    monkeypatch.setattr(cache, "_SETTLED_NS", 0)
    path = save_adder(tmp_path / "model.onnx", 1)
    assert addend_of(path) == 1
    assert list(folder.glob("*.digest"))
    before = path.stat()
    os.utime(save_adder(path, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert addend_of(path) == 2


@pytest.mark.parametrize("location", [None, "weights.bin"])
def test_a_model_that_changes_while_it_compiles_is_not_kept(tmp_path, folder, monkeypatch, location):
    path, run_compiler = save_adder(tmp_path / "model.onnx", 1, location), cache.run_compiler
    monkeypatch.setattr(cache, "run_compiler", lambda *words: (run_compiler(*words), save_adder(path, 2, location)))
    assert addend_of(path) == 1
    assert not list(folder.glob("*.so"))


def test_workers_that_start_together_compile_once(tmp_path, compiles):
    path = save_adder(tmp_path / "model.onnx", 3)
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map(addend_of, [path] * 4, chunksize=1) == [3] * 4
    assert compiles() == 1


def test_the_least_recently_used_go_and_nothing_else(tmp_path, folder, compiles, monkeypatch):
    paths = [save_adder(tmp_path / f"{addend}.onnx", addend) for addend in (1, 2, 3)]
    addend_of(paths[0])
    (library,) = folder.glob("*.so")
    monkeypatch.setenv("ONNXRULE_CACHE_SIZE", str(library.stat().st_size * 5 // 2))
    (folder / "mine.so").write_bytes(bytes(1 << 20))
    evicted = onnxrule.InferenceSession(paths[1])
    assert [addend_of(paths[k]) for k in (0, 2, 0)] == [1, 3, 1]
    assert compiles() == 3
    assert len(list(folder.glob("*.so"))) == 3
    assert (folder / "mine.so").exists()
    assert evicted.run(None, {"x": X})[0][0] == 2


def test_a_size_of_zero_leaves_no_trace(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("ONNXRULE_CACHE_SIZE", "0")
    assert addend_of(save_adder(tmp_path / "model.onnx", 1)) == 1
    assert not folder.exists()
    monkeypatch.setenv("ONNXRULE_CACHE_SIZE", "lots")
    with pytest.raises(onnxrule.InvalidArgument, match="ONNXRULE_CACHE_SIZE is 'lots'"):
        addend_of(tmp_path / "model.onnx")


def test_a_folder_that_cannot_be_written_only_warns(tmp_path, folder):
    folder.write_text("a file")
    with pytest.warns(UserWarning, match="without the cache"):
        assert addend_of(save_adder(tmp_path / "model.onnx", 1)) == 1
