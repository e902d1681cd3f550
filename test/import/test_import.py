"""The importer, on the forms that exporters write and on files that are broken."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxrule
from support.samples import ELEMENT_TYPES, sample_of

HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'
FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
X = np.array([-1, 2, 3], np.float32)


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def with_weight(weight):
    model = parse("g (float[3] x) => (float[?, 3] y) { y = Add(x, w) }")
    model.graph.initializer.append(weight)
    return model


def constants(initializers=(), nodes=(), sparse=()):
    """A model whose outputs are its constants."""
    names = [tensor.name for tensor in initializers] + [node.output[0] for node in nodes]
    names += [tensor.values.name for tensor in sparse]
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    return helper.make_model(helper.make_graph(nodes, "g", [], outputs, initializers, sparse_initializer=sparse))


def run(model, **feed):
    return onnxrule.InferenceSession(model.SerializeToString()).run(None, feed)


def assert_same(actual, expected):
    assert [(one.dtype, one.shape, one.tolist()) for one in actual] == [
        (one.dtype, one.shape, one.tolist()) for one in expected
    ]


@pytest.fixture
def refusal(tmp_path):
    """The one line with which onnx-compile refuses a model, given as a message or as bytes."""

    def compile_model(model, *options):
        path = tmp_path / "model.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        result = subprocess.run(["onnx-compile", path, "--emit", "lowered", *options], capture_output=True, text=True)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        return result.stderr

    return compile_model


@pytest.mark.parametrize("count", [0, 3, 99])
@pytest.mark.parametrize("raw", [True, False])
def test_every_element_type(raw, count):
    arrays = {name: np.resize(sample_of(dtype), count) for name, dtype in ELEMENT_TYPES.items()}
    tensors = [
        numpy_helper.from_array(array, name)
        if raw
        else helper.make_tensor(name, TensorProto.DataType.Value(name.upper()), array.shape, array.tolist())
        for name, array in arrays.items()
    ]
    assert_same(run(constants(tensors)), arrays.values())


def sparse_tensor(name, indices):
    values = numpy_helper.from_array(np.array([5, 7], np.int32), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices, np.int64)), [2, 3])


DENSE = np.array([[0, 5, 0], [0, 0, 7]], np.int32)


def test_sparse_initializers():
    model = constants(sparse=[sparse_tensor("flat", [1, 5]), sparse_tensor("coordinates", [[0, 1], [1, 2]])])
    assert_same(run(model), [DENSE, DENSE])


def test_every_form_of_constant():
    forms = {
        "value": (numpy_helper.from_array(X), X),
        "sparse_value": (sparse_tensor("s", [1, 5]), DENSE),
        "value_float": (1.5, np.array(1.5, np.float32)),
        "value_floats": ([1.5, 2.5], np.array([1.5, 2.5], np.float32)),
        "value_int": (7, np.array(7)),
        "value_ints": ([7, -8], np.array([7, -8])),
        "value_string": ("é", np.array("é", object)),
        "value_strings": (["a", ""], np.array(["a", ""], object)),
    }
    nodes = [helper.make_node("Constant", [], [name], **{name: value}) for name, (value, _) in forms.items()]
    assert_same(run(constants(nodes=nodes)), [expected for _, expected in forms.values()])


WEIGHT = np.arange(300, dtype=np.float32).reshape(100, 3)


def external(**entries):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=WEIGHT.shape, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        weight.external_data.add(key=key, value=str(value))
    return with_weight(weight)


@pytest.mark.parametrize("entries", [{"offset": 3, "length": WEIGHT.nbytes}, {"offset": 3}])
def test_external_data_at_an_odd_offset(tmp_path, entries):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/weights").write_bytes(b"abc" + WEIGHT.tobytes() + b"more")
    (tmp_path / "model.onnx").write_bytes(external(location="data/weights", **entries).SerializeToString())
    assert_same(onnxrule.InferenceSession(tmp_path / "model.onnx").run(None, {"x": X}), [X + WEIGHT])


def test_model_and_data_linked_into_one_store(tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "snapshot").mkdir()
    for name, contents in {"model.onnx": external(location="w").SerializeToString(), "w": WEIGHT.tobytes()}.items():
        (tmp_path / f"blobs/{len(contents)}").write_bytes(contents)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{len(contents)}")
    assert_same(onnxrule.InferenceSession(tmp_path / "snapshot/model.onnx").run(None, {"x": X}), [X + WEIGHT])


def test_external_data_stays_in_the_folder(tmp_path, tmp_path_factory, refusal):
    outside = tmp_path_factory.mktemp("outside") / "weights"
    outside.write_bytes(WEIGHT.tobytes())
    (tmp_path / "link").symlink_to(outside)
    for location in (outside, f"../{outside.parent.name}/weights", "link"):
        assert "outside the model's folder" in refusal(external(location=location))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "missing"}, "missing: No such file"),
        ({"location": "weights", "offset": 4}, "needs 1200 bytes from offset 4 of weights, which has only 1200"),
        ({"location": "weights", "length": 8}, "holds 8 bytes, but its shape needs 1200"),
        ({"location": "weights", "offset": -1}, 'offset of its external data is "-1"'),
        ({}, "no valid location"),
    ],
)
def test_broken_external_data(tmp_path, refusal, entries, message):
    (tmp_path / "weights").write_bytes(WEIGHT.tobytes())
    error = refusal(external(**entries))
    assert 'initializer "w"' in error and message in error


def test_functions_with_attribute_references_and_defaults():
    model = parse(f"""
        g (float[3] x) => (float[3] given, float[3] default, float[3] absent, float[3] nested) {{
          given = local.leaky<slope = 0.5>(x)
          default = local.leaky(x)
          absent = local.bare(x)
          nested = local.outer<s = 4.0>(x)
        }}
        {FUNCTION} leaky <slope: float = 2.0> (x) => (y) {{ y = LeakyRelu<alpha: float = @slope>(x) }}
        {FUNCTION} bare <slope> (x, low) => (y) {{ t = LeakyRelu<alpha: float = @slope>(x)  y = Clip(t, low) }}
        {FUNCTION} outer <s> (x) => (y) {{ y = local.leaky<slope: float = @s>(x) }}""")
    assert_same(run(model, x=X), [np.array([-slope, 2, 3], np.float32) for slope in (0.5, 2, 0.01, 4)])


def test_function_at_its_own_opset():
    model = parse("""g (float[3] x) => (float[1, 3] y) { y = local.row(x) }
        <domain: "local", opset_import: ["" : 11]> row (x) => (y) { y = Unsqueeze<axes = [0]>(x) }""")
    assert_same(run(model, x=X), [X[None]])


def test_recursion_is_refused(refusal):
    assert "function a calls itself" in refusal(
        parse(f"""g (float[3] x) => (float[3] y) {{ y = local.a(x) }}
            {FUNCTION} a (x) => (y) {{ y = local.b(x) }}
            {FUNCTION} b (x) => (y) {{ y = local.a(x) }}""")
    )


def test_exponential_expansion_is_refused(refusal):
    levels = "".join(f"{FUNCTION} f{k} (x) => (y) {{ t = local.f{k + 1}(x) y = local.f{k + 1}(t) }}" for k in range(40))
    model = parse(f"g (float[3] x) => (float[3] y) {{ y = local.f0(x) }} {levels} {FUNCTION} f40 (x) => (x) {{}}")
    assert "functions expand to more than" in refusal(model)


def test_unsorted_nodes_and_outer_values():
    model = parse("""g (float[3] x, bool c) => (float[3] y) {
          y = If(c) <then_branch = t () => (float[3] a) { a = Neg(b)  b = Add(twice, x) },
                     else_branch = e () => (float[3] twice) {}>
          twice = Add(positive, positive)
          positive = Relu(x)
        }""")
    session = onnxrule.InferenceSession(model.SerializeToString())
    assert session.run(None, {"x": X, "c": np.array(True)})[0].tolist() == [1, -6, -9]
    assert session.run(None, {"x": X, "c": np.array(False)})[0].tolist() == [0, 4, 6]


def test_initializer_listed_as_input_and_stale_types():
    model = parse("g (float[3] x, float[3] w = {1, 1, 1}) => (float[7] y) <int64[5] t> { t = Add(x, w)  y = Relu(t) }")
    session = onnxrule.InferenceSession(model.SerializeToString())
    assert [value.name for value in session.get_inputs()] == ["x"]
    assert session.get_outputs()[0].shape == [3]
    assert session.run(None, {"x": X})[0].tolist() == [0, 3, 4]


def test_open_dims():
    model = parse('g (float[-1, ?, "?", "?", n] x) => (float[a, b, c, d, e] y) { y = Relu(x) }')
    x = np.ones((1, 2, 3, 4, 5), np.float32)
    assert_same(run(model, x=x), [x])


def test_fixing_a_dim_that_no_input_has(refusal):
    model = parse("g (float[batch] x) => (float[batch] y) { y = Relu(x) }")
    assert 'no input has a dim named "bacth"' in refusal(model, "--dim", "bacth=2")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("[mine] y = Frobnicate(x)", 'node "mine": no rule for operator Frobnicate at opset 21'),
        ("y = local.Relu(x)", 'node "Relu:y": no rule for operator local.Relu at opset 1'),
        ("y = other.Relu(x)", "imports no opset for the domain of operator other.Relu"),
        ("y = Relu(z)", 'nothing defines the value "z"'),
        ("z = Relu(x)", 'output: nothing defines the value "y"'),
        ("y = Relu(x)  y = Neg(x)", 'the value "y" is defined twice'),
        ("y = Relu(z)  z = Neg(y)", "cycle"),
        ("y = Relu<alpha = 1.0>(x)", 'Relu has no attribute "alpha"'),
        ("y = Constant()", "exactly one attribute"),
        ("y = If<then_branch = 1>(x)", "then_branch must be a graph"),
        ("c = Cast<to = 9>(x)  y = If(c)", "then_branch"),
    ],
)
def test_broken_graphs(refusal, nodes, message):
    assert message in refusal(parse(f"g (float[3] x) => (float[3] y) {{ {nodes} }}"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": b"1234"}, "holds 4 bytes, but its shape needs 12"),
        ({"dims": [3], "float_data": [1]}, "holds 1 values, but its shape needs 3"),
        ({"dims": [-3]}, "a dim of -3"),
        ({"dims": [2**40, 2**40]}, "too large"),
        ({"data_type": TensorProto.COMPLEX64}, "element type COMPLEX64 is not supported"),
    ],
)
def test_broken_tensors(refusal, fields, message):
    assert message in refusal(with_weight(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields})))


def test_sparse_index_outside(refusal):
    assert "sparse index 6 is outside" in refusal(constants(sparse=[sparse_tensor("s", [1, 6])]))


def test_files_that_are_not_models(refusal):
    whole = with_weight(numpy_helper.from_array(WEIGHT, "w")).SerializeToString()
    for contents in (b"", b"<!DOCTYPE html><html></html>", b"PK\x03\x04" + bytes(60), whole[:20], whole[:700]):
        assert "is not an ONNX model, or is damaged" in refusal(contents)


def test_an_input_of_the_other_branch_may_be_a_dummy():
    """As the cache of a merged decoder is on its first step."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        g (bool cached, float[b, n] x, float[b, n] key, float[b, n] value) => (float[b, n] y) {
          y = If(cached) <then_branch = t () => (float[b, n] r) { s = Add(x, key) r = Add(s, value) },
                          else_branch = e () => (float[b, n] r) { r = Neg(x) }>
        }""")
    session = onnxrule.InferenceSession(model.SerializeToString())
    x, dummy = np.ones((2, 3), np.float32), np.ones((2, 0), np.float32)

    def run(cached, key, value):
        return session.run(None, {"cached": np.array(cached), "x": x, "key": key, "value": value})[0]

    assert session.get_inputs()[2].shape == ["b", "n"]
    np.testing.assert_array_equal(run(False, dummy, dummy), -x)
    np.testing.assert_array_equal(run(True, x, x), 3 * x)
    with pytest.raises(onnxrule.RunError, match="broadcast"):
        run(True, dummy, dummy)
    with pytest.raises(onnxrule.InvalidArgument, match="dim 'n'"):
        run(True, x, dummy)
