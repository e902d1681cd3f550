"""IOBinding and OrtValue. Where a test takes `engine`, ONNX Runtime passes it too."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import onnxrule
from support.samples import ARITHMETIC, FEED, A, B


@pytest.fixture(params=[onnxrule, onnxruntime], ids=lambda module: module.__name__)
def engine(request):
    return request.param


@pytest.fixture
def session(compiled, engine):
    return engine.InferenceSession(compiled(ARITHMETIC).with_suffix(".so" if engine is onnxrule else ".onnx"))


@pytest.fixture
def ours(compiled):
    return onnxrule.InferenceSession(compiled(ARITHMETIC))


def bind_inputs(session, feed):
    binding = session.io_binding()
    for name, array in feed.items():
        binding.bind_cpu_input(name, array)
    return binding


def test_allocated_outputs(session):
    binding = bind_inputs(session, FEED)
    binding.bind_output("product")
    binding.bind_output("sum")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), [A * B, A + B])
    value = binding.get_outputs()[1]
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (value.device_name(), value.is_tensor(), value.tensor_size_in_bytes()) == ("cpu", True, 24)


def test_the_callers_buffers(session, engine):
    a, total = A.copy(), np.empty_like(A)
    b = engine.OrtValue.ortvalue_from_numpy(B.copy())
    product = engine.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding = session.io_binding()
    binding.bind_input("a", "cpu", 0, np.float32, a.shape, a.ctypes.data)
    binding.bind_ortvalue_input("b", b)
    binding.bind_output("sum", "cpu", 0, np.float32, total.shape, total.ctypes.data)
    binding.bind_ortvalue_output("product", product)
    for scale in (1, 2):
        a[...] = A * scale
        b.update_inplace(B / scale)
        session.run_with_iobinding(binding)
        assert_array_equal([total, product.numpy()], [A * scale + B / scale, A * B])
    assert binding.get_outputs()[0].data_ptr() == total.ctypes.data


def test_ort_values_as_inputs(session, engine):
    feed = {name: engine.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    assert_array_equal(session.run(["sum"], feed)[0], A + B)
    assert_array_equal(session.run_with_ort_values(["sum"], feed)[0].numpy(), A + B)


def test_a_plain_buffer_is_written_without_a_copy(ours):
    buffer = np.empty_like(A)
    assert ours._run_into(FEED, [buffer, None], None)[0] is buffer


def test_buffers_that_are_strided_or_also_inputs(ours):
    a, strided = A.copy(), np.empty((3, 2), np.float32).T
    binding = bind_inputs(ours, {"a": a, "b": B})
    binding.bind_ortvalue_output("sum", onnxrule.OrtValue.ortvalue_from_numpy(a))
    binding.bind_ortvalue_output("product", onnxrule.OrtValue.ortvalue_from_numpy(strided))
    ours.run_with_iobinding(binding)
    assert_array_equal([a, strided], [A + B, A * B])


@pytest.mark.parametrize(("shape", "dtype"), [((1, 3), np.float32), ((3, 2), np.float32), ((2, 3), np.int32)])
def test_a_buffer_that_does_not_fit_is_refused_and_untouched(ours, shape, dtype):
    buffer = onnxrule.OrtValue.ortvalue_from_shape_and_type(shape, dtype)
    binding = bind_inputs(ours, FEED)
    binding.bind_ortvalue_output("sum", buffer)
    with pytest.raises(onnxrule.InvalidArgument, match=r"output 'sum': .* but the value is float32\[2, 3\]"):
        ours.run_with_iobinding(binding)
    assert not buffer.numpy().any()


def test_bad_bindings(ours):
    binding = bind_inputs(ours, FEED)
    for action, message in [
        (lambda: ours.run_with_iobinding(binding), "no output is bound"),
        (lambda: binding.bind_output("total"), "no output 'total'"),
        (lambda: binding.bind_output("sum", "cuda"), "must be 'cpu'"),
        (lambda: binding.bind_output("sum", buffer_ptr=A.ctypes.data), "needs an element type"),
        (lambda: binding.bind_input("a", "cpu", 0, np.float32, [2, 3], 0), "address 0x0"),
    ]:
        with pytest.raises(onnxrule.InvalidArgument, match=message):
            action()
