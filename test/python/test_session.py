import gc
import multiprocessing
import os
import pickle
import queue
import shutil
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import onnxrule
from onnxrule import InferenceSession, InvalidArgument
from support.compare import difference
from support.peer import peer_session
from support.samples import ARITHMETIC, ELEMENT_TYPES, EVERY_TYPE, FEED, LOOKUP, A, B, passthrough, sample_of


@pytest.fixture
def session(compiled):
    return InferenceSession(compiled(ARITHMETIC))


@pytest.fixture
def source(compiled):
    return compiled(ARITHMETIC).with_suffix(".onnx")


def assert_outputs(actual, expected):
    assert difference(actual, expected, 0, 0) is None


@pytest.mark.parametrize("suffix", [".onnx", ".so"])
@pytest.mark.parametrize("form", [str, lambda path: path, lambda path: path.read_bytes()], ids=["str", "path", "bytes"])
def test_takes_models_and_libraries(source, suffix, form):
    assert_outputs(InferenceSession(form(source.with_suffix(suffix))).run(None, FEED), [A + B, A * B])


def test_selects_outputs(session):
    assert_outputs(session.run(["product", "sum", "product"], FEED), [A * B, A + B, A * B])
    assert_outputs(session.run(input_feed=FEED, output_names=[], run_options=onnxrule.RunOptions()), [A + B, A * B])


@pytest.mark.parametrize(
    "a",
    [np.asfortranarray(A), A.repeat(2, axis=1)[:, ::2], A.astype(">f4"), A.tolist(), A.astype(int).tolist()],
    ids=["column-major", "strided", "big-endian", "floats", "integers"],
)
def test_converts_inputs(session, a):
    assert_outputs(session.run(["sum"], types.MappingProxyType({"a": a, "b": B})), [A + B])


def test_takes_an_empty_batch(session):
    assert_outputs(session.run(["sum"], {"a": A[:0], "b": B}), [A[:0]])


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"a": A}, "input 'b' is missing"),
        (None, {"a": A, "B": B}, r"no input 'B'; its inputs are \['a', 'b'\]"),
        (None, {**FEED, "c": B}, "no input 'c'"),
        (None, {"a": A.astype(np.float64), "b": B}, "input 'a': expected elements of float32, got float64"),
        (None, {"a": None, "b": B}, "input 'a': expected an array"),
        (None, {"a": [[1, 2, 3], [4]], "b": B}, "input 'a': .*inhomogeneous"),
        (None, {"a": [["1", "2", "3"]], "b": B}, "input 'a': expected elements of float32"),
        (None, {"a": A.T, "b": B}, "'a'"),
        (None, {"a": A, "b": A}, "'b'"),
        (None, [A, B], "input_feed must map"),
        (["total"], FEED, "no output 'total'"),
        ("sum", FEED, "must be a list"),
    ],
)
def test_explains_bad_arguments(session, names, feed, message):
    with pytest.raises(InvalidArgument, match=message):
        session.run(names, feed)


def test_survives_a_failed_run(compiled):
    session = InferenceSession(compiled(LOOKUP))
    with pytest.raises(InvalidArgument, match="input 'at': expected elements of int64, got float64"):
        session.run(None, {"table": B, "at": [0.5]})
    with pytest.raises(onnxrule.RunError, match="7"):
        session.run(None, {"table": B, "at": [7]})
    assert_outputs(session.run(None, {"table": B, "at": [2]}), [B[2:]])


def test_every_element_type(compiled):
    session = InferenceSession(compiled(EVERY_TYPE))
    values = [sample_of(dtype) for dtype in ELEMENT_TYPES.values()]
    assert_outputs(session.run(None, {f"x{k}": value for k, value in enumerate(values)}), values)
    assert [port.type for port in session.get_outputs()] == [f"tensor({name})" for name in ELEMENT_TYPES]


