import pytest

from fuzz.trial import trial_of


@pytest.mark.parametrize("seed", range(60))
def test_random_graph(seed):
    assert trial_of(seed, "cpu").judge() == ("passed", "")
