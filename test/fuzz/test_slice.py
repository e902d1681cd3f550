"""The start of each long run of `./dev fuzz`."""

import pytest

from fuzz.damaged import damaged_case, outcome_of
from fuzz.threads import stress
from fuzz.trial import FAULTS, trial_of


def test_random_graphs():
    verdicts = {seed: trial_of(seed, "cpu").judge() for seed in range(100)}
    assert not {seed: verdict for seed, verdict in verdicts.items() if verdict[0] in FAULTS}
    assert sum(verdict == "passed" for verdict, _ in verdicts.values()) >= 95


@pytest.mark.parametrize("start", [0, 100])
def test_damaged_models(start):
    verdicts = {outcome_of(*damaged_case(seed))[0] for seed in range(start, start + 100)}
    assert verdicts == {"ran", "refused", "failed to run"}


def test_threads(tmp_path):
    assert stress(tmp_path, 20_000, is_sanitized=False) == 0
