"""Signal processing and strings."""

import numpy as np
from onnx import TensorProto

from support.differential import const, integers, normal, op, rng
from support.expressions import call

VOCABULARY = [f"Word{k}" for k in range(1000)]


def words(*shape):
    return rng.choice(VOCABULARY, shape).astype(object)


def sentences(s):
    return np.array([" ".join(row) for row in words(s(2, 500), 12)], object)


def count_grams(s):
    pool = [*VOCABULARY, *(word for pair in dict.fromkeys(map(tuple, words(1000, 2))) for word in pair)]
    grams = {"ngram_counts": [0, 1000], "ngram_indexes": range(1000 + (len(pool) - 1000) // 2), "pool_strings": pool}
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    return op.TfIdfVectorizer(words(s(1, 64), s(12, 200)), mode="TF", **lengths, **grams)


WINDOWS = ("BlackmanWindow", "HammingWindow", "HannWindow")
CASES = {
    **{name: lambda s, name=name: call(name, np.int64(s(400, 16384))) for name in WINDOWS},
    "DFT": lambda s: op.DFT(normal(s(1, 64), s(64, 1024), 2)),
    "DFT of another length": lambda s: op.DFT(normal(s(1, 32), s(60, 1000), 1), onesided=1),
    "STFT": lambda s: op.STFT(normal(1, s(1024, 48000), 1), 160, const(np.hanning(512).astype(np.float32))),
    "MelWeightMatrix": lambda s: op.MelWeightMatrix(np.int64(s(16, 128)), s(256, 2048), 16000, 20.0, 7600.0),
    "Cast to strings": lambda s: op.Cast(integers(0, 10**6, s(8, 10000)), to=TensorProto.STRING),
    "Cast from strings": lambda s: op.Cast(normal(s(8, 10000)).astype(str).astype(object), to=TensorProto.FLOAT),
    "StringConcat": lambda s: op.StringConcat(words(s(8, 10000)), words(s(8, 10000))),
    "StringSplit": lambda s: op.StringSplit(sentences(s), outputs=2),
    "StringNormalizer": lambda s: op.StringNormalizer(
        words(s(8, 10000)), case_change_action="LOWER", stopwords=VOCABULARY[:100], is_case_sensitive=1, locale="C"
    ),
    "RegexFullMatch": lambda s: op.RegexFullMatch(sentences(s), pattern=r"(Word\d+ )*Word\d*7"),
    "TfIdfVectorizer": count_grams,
}
