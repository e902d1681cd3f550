import numpy as np

from support.differential import check, check_fails, integers, normal, op


def test_shared_heads_with_a_cache():
    q, k, v = normal(2, 3, 4 * 8), normal(2, 3, 2 * 8), normal(2, 3, 2 * 5)
    cache = normal(2, 2, 6, 8), normal(2, 2, 6, 5)
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    check(
        op.Attention(q, k, v, None, *cache, is_causal=1, outputs=3, **heads),
        op.Attention(q, k, v, normal(2, 1, 3, 9), *cache, scale=0.2, outputs=3, **heads),
        opset=23,
    )


def test_a_query_that_sees_no_key_gives_zeros():
    v, mask = normal(1, 1, 3, 4), np.array([[False, True], [False, False]])
    expected = np.stack([v[:, :, 1], np.zeros_like(v[:, :, 1])], axis=2)
    check(op.Attention(normal(1, 1, 2, 5), normal(1, 1, 3, 5), v, mask), opset=24, expected=[expected])


def test_refuses_heads_that_cannot_be_shared():
    attention = op.Attention(normal(1, 3, 2, 4), normal(1, 2, 2, 4), normal(1, 2, 2, 4))
    check_fails(attention, opset=23, match="3 heads of queries cannot share 2")


def test_rotary_embedding():
    cos, sin, positions = normal(9, 2), normal(9, 2), integers(0, 9, 2, 5)
    check(
        op.RotaryEmbedding(normal(2, 5, 3 * 6), cos, sin, positions, num_heads=3, rotary_embedding_dim=4),
        op.RotaryEmbedding(normal(2, 3, 5, 4), cos, sin, positions, interleaved=1),
        op.RotaryEmbedding(normal(2, 3, 5, 4), cos[positions], sin[positions]),
        opset=23,
    )
