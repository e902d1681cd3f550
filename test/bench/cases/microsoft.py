"""ONNX Runtime's own operators."""

import numpy as np

from bench.cases.networks import SAME, SIGNED, UNSIGNED, byte_image, byte_weights, filters
from bench.cases.size import weights
from support.differential import const, integers, normal, op, uniform
from support.expressions import microsoft

STEP = const(np.float32(0.05))


def sentence(s):
    return normal(1, s(8, 128), s.width)


def vector(s, count=1):
    return const(normal(count * s.width))


def byte_tokens(s):
    return s.integers(0, 128, np.uint8)


def quantized(operator, *operands, **attributes):
    """The result's scale leaves no ties, which rounding errors would break either way."""
    scaled = [each for operand in operands for each in (operand, STEP, UNSIGNED)]
    return getattr(microsoft, operator)(*scaled, 0.0537, UNSIGNED, **attributes)


def angles(s):
    return [const(uniform(-1, 1, 512, s.width // 8)) for _ in range(2)]


def decoding_step(s):
    size, past = s.width // 4, s(7, 255)
    new = [normal(1, 1, heads * size) for heads in (4, 2, 2)]
    cache = [normal(1, 2, past, size) for _ in range(2)]
    lengths = [np.int32([past]), np.array(past + 1, np.int32)]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return microsoft.GroupQueryAttention(*new, *cache, *lengths, *angles(s), do_rotary=1, outputs=3, **heads)


def coded_product(s):
    codes = const(integers(0, 256, 4 * s.width, s.width // 32, 16, dtype=np.uint8))
    scales = const(uniform(0, 0.01, 4 * s.width, s.width // 32))
    return microsoft.MatMulNBits(normal(s(1, 32), s.width), codes, scales, K=s.width, N=4 * s.width, block_size=32)


def coded_table(s):
    codes, scales = (
        const(integers(0, 256, 1000, s.width // 2, dtype=np.uint8)),
        const(uniform(0, 1, 1000, s.width // 32)),
    )
    return microsoft.GatherBlockQuantized(codes, integers(0, 1000, s.rows), scales, block_size=32)


def embedding(s):
    ids, table = integers(0, 1000, 1, s.rows, dtype=np.int32), const(normal(1000, s.width))
    return microsoft.EmbedLayerNormalization(ids, None, table, table, None, vector(s), vector(s), outputs=2)[0]


def quantized_lstm(s):
    hidden, scale = s(16, 256), [const(np.float32([0.002])), const(np.int8([0]))]
    W, R = (byte_weights(1, hidden, 4 * hidden) for _ in range(2))
    return microsoft.DynamicQuantizeLSTM(normal(s(4, 50), 1, hidden), W, R, *[None] * 5, *scale * 2, hidden_size=hidden)


CASES = {
    "Gelu microsoft": lambda s: microsoft.Gelu(s.tokens()),
    "BiasGelu": lambda s: microsoft.BiasGelu(s.tokens(), vector(s)),
    "FastGelu": lambda s: microsoft.FastGelu(s.tokens(), vector(s)),
    "QuickGelu": lambda s: microsoft.QuickGelu(s.tokens()),
    "FusedMatMul": lambda s: microsoft.FusedMatMul(s.tokens(), s.tokens(), transB=1, alpha=0.01),
    "FusedGemm": lambda s: microsoft.FusedGemm(s.tokens(), weights(s.width, s.width), vector(s), activation="Relu"),
    "FusedConv": lambda s: microsoft.FusedConv(s.image(), filters(s), activation="Relu", **SAME),
    "SimplifiedLayerNormalization": lambda s: op.SimplifiedLayerNormalization(s.tokens(), vector(s)),
    "SkipLayerNormalization": lambda s: microsoft.SkipLayerNormalization(s.tokens(), s.tokens(), vector(s), vector(s)),
    "SkipSimplifiedLayerNormalization": lambda s: microsoft.SkipSimplifiedLayerNormalization(
        s.tokens(), s.tokens(), vector(s)
    ),
    "EmbedLayerNormalization": embedding,
    "Attention microsoft": lambda s: microsoft.Attention(
        sentence(s), const(normal(s.width, 3 * s.width) / 32), vector(s, 3), num_heads=4
    ),
    "QAttention": lambda s: microsoft.QAttention(
        byte_tokens(s)[None], byte_weights(s.width, 3 * s.width), vector(s, 3), 1e-3, STEP, None, UNSIGNED, num_heads=4
    ),
    "MultiHeadAttention": lambda s: microsoft.MultiHeadAttention(sentence(s), sentence(s), sentence(s), num_heads=4),
    "GroupQueryAttention": decoding_step,
    "RotaryEmbedding microsoft": lambda s: microsoft.RotaryEmbedding(sentence(s), np.array([3]), *angles(s)),
    "MatMulNBits": coded_product,
    "GatherBlockQuantized": coded_table,
    "QLinearAdd": lambda s: quantized("QLinearAdd", byte_tokens(s), byte_tokens(s)),
    "QLinearMul": lambda s: quantized("QLinearMul", byte_tokens(s), byte_tokens(s)),
    "QLinearSigmoid": lambda s: quantized("QLinearSigmoid", byte_tokens(s)),
    "QLinearLeakyRelu": lambda s: quantized("QLinearLeakyRelu", byte_tokens(s)),
    # ONNX Runtime rounds the inverse of the result's scale down to an integer.
    "QLinearSoftmax": lambda s: microsoft.QLinearSoftmax(byte_tokens(s), STEP, UNSIGNED, 1 / 256, UNSIGNED, opset=13),
    "QLinearGlobalAveragePool": lambda s: quantized("QLinearGlobalAveragePool", byte_image(s)),
    "QLinearAveragePool": lambda s: quantized("QLinearAveragePool", byte_image(s), kernel_shape=[3, 3], strides=[2, 2]),
    "QLinearConcat": lambda s: microsoft.QLinearConcat(
        STEP, UNSIGNED, byte_image(s), STEP, UNSIGNED, byte_image(s), 0.03, UNSIGNED, axis=1
    ),
    "QGemm": lambda s: microsoft.QGemm(byte_tokens(s), STEP, UNSIGNED, byte_weights(s.width, s.width), 1e-3, SIGNED),
    "MatMulIntegerToFloat": lambda s: microsoft.MatMulIntegerToFloat(
        byte_tokens(s), byte_weights(s.width, s.width), STEP, 1e-3, UNSIGNED
    ),
    "DynamicQuantizeMatMul": lambda s: microsoft.DynamicQuantizeMatMul(
        s.tokens(), byte_weights(s.width, s.width), 1e-3
    ),
    "DynamicQuantizeLSTM": quantized_lstm,
}
