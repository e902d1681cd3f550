"""One library of the trained sentence encoder serves every batch size and sentence length."""

import numpy as np
import pytest

import onnxrule
from models.demo import QUESTION, SENTENCES
from models.sources import TOLERANCE, embeddings, encoder_path, tokenize
from support.compare import relative_error
from support.peer import peer_session


@pytest.fixture(scope="module")
def ours():
    return onnxrule.InferenceSession(encoder_path(), threads=2)


@pytest.fixture(scope="module")
def oracle():
    return peer_session(encoder_path(), optimize=False)


@pytest.mark.parametrize(
    ("batch", "length"), [(1, 1), (1, 2), (1, 16), (2, 7), (3, 33), (5, 1), (17, 24), (4, 129), (1, 512)]
)
def test_matches_onnx_runtime(ours, oracle, batch, length):
    # Each text is longer than the one before, so the shorter ones end in padding.
    texts = [" ".join((SENTENCES * 10)[k : k + max(1, (k + 1) * length // batch // 4)]) for k in range(batch)]
    feed = {name: tokens[:, :length] for name, tokens in tokenize(texts).items()}
    assert feed["input_ids"].shape == (batch, length)
    assert relative_error(ours.run(None, feed), oracle.run(None, feed)) < TOLERANCE


def test_finds_the_related_sentence(ours):
    feed = tokenize([QUESTION, *SENTENCES])
    question, *sentences = embeddings(ours.run(None, feed)[0], feed)
    assert np.argmax(np.array(sentences) @ question) == 0
