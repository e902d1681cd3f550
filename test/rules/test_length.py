from dsl.figures import rule_lengths


def test_gather_nd_stays_short():
    assert 10 < rule_lengths()["", "GatherND"] <= 25
