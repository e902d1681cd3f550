import numpy as np
import pytest
from onnx import TensorProto

from support.differential import check, check_fails, dynamic, integers, op, rng


def strings(values):
    return dynamic(np.array(values, dtype=object))


def random_strings(alphabet, *shape):
    texts = ["".join(rng.choice(list(alphabet), rng.integers(1, 9))) for _ in range(np.prod(shape))]
    return np.array(texts, dtype=object).reshape(shape)


def test_concat_keeps_equal_text_equal():
    left, right = random_strings("aé", 40, 1), random_strings("aé", 30)
    joined = op.StringConcat(strings(left), strings(right))
    check(joined, op.Equal(joined, op.StringConcat(strings(right), strings(left))))


def test_split_agrees_with_python():
    texts = random_strings("ab \t", 6, 5)
    texts[0, :2] = ["", "  "]
    results, expected = [], []
    for delimiter, most in [(None, None), ("", 1), (None, 0), ("a", None), ("ab", 1), (" ", 2)]:
        results.append(op.StringSplit(strings(texts), delimiter=delimiter, maxsplit=most, outputs=2))
        limit = -1 if most is None else most
        rows = [text.split(delimiter, limit) if delimiter else text.strip().split(None, limit) for text in texts.flat]
        width = max(map(len, rows))
        expected.append(np.array([row + [""] * (width - len(row)) for row in rows], object).reshape(6, 5, width))
        expected.append(np.array([len(row) for row in rows]).reshape(6, 5))
    check(*results, expected=expected)


def test_normalizer_knows_unicode():
    words = strings([["ÉTÉ", "Straße", "ⱥ", "", "Жук", "été"]])
    check(
        op.StringNormalizer(words, stopwords=["Été"], case_change_action="LOWER"),
        op.StringNormalizer(words, stopwords=["ÉTÉ", "Straße"], is_case_sensitive=1, case_change_action="UPPER"),
        op.StringNormalizer(strings(np.empty(0))),
        expected=[np.array(row, object) for row in [[["straße", "ⱥ", "", "жук"]], [["Ⱥ", "", "ЖУК", "ÉTÉ"]], [""]]],
    )


def test_regular_expressions():
    texts = strings(random_strings("abЖ1", 200))
    check(*(op.RegexFullMatch(texts, pattern=pattern) for pattern in [r"(a|b)+.*", r"\p{Cyrillic}\w*", r"(?i)[AB]{2}"]))
    check_fails(op.RegexFullMatch(texts, pattern=r"(a)\1"), match="is not valid")


@pytest.mark.parametrize("dtype", [np.int32, object])
def test_tf_idf(dtype):
    grams = [np.unique(integers(0, 5, 12, n), axis=0) for n in (1, 2, 3)]
    pool = np.concatenate([rng.permutation(group).ravel() for group in grams])
    count = sum(map(len, grams))

    def tokens(array):
        return array.astype(str).astype(object) if dtype is object else array.astype(dtype)

    shared = {
        "ngram_counts": np.cumsum([0, grams[0].size, grams[1].size]).tolist(),
        "ngram_indexes": list(range(count)),
        "weights": rng.random(count).tolist(),
        "pool_strings" if dtype is object else "pool_int64s": tokens(pool).tolist(),
    }
    cases = [((3, 20), "TF", 1, 3, 2), ((30,), "IDF", 2, 2, 0), ((2, 9), "TFIDF", 2, 3, 40), ((2, 1), "TF", 2, 3, 1)]
    check(
        *(
            op.TfIdfVectorizer(
                dynamic(tokens(integers(0, 6, *shape))),
                mode=mode,
                min_gram_length=low,
                max_gram_length=high,
                max_skip_count=skips,
                **shared,
            )
            for shape, mode, low, high, skips in cases
        )
    )


def test_numbers_as_text():
    numbers = [
        np.array([0.1, 314.15927, 1e6, -0.0, 1e-45, 3e38, np.nan, np.inf, -np.inf], np.float32),
        np.array([0.1, 0.1 + 0.2, 5e-324]),
        np.array([-(2**63), 2**63 - 1]),
        np.array([2**64 - 1], np.uint64),
    ]
    texts = [
        ["0.1", "314.15927", "1000000", "-0", "1e-45", "3e+38", "NaN", "INF", "-INF"],
        ["0.1", "0.30000000000000004", "5e-324"],
        ["-9223372036854775808", "9223372036854775807"],
        ["18446744073709551615"],
    ]
    texts = [np.array(row, object) for row in texts]
    codes = [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.UINT64]
    check(*(op.Cast(row, to=TensorProto.STRING) for row in numbers), expected=texts)
    check(*(op.Cast(row, to=code) for row, code in zip(texts, codes, strict=True)), expected=numbers, rtol=0, atol=0)


def test_text_as_numbers():
    check(
        op.Cast(strings(["+inf", "nAn", " 1E8\n", ".5"]), to=TensorProto.FLOAT),
        op.Cast(strings(["100.5", "-1e3", "1e30", "007"]), to=TensorProto.INT64),
        expected=[np.array([np.inf, np.nan, 1e8, 0.5], np.float32), np.array([100, -1000, 2**63 - 1, 7])],
    )
    check_fails(op.Cast(strings(["1", "1,5"]), to=TensorProto.FLOAT), match="'1,5' is not a number")
