import io
import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

from support.samples import ARITHMETIC, ELEMENT_TYPES, EVERY_TYPE, LOOKUP, A, B, passthrough, sample_of


@pytest.fixture
def run(compiled, tmp_path):
    """Runs onnx-run in a fresh folder, with keywords as inputs, checks its exit status and gives what it printed."""

    def run_graph(graph, *options, status=0, **inputs):
        for name, value in inputs.items():
            (tmp_path / f"{name}.npy").write_bytes(value if isinstance(value, bytes) else npy(value))
        command = ["onnx-run", compiled(graph), *options, *(f"--input={name}={name}.npy" for name in inputs)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run_graph


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def write_protos(folder, role, messages):
    folder.mkdir(exist_ok=True)
    for k, message in enumerate(messages):
        proto = numpy_helper.from_array(message) if isinstance(message, np.ndarray) else message
        (folder / f"{role}_{k}.pb").write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("a", [A, np.asfortranarray(A), A.astype(">f4")], ids=["plain", "column-major", "big-endian"])
def test_npy_files(run, tmp_path, a):
    assert "sum: f32[2, 3] 11 22 33 14 25 36\n" in run(ARITHMETIC, "--output-dir", "out", "--threads", "1", a=a, b=B)
    assert_array_equal(np.load(tmp_path / "out/product.npy"), A * B, strict=True)


def test_npy_files_of_every_type(run, tmp_path):
    values = [sample_of(dtype) for dtype in ELEMENT_TYPES.values()]
    values = [value.astype(str) if value.dtype == object else value for value in values]
    run(EVERY_TYPE, "--output-dir=out", **{f"x{k}": value for k, value in enumerate(values)})
    for k, value in enumerate(values):
        assert_array_equal(np.load(tmp_path / f"out/y{k}.npy").view(value.dtype), value)


def test_outputs_stay_in_their_folder(run, tmp_path):
    graph = 'g (float x) => (float "../y", float ".._y") { "../y" = Neg(x)\n ".._y" = Identity(x) }'
    run(graph, "--output-dir=out", x=np.float32(2))
    assert {path.name: np.load(path) for path in (tmp_path / "out").iterdir()} == {".._y.npy": -2, ".._y_.npy": 2}


def test_compares_with_test_data(run, tmp_path):
    for name, product in (("test_data_set_0", A * B), ("test_data_set_1", A * B * np.float32(1.01))):
        write_protos(tmp_path / name, "input", [A, B])
        write_protos(tmp_path / name, "output", [A + B, product])
    assert run(ARITHMETIC, "--test-data", "test_data_set_0") == "sum: matches\nproduct: matches\n"
    assert "product: differs: element 0 is 10, expected 10.1\n" in run(ARITHMETIC, "--test-data", ".", status=1)
    assert "differs" not in run(ARITHMETIC, "--test-data", ".", "--rtol", "0.02")


def test_reads_typed_fields_as_it_reads_raw_data(run, tmp_path):
    values = [sample_of(dtype) for dtype in ELEMENT_TYPES.values()]
    typed = [helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(value.dtype), [3], value) for value in values]
    write_protos(tmp_path, "input", typed)
    write_protos(tmp_path, "output", values)
    assert run(EVERY_TYPE, "--test-data=.").count("matches") == len(values)


def test_sequences_and_optionals(run, tmp_path):
    messages = [numpy_helper.from_list([B, B[:1]]), numpy_helper.from_optional(B), onnx.OptionalProto()]
    write_protos(tmp_path, "input", messages)
    write_protos(tmp_path, "output", messages)
    graph = passthrough("seq(float[n])", "optional(float[3])", "optional(float[3])")
    assert run(graph, "--test-data=.", "--output-dir=out").count("matches") == 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["y0.0.npy", "y0.1.npy", "y1.npy"]


def test_bench_and_profile(run):
    report = run(ARITHMETIC, "--bench", "--profile=order", "--seconds=0", a=A, b=B)
    assert re.search(r"median [\d.]+ ms, fastest [\d.]+ ms, 3 runs", report)
    assert re.search(r"% +[\d.]+ +[\d.]+ +1 .*adder", report)
    assert re.search(r"% +[\d.]+ +[\d.]+ +1 .*multiplier", report)


PRODUCT = r"""product (float[n, 48] a, float[48, 64] b) => (float[n, 64] y) { ["a \"b\" \\c"] y = MatMul(a, b) }"""


def test_trace_counts_operations_and_bytes(run, tmp_path):
    a, b = np.ones((24, 48), np.float32), np.ones((48, 64), np.float32)
    run(PRODUCT, "--trace=trace.json", a=a, b=b)
    whole, *_, product = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert whole["ts"] <= product["ts"] <= whole["ts"] + whole["dur"]
    assert 'a "b" \\c' in product["name"]
    assert product["args"]["operations"] == 2 * 24 * 48 * 64
    assert product["args"]["bytes"] == a.nbytes + b.nbytes + 4 * 24 * 64


def test_a_small_model_does_not_scale(run):
    assert "64 threads: at best 1.0 times" in run(ARITHMETIC, "--profile=scaling", "--seconds=0", a=A, b=B)


@pytest.mark.parametrize(
    ("options", "inputs", "message"),
    [
        ([], {"a": A}, "input 'b' is missing"),
        ([], {"a": A, "b": B, "c": B}, "no input 'c'"),
        ([], {"a": A.astype(np.float64), "b": B}, "f64"),
        ([], {"a": npy(A)[:-1], "b": B}, "cannot read 'a' from a.npy: it is cut short"),
        ([], {"a": npy(A).replace(b"(2, 3)", b"(-2,3)"), "b": B}, "negative or too large"),
        ([], {"a": npy(A).replace(b"<f4", b"<U0"), "b": B}, "a width of 0"),
        ([], {"a": b"1,2,3", "b": B}, "not a .npy file"),
        ([], {"a": A.astype(object), "b": B}, "NumPy's type 'O'"),
        (["--input", "a=absent.npy"], {"b": B}, "No such file"),
        (["--input", "a"], {}, "takes NAME=FILE"),
        (["--threads", "two"], {}, "--threads takes a number"),
        (["--test-data", "absent"], {}, "absent is not a folder"),
    ],
)
def test_explains_bad_input(run, options, inputs, message):
    assert message in run(ARITHMETIC, *options, status=1, **inputs)


def test_reports_a_failed_run(run):
    assert re.search("onnx-run: error: .*7", run(LOOKUP, status=1, table=B, at=np.array([7])))
