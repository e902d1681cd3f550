from dsl.mutations import try_mutations


def test_whatever_is_accepted_builds():
    """The first of those that `./dev rules` tries."""
    assert try_mutations(range(40)).keys() == {"refused", "built"}