def test_strings_in_any_form(compiled):
    session = InferenceSession(compiled(passthrough("string[n]")))
    for given in (["é", "b"], np.array(["é", "b"]), np.array(["é".encode(), b"b"])):
        assert session.run(None, {"x0": given})[0].tolist() == ["é", "b"]
    with pytest.raises(InvalidArgument, match="input 'x0': expected strings"):
        session.run(None, {"x0": [1]})


def test_sequences_optionals_and_maps(compiled):
    library = compiled(
        """nested (seq(float[n]) list, optional(float[3]) maybe, map(string, float) table)
        => (seq(float[n]) list, optional(float[3]) maybe, map(string, float) table) {}"""
    )
    session = InferenceSession(library)
    for values in ([[B, B[:1]], B, {"é": 0.5, "b": 2.0}], [[], None, {}]):
        assert_outputs(session.run(None, dict(zip(["list", "maybe", "table"], values))), values)
    assert session.run(["maybe"], {"list": [], "table": {}}) == [None]
    assert [port.type for port in session.get_inputs()] == [
        "seq(tensor(float))",
        "optional(tensor(float))",
        "map(string,tensor(float))",
    ]
    with pytest.raises(InvalidArgument, match="input 'list': expected a list"):
        session.run(None, {"list": B, "table": {}})


def test_outputs_belong_to_the_caller(compiled):
    session = InferenceSession(compiled(passthrough("float[3]")))
    first, second = (session.run(None, {"x0": value})[0] for value in (B, -B))
    del session
    gc.collect()
    first += 1
    assert_outputs([first, second], [B + 1, -B])


def test_describes_itself_as_onnx_runtime_does(source, tmp_path):
    model = onnx.load(source)
    model.producer_name, model.domain, model.doc_string, model.model_version = "tester", "org.example", "Adds é.", 300
    model.graph.doc_string = "Two nodes."
    onnx.helper.set_model_props(model, {"license": "none", "empty": ""})
    onnx.save(model, tmp_path / "model.onnx")
    onnxrule.compile_model(tmp_path / "model.onnx", tmp_path / "model.so")
    ours, theirs = InferenceSession(tmp_path / "model.so"), peer_session(tmp_path / "model.onnx", optimize=False)
    for ports in ("get_inputs", "get_outputs"):
        mine, peers = ([(p.name, p.type, p.shape) for p in getattr(one, ports)()] for one in (ours, theirs))
        assert mine == peers
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)
    assert ours.get_providers() == theirs.get_providers()


def test_session_options(source):
    options = onnxrule.SessionOptions()
    options.graph_optimization_level = onnxrule.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_free_dimension_override_by_name("batch", 2)
    session = InferenceSession(source, options, ["CUDAExecutionProvider", ("CPUExecutionProvider", {})])
    assert session.get_inputs()[0].shape == [2, 3]
    assert_outputs(session.run(["sum"], FEED), [A + B])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"threads": -1}, "threads is -1"), ({"dims": {"batch": 1}}, "already")],
)
def test_refuses_bad_options(compiled, options, message):
    with pytest.raises(InvalidArgument, match=message):
        InferenceSession(compiled(ARITHMETIC), **options)


def test_refuses_bad_files(compiled, tmp_path):
    with pytest.raises(FileNotFoundError):
        InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(onnxrule.CompileError):
        InferenceSession(b"not a model")
    with pytest.raises(onnxrule.CompileError, match="Frobnicate"):
        compiled("g (float[1] x) => (float[1] y) { y = Frobnicate(x) }")
    with pytest.raises(onnxrule.LoadError, match="not a compiled model"):
        InferenceSession(onnxrule._native.__file__)


def test_loads_a_library_that_replaced_an_open_one(compiled, tmp_path):
    sessions = []
    for graph in (ARITHMETIC, LOOKUP):
        os.replace(shutil.copy(compiled(graph), tmp_path / "new.so"), tmp_path / "model.so")
        sessions.append(InferenceSession(tmp_path / "model.so"))
    assert [session.get_inputs()[0].name for session in sessions] == ["a", "table"]


