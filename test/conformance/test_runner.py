"""The runner must be able to fail."""

import os
import signal
import time

import numpy as np
import pytest

from conformance.cases import cases_of, data_sets_of
from conformance.errata import erratum
from conformance.sampling import draw_of, sampling_difference
from conformance.workers import run_all
from support.compare import difference
from support.differential import rng


def misbehave(job):
    if job == "die":
        os.kill(os.getpid(), signal.SIGTERM)
    if job == "hang":
        time.sleep(600)
    return "passed", job


def test_goes_on_after_a_crash_and_a_hang():
    verdicts = {job: verdict for job, (verdict, _) in run_all(misbehave, ["a", "die", "hang", "b", "c"], 2, 5)}
    assert verdicts == {"a": "passed", "die": "crashed", "hang": "hung", "b": "passed", "c": "passed"}


@pytest.mark.parametrize(
    ("actual", "reason"),
    [
        (np.float32([1, np.nan, np.inf]), None),
        (np.float32([1.01, np.nan, np.inf]), "output 0 at [0] is 1.01, expected 1.0 (1 of 3 differ)"),
        (np.float32([1, 0, -np.inf]), "output 0 at [1] is 0.0, expected nan (2 of 3 differ)"),
        (np.float64([1, np.nan, np.inf]), "output 0 has type float64, expected float32"),
        (np.float32([[1, np.nan, np.inf]]), "output 0 has shape [1, 3], expected [3]"),
        (None, "output 0 is a NoneType, expected a ndarray"),
    ],
)
def test_difference(actual, reason):
    assert difference([actual], [np.float32([1, np.nan, np.inf])]) == reason


@pytest.fixture(scope="module")
def random_cases():
    found = {}
    for case in cases_of("node"):
        model = case.model()
        feed, expected = data_sets_of(case, model)[0]
        if draw := draw_of(model, feed):
            found[case.name] = model, feed, expected, draw
    return found


def test_only_ten_cases_are_judged_by_distribution(random_cases):
    assert len(random_cases) == 10


@pytest.mark.parametrize(("bias", "accepted"), [(0, True), (0.15, False)])
def test_notices_a_wrong_distribution(random_cases, bias, accepted):
    def dropout(model, feed):
        mask = rng.random(feed["x"].shape) >= feed["r"] + bias
        return [mask * feed["x"] / (1 - feed["r"]), mask]

    assert (sampling_difference(dropout, *random_cases["test_training_dropout_mask"]) is None) == accepted


def test_an_erratum_excuses_only_the_correct_result():
    (case,) = (case for case in cases_of("node") if case.name == "test_dft_inverse")
    feed, expected = data_sets_of(case, case.model())[0]
    spectrum = np.fft.ifft(feed["x"].astype(np.float64).view(np.complex128), axis=1)
    exact = np.concatenate([spectrum.real, spectrum.imag], axis=-1).astype(np.float32)
    assert difference([exact], expected, case.test.rtol, case.test.atol)
    assert erratum(case, [exact], expected)
    assert not erratum(case, [exact + np.float32(1e-6)], expected)
