"""ONNX Runtime's own operators, against ONNX Runtime."""

import platform
from itertools import product

import numpy as np
import pytest

import onnxrule
from bench.cases import SMALL, build_case
from bench.cases.microsoft import CASES
from support.compare import difference
from support.differential import build, check, check_fails, const, integers, normal, uniform
from support.expressions import microsoft
from support.peer import peer_session


@pytest.mark.parametrize("name", CASES)
def test_typical_use(name):
    """Bytes may differ by a step, and ONNX Runtime alone quantizes an LSTM's activations."""
    built = build_case(name, SMALL)
    model = built.model.SerializeToString()
    expected = peer_session(model, optimize=False).run(None, built.feed)
    slack = 1 if expected[0].dtype == np.uint8 else 0.01 if "LSTM" in name else 1e-4
    for ours, theirs in zip(onnxrule.InferenceSession(model).run(None, built.feed), expected, strict=True):
        assert ours.dtype == theirs.dtype
        assert not difference(ours.astype(float), theirs.astype(float), 1e-4, slack)


def test_fused_products():
    flags = ("transA", "transB", "transBatchA", "transBatchB")
    results = [
        microsoft.FusedMatMul(normal(3, 3, 3, 3), normal(3, 3, 3, 3), alpha=0.5, **dict(zip(flags, values)))
        for values in product((0, 1), repeat=4)
    ]
    filters = const(normal(4, 2, 3))
    for name, parameters in {"Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4], "LeakyRelu": [0.2], "Tanh": None}.items():
        operands = normal(2, 2, 7), filters, normal(4), normal(2, 4, 5)
        results.append(microsoft.FusedConv(*operands, activation=name, activation_params=parameters))
    check(*results)


def test_norms():
    x, vector = normal(2, 3, 8), const(normal(8))
    skipped = microsoft.SkipLayerNormalization(x, normal(3, 8), vector, None, vector, outputs=4)
    simplified = microsoft.SkipSimplifiedLayerNormalization(x, normal(1, 3, 8), vector, vector, outputs=4)
    ids, table = integers(0, 9, 2, 3, dtype=np.int32), const(normal(9, 8))
    mask = np.int32([[1, 1, 0], [1, 0, 0]])
    embedded = microsoft.EmbedLayerNormalization(ids, mask, table, table, table, vector, vector, mask, ids, outputs=3)
    check(skipped[0], skipped[3], simplified[0], simplified[3], embedded)


def masks(queries, keys):
    flags = integers(0, 2, 2, queries, keys, dtype=np.int32)
    flags[..., 0] = 1
    return [None, np.int32([keys, 2]), flags[:, 0].copy(), flags]


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(unidirectional):
    x, weights, bias = normal(2, 3, 5), const(normal(5, 24)), const(normal(24))
    how = {"num_heads": 2, "unidirectional": unidirectional}
    check(
        [microsoft.Attention(x, weights, bias, mask, **how) for mask in masks(3, 3)],
        microsoft.Attention(x, weights, bias, None, None, normal(1, 2, 3, 3), qkv_hidden_sizes=[6, 6, 12], **how),
        microsoft.Attention(x, weights, bias, masks(3, 7)[2], normal(2, 2, 2, 4, 4), scale=0.3, outputs=2, **how),
    )


def test_attention_with_padding_on_the_left():
    check(microsoft.Attention(normal(2, 5, 4), normal(4, 12), normal(12), np.int32([5, 4, 2, 1]), num_heads=2))


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_attention(unidirectional):
    q, k, v, bias = normal(2, 3, 8), normal(2, 3, 8), normal(2, 3, 8), const(normal(24))
    how = {"num_heads": 2, "unidirectional": unidirectional}
    past = normal(2, 2, 4, 4), normal(2, 2, 4, 4)
    check(
        [microsoft.MultiHeadAttention(q, k, v, bias, mask, **how) for mask in masks(3, 3)],
        microsoft.MultiHeadAttention(q, k, v, None, None, normal(2, 1, 3, 7), *past, outputs=3, **how),
        microsoft.MultiHeadAttention(q, *past, bias, num_heads=2),
        microsoft.MultiHeadAttention(q, normal(2, 5, 8), normal(2, 5, 6), num_heads=2),
    )


def test_rotary_embedding():
    caches, positions = [const(normal(9, 4)), const(normal(9, 4))], integers(0, 9, 2, 3)
    check(
        microsoft.RotaryEmbedding(normal(2, 3, 16), positions, *caches),
        microsoft.RotaryEmbedding(normal(2, 2, 3, 8), np.array([4]), *caches, interleaved=1),
        microsoft.RotaryEmbedding(normal(2, 3, 24), positions, *caches, num_heads=2, rotary_embedding_dim=8),
    )


def grouped(length, totals, past, packed=False, extra=(), **attributes):
    batch = len(totals)
    new = [normal(batch, length, heads * 16) for heads in (4, 2, 2)]
    if packed:
        new = [np.concatenate(new, -1), None, None]
    cache = [normal(batch, 2, past, 16) for _ in range(2)]
    lengths = [np.int32(totals) - 1, np.array(max(totals), np.int32)]
    angles = [const(uniform(-1, 1, 12, 8)) if attributes.get("do_rotary") else None for _ in range(2)]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return microsoft.GroupQueryAttention(*new, *cache, *lengths, *angles, *extra, outputs=3, **heads, **attributes)


@pytest.mark.parametrize(("length", "totals", "past"), [(4, [4, 4], 0), (1, [6, 3], 5), (3, [7], 4), (1, [4], 9)])
def test_group_query_attention(length, totals, past):
    results = [
        grouped(length, totals, past, do_rotary=1),
        grouped(length, totals, past, packed=True, do_rotary=1, rotary_interleaved=1, local_window_size=2),
        grouped(length, totals, past, softcap=1.5, scale=0.4, smooth_softmax=1),
        grouped(length, totals, past, extra=[None, normal(1, 4, length, max(totals)), normal(4)]),
    ]
    # Past a sequence's end the cache is unspecified.
    is_full = min(totals) == past + length
    check(*(each if is_full else each[0] for each in results))


def test_lengths_beyond_the_cache():
    check_fails(grouped(1, [9], 5), match="seqlens_k does not agree")


def coded(rows, depth, columns, bits, block, zeros=None, dtype=np.float32, **attributes):
    blocks = -(-depth // block)
    codes = integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8)
    zero_points = {
        None: None,
        "coded": const(integers(0, 256, columns, -(-blocks * bits // 8), dtype=np.uint8)),
        "real": const(uniform(0, 15, columns, blocks, dtype=dtype)),
    }[zeros]
    operands = const(codes), const(uniform(-0.1, 0.1, columns, blocks, dtype=dtype)), zero_points, None
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block} | attributes
    x = normal(*rows, depth, dtype=dtype)
    if attributes:  # bytes hold these exactly
        x = integers(-127, 128, *rows, depth).astype(dtype) / 64
        x[..., ::block] = 127 / 64
    return microsoft.MatMulNBits(x, *operands, normal(columns, dtype=dtype), **sizes)


def test_coded_products():
    check(
        coded([2, 7], 96, 70, 4, 32),
        coded([1], 40, 17, 4, 16, "coded"),
        coded([3], 200, 33, 4, 128, "real"),
        coded([5], 64, 20, 8, 32, "coded"),
        coded([2], 64, 5, 2, 16),
        atol=5e-4,
    )
    check(coded([3], 64, 20, 4, 32, dtype=np.float16), rtol=1e-2, atol=2e-2, modes=["static"])


@pytest.mark.parametrize("cpu", ["native", "x86-64-v2", "x86-64"] if platform.machine() == "x86_64" else ["native"])
def test_coded_products_of_bytes(cpu):
    cases = [
        ([2, 7], 96, 70, 4, 32),
        ([1], 40, 17, 4, 16, "coded"),
        ([3], 200, 33, 4, 128, "real"),
        ([2], 64, 9, 2, 32),
    ]
    check([coded(*case, accuracy_level=4) for case in cases], atol=5e-4, cpu=cpu)


def test_codes_stay_packed(tmp_path):
    model, library = tmp_path / "model.onnx", tmp_path / "model.so"
    model.write_bytes(build([coded([1], 1024, 1536, 4, 32)], 22, 5).model.SerializeToString())
    onnxrule.compile_model(model, library)
    assert library.stat().st_size < model.stat().st_size + 200_000


def test_coded_tables():
    codes, indices = const(integers(0, 256, 6, 24, dtype=np.uint8)), np.array([[5, -1], [0, 2]])
    zero_points = const(integers(0, 256, 6, 2, dtype=np.uint8))
    check(
        microsoft.GatherBlockQuantized(codes, indices, const(normal(6, 3)), zero_points, block_size=16),
        microsoft.GatherBlockQuantized(codes, indices, const(normal(6, 2)), zero_points, block_size=16, bits=8),
    )