def test_concurrent_runs(session):
    def run(k):
        a = np.full((1 + 500 * k, 3), k, np.float32)
        assert_array_equal(session.run(["sum"], {"a": a, "b": B})[0], a + B)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(64)))


def test_sessions_share_their_threads(compiled):
    def thread_count():
        return len(os.listdir("/proc/self/task"))

    before = thread_count()
    sessions = [InferenceSession(compiled(ARITHMETIC).read_bytes(), threads=2) for _ in range(4)]
    for session in sessions:
        session.run(None, {"a": np.zeros((1 << 20, 3), np.float32), "b": B})
    assert thread_count() <= before + 1


def test_run_async(session):
    results = queue.Queue()
    session.run_async(["sum"], FEED, lambda *arguments: results.put(arguments), "tag")
    outputs, tag, error = results.get(timeout=60)
    assert (tag, error) == ("tag", "")
    assert_outputs(outputs, [A + B])
    session.run_async(None, {}, lambda *arguments: results.put(arguments), None)
    assert "is missing" in results.get(timeout=60)[2]


def test_other_providers_fall_back_to_the_cpu(compiled):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = InferenceSession(compiled(ARITHMETIC), providers=["CUDAExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


class Foreign:
    """Another library's tensor, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_takes_dlpack(session):
    assert_outputs(session.run(["sum"], {"a": Foreign(np.asfortranarray(A)), "b": Foreign(B)}), [A + B])
    with pytest.raises(InvalidArgument, match="input 'a': expected elements of float32, got float64"):
        session.run(None, {"a": Foreign(A.astype(np.float64)), "b": B})


def test_initializers_are_constants_unless_overridable(compiled):
    graph = """scaled (float[n] x, float[m] scale) => (float[n] y, string[2] names)
        <float[1] scale = {2}, float[3] bias = {1, 2, 3}, string[2] labels = {"é", "b"}> {
        scaled = Mul(x, scale)  y = Add(scaled, bias)  names = Identity(labels) }"""
    library = compiled(graph)
    with pytest.raises(InvalidArgument, match=r"'scale' is an initializer.*overridable=\['scale'\]"):
        InferenceSession(library).run(None, {"x": B, "scale": B})

    session = InferenceSession(library.with_suffix(".onnx"), overridable=["scale", "bias", "labels"])
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert [port.shape for port in session.get_overridable_initializers()] == [[3], [2], ["m"]]
    assert_outputs(session.run(None, {"x": B}), [2 * B + A[0], np.array(["é", "b"], object)])
    assert_outputs(session.run(["y"], {"x": B, "scale": B, "bias": -B}), [B * B - B])
    with pytest.raises(onnxrule.CompileError, match='no initializer is named "x"'):
        InferenceSession(library.with_suffix(".onnx"), overridable=["x"])


@pytest.mark.parametrize("suffix", [".onnx", ".so"])
@pytest.mark.parametrize("form", [lambda path: path.name, lambda path: path.read_bytes()], ids=["relative", "bytes"])
def test_pickles(source, suffix, form, monkeypatch):
    monkeypatch.chdir(source.parent)
    options = {"dims": {"batch": 2}} if suffix == ".onnx" else {}
    session = InferenceSession(form(source.with_suffix(suffix)), **options)
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(session))
    assert copy.get_inputs() == session.get_inputs()
    assert_outputs(copy.run(["sum"], FEED), [A + B])


def test_survives_a_fork_in_the_middle_of_runs(compiled):
    session, done = InferenceSession(compiled(ARITHMETIC), threads=2), threading.Event()
    a = np.ones((1 << 18, 3), np.float32)

    def run():
        assert_array_equal(session.run(["sum"], {"a": a, "b": B})[0][-1], 1 + B)

    def keep_running():
        while not done.is_set():
            run()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(keep_running)
        children = [multiprocessing.get_context("fork").Process(target=run, daemon=True) for _ in range(4)]
        for child in children:
            child.start()
            child.join(60)
        done.set()
        running.result()
    assert [child.exitcode for child in children] == [0] * 4
