"""Pack, Unpack and DequantizePacked. Only the newest onnx release has them, so `./dev newest` adds its evaluator."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from support.differential import build, check, integers, op

FORMATS = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24)},
    **{"q8_0": (32, 34), "q8_1": (32, 36), "iq4_nl": (32, 18), "mxfp4": (32, 17), "nvfp4": (64, 36)},
    **{f"q{bits}_k": (256, size) for bits, size in {2: 84, 3: 110, 4: 144, 5: 176, 6: 210, 8: 292}.items()},
    **{f"iq{name}": (256, size) for name, size in {"1_s": 50, "1_m": 56, "2_xxs": 66, "2_xs": 74, "2_s": 82}.items()},
    **{"iq3_xxs": (256, 98), "iq3_s": (256, 110), "iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66)},
}


def test_bits_lie_end_to_end():
    codes = {bits: integers(0, 2**bits, 2, 21, dtype=np.uint8) for bits in range(1, 9)}
    streams = [np.unpackbits(x[..., None], -1, bits, "little").reshape(2, -1) for bits, x in codes.items()]
    expected = [np.packbits(stream, -1, "little") for stream in streams]
    check([op.Pack(x, bits=bits) for bits, x in codes.items()], expected=expected, opset=29)


def test_unpack_undoes_pack():
    x, results = integers(0, 3, 23, 2, dtype=np.uint8), []
    for how in ({"bits": 3}, {"radix": 3, "group_size": 5}, {"radix": 5, "group_size": 19}):
        for word in (onnx.TensorProto.UINT8, onnx.TensorProto.UINT32):
            results.append(op.Unpack(op.Pack(x, axis=0, output_type=word, **how), np.array(23), axis=0, **how))
    check(results, expected=[x] * len(results), opset=29, modes=["static"])


def decoded(blocks):
    return [
        op.DequantizePacked(
            integers(0, 256, blocks * size, dtype=np.uint8), format=f"gguf:{name}", shape=[blocks, count]
        )
        for name, (count, size) in FORMATS.items()
    ]


@pytest.mark.skipif(not onnx.defs.has("DequantizePacked"), reason="runs in ./dev newest")
def test_formats():
    results = decoded(300)
    built = build([results], 29, 5)
    with np.errstate(all="ignore"):
        expected = ReferenceEvaluator(built.model).run(None, built.feed)
    check(results, expected=expected, opset=29, modes=["static"])
