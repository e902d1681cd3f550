"""Small models that ask for very much. The compiler has a cap on its memory and its CPU time."""

import numpy as np
import onnx
import pytest

import onnxrule
from support.command import execute, parse_model


def compile_capped(folder, graph, status=0):
    onnx.save(parse_model(graph) if isinstance(graph, str) else graph, folder / "model.onnx")
    caps = ["prlimit", f"--data={2 << 30}", "--cpu=60"]
    return execute(*caps, "onnx-compile", folder / "model.onnx", status=status).stderr


def repeated(text, count):
    return " ".join(text.format(k=k, next=k + 1) for k in range(count))


def listed(item, count):
    return ", ".join([item] * count)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (
            f"g (float[{listed('?', 33)}] x) => (float y) {{ y = Neg(x) }}",
            'input "x": it has rank 33, and the limit is 32',
        ),
        ("g (float x, int64[33] s) => (float y) { y = Expand(x, s) }", "its result has rank 33"),
        ("g (float x, int64[9999] s) => (float y) { y = Expand(x, s) }", "would have rank 9999"),
        (f"g (float[4] a0) => (float a70) {{ {repeated('a{next} = Concat<axis = 0>(a{k}, a{k})', 70)} }}", "2^47"),
        ("g (float x) => (int64 y) <int64[2] s = {4294967296, 4294967296}> { a = Expand(x, s) y = Size(a) }", "2^47"),
    ],
    ids=range(5),
)
def test_refused(tmp_path, graph, message):
    assert message in compile_capped(tmp_path, graph, status=1)


def test_sparse_tensors_count_together(tmp_path):
    model = parse_model("g () => (float y) { y = Add(a, b) }")
    for name in "ab":
        values, places = (onnx.numpy_helper.from_array(array, name) for array in (np.float32([1]), np.int64([0])))
        model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [50_000_000]))
    assert "at most 256 MiB" in compile_capped(tmp_path, model, status=1)


@pytest.mark.parametrize(
    "graph",
    [
        "g () => (float y) <int64[2] s = {1048576, 1048576}> { a = ConstantOfShape(s) b = Cos(a) y = ReduceSum(b) }",
        "g () => (float a8) <float[4] a0 = {1, 2, 3, 4}, int64[1] n = {30}> {"
        + repeated("b{k} = Tile(a{k}, n) a{next} = Softmax(b{k})", 8)
        + "}",
        f"g (float[1] x) => (float y) <int64[100] a0 = {{{listed('0', 100)}}}, int64[1] first = {{0}}> {{"
        + repeated("b{k} = Gather(a{k}, a{k}) a{next} = Add(a{k}, b{k})", 60)
        + "size = Gather(a60, first) y = Expand(x, size) }",
    ],
    ids=["long sum", "growing constants", "shared operands"],
)
def test_folding_has_a_budget(tmp_path, graph):
    compile_capped(tmp_path, graph)
    assert (tmp_path / "model.so").stat().st_size < 100 << 20


def test_the_highest_rank(tmp_path):
    compile_capped(tmp_path, f"g (float[{listed('?', 32)}] x) => (float y) {{ y = Transpose(x) }}")
    x = np.arange(6, dtype=np.float32).reshape(2, *[1] * 30, 3)
    np.testing.assert_array_equal(onnxrule.InferenceSession(tmp_path / "model.so").run(None, {"x": x})[0], x.T)


def test_many_parts(tmp_path):
    names = [f"p{k}" for k in range(150)]
    nodes = f"{', '.join(names)} = Split<num_outputs = 150>(x) y = Concat<axis = 0>({', '.join(names[::-1])})"
    compile_capped(tmp_path, f"g (float[299] x) => (float y) {{ {nodes} }}")
    x = np.arange(299, dtype=np.float32)
    expected = np.concatenate(np.split(x, range(2, 299, 2))[::-1])
    np.testing.assert_array_equal(onnxrule.InferenceSession(tmp_path / "model.so").run(None, {"x": x})[0], expected)


def test_a_long_body(tmp_path):
    """Its kernels are launched from several functions, which share its dims, its first values and its failures."""
    steps = repeated(
        "b{k} = Add(a{k}, a0) c{k} = Softmax<axis = 0>(b{k}) a{next} = MatMul(c{k}, w) "
        "picked{k} = Gather<axis = 1>(a{next}, order)",
        300,
    )
    body = f"""step (int64 i, bool go, float[n, 3] a0) => (bool more, float[n, 3] next) {{
        more = Identity(go) {steps} next = Sum(picked150, a300, a0) }}"""
    graph = f"""g (float[n, 3] x, float[3, 3] w, int64[3] order, int64 count) => (float[n, 3] y) {{
        y = Loop<body = {body}>(count, , x) }}"""
    compile_capped(tmp_path, graph)
    x, w = np.split(np.random.default_rng(0).uniform(-1, 1, (8, 3)).astype(np.float32), [5])
    inputs = {"x": x, "w": w, "order": np.int64([2, 0, 1]), "count": np.array(3)}
    session = onnxrule.InferenceSession(tmp_path / "model.so")
    with pytest.raises(onnxrule.RunError, match="Gather"):
        session.run(None, inputs | {"order": np.int64([2, 3, 1])})

    expected = x
    for _ in range(3):
        values = [expected]
        for _ in range(300):
            powers = np.exp(values[-1] + expected)
            values.append(powers / powers.sum(axis=0) @ w)
        expected = values[151][:, inputs["order"]] + values[300] + expected
    np.testing.assert_allclose(session.run(None, inputs)[0], expected, atol=1e-5)


def run_many(folder, graph, arrays):
    compile_capped(folder, graph)
    inputs = {f"x{k}": array for k, array in enumerate(arrays)}
    return onnxrule.InferenceSession(folder / "model.so").run(None, inputs)


def test_many_unknown_sizes(tmp_path):
    count = 40
    ports, parts = (", ".join(f"float[n, ?] {name}{k}" for k in range(count)) for name in "xp")
    inputs, outputs = (", ".join(f"{name}{k}" for k in range(count)) for name in "xp")
    nodes = f"y = Concat<axis = 1>({inputs}) {outputs} = Split<axis = 1>(y, x{count})"
    graph = f"g ({ports}, int64[{count}] x{count}) => (float y, {parts}) {{ {nodes} }}"
    random = np.random.default_rng(0)
    sizes = random.integers(0, 20, count)
    arrays = [random.random((3, size), np.float32) for size in sizes]
    joined = np.concatenate(arrays, axis=1)
    results = run_many(tmp_path, graph, [*arrays, sizes[::-1].copy()])
    for result, expected in zip(results, [joined, *np.split(joined, sizes[::-1].cumsum()[:-1], axis=1)], strict=True):
        np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("count", [33, 34, 100])
def test_many_terms(tmp_path, count):
    """They broadcast, and add up in f32, where an f16 total would drop each small term."""
    ports = ", ".join(f"float16[?, ?] x{k}" for k in range(count))
    graph = f"g ({ports}) => (float16 y) {{ y = Mean({', '.join(f'x{k}' for k in range(count))}) }}"
    arrays = [np.full((1, 5) if k < 20 else (3, 1), 1 / 64, np.float16) for k in range(count)]
    arrays[0][:], arrays[-1][:] = 2048, -2048
    expected = np.full((3, 5), (count - 2) / 64 / count, np.float16)
    np.testing.assert_array_equal(run_many(tmp_path, graph, arrays)[0], expected, strict=True)
