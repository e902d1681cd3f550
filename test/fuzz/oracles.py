"""What ONNX Runtime and ONNX's reference make of a model, and whether two results agree."""

import warnings

import numpy as np
import onnx
from ml_dtypes import bfloat16
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as peer_errors

from support.compare import difference, is_float
from support.peer import peer_session

# The reference loops in Python over some operators' elements.
MAX_REFERENCE_ELEMENTS = 3000


class Unsuitable(Exception):
    """The proposed node has no operand, is not valid, or has no result that can be trusted."""


def tolerance_of(dtype):
    return 0.06 if dtype == bfloat16 else 0.01 if dtype == np.float16 else 3e-4


def disagreement(actual, expected, tolerance):
    """Floats may differ by a share of their output's largest, since sums cancel."""
    for number, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        sizes = np.abs(theirs.astype(np.float64)) if is_float(theirs.dtype) else np.zeros(0)
        scale = float(sizes[np.isfinite(sizes)].max(initial=1))
        if found := difference(np.asarray(ours), theirs, 3 * tolerance, tolerance * scale, f"output {number}"):
            return found
    return None


def run_peer(model, feed):
    """None if it has no kernel, or cannot pass a type to NumPy."""
    has_numpy_types = all(array.dtype.type.__module__ == "numpy" for array in feed.values())
    try:
        return peer_session(model.SerializeToString(), optimize=False).run(None, feed) if has_numpy_types else None
    except peer_errors.NotImplemented:
        return None
    except Exception as error:  # its errors have no base of their own
        if "No corresponding Numpy type" in str(error) or "is under development" in str(error):
            return None
        raise Unsuitable from error


def run_reference(model, feed):
    """None if it fails, which it does on much that is valid."""
    try:
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(model).run(None, feed)
        if not all(isinstance(result, np.ndarray | np.generic) for result in results):
            return None
        arrays = map(np.asarray, results)
        return [array.astype(str).astype(object) if array.dtype.kind in "UO" else array for array in arrays]
    except Exception:  # it raises anything
        return None


def only_tensor(results):
    if results is None or not isinstance(results[0], np.ndarray):
        raise Unsuitable
    return results[0]


def peer_result(built):
    return only_tensor(run_peer(built.model, built.feed))


def inferred_type(model):
    """Of the output, if the model is valid and that is a tensor."""
    try:
        output = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph.output[0]
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise Unsuitable from error
    if output.type.WhichOneof("value") not in (None, "tensor_type"):
        raise Unsuitable
    code = output.type.tensor_type.elem_type
    return code and onnx.helper.tensor_dtype_to_np_dtype(code)


def agreed_result(built, *, one_will_do=False):
    """The result on which the two agree, or that of the only one which has the operator."""
    dtype = inferred_type(built.model)
    theirs = run_peer(built.model, built.feed)
    sizes = [array.size for array in built.feed.values()] + [only_tensor(theirs).size if theirs else 0]
    if theirs and one_will_do:
        return theirs[0]
    if max(sizes) > MAX_REFERENCE_ELEMENTS:
        raise Unsuitable
    reference = run_reference(built.model, built.feed)
    result = only_tensor(theirs or reference)
    if (dtype and result.dtype != dtype) or (reference and disagreement(reference, [result], tolerance_of(dtype) / 3)):
        raise Unsuitable
    return result
