"""Every `example` of the rules holds, with its operands as constants, as inputs, and as inputs with unknown dims."""

from collections import defaultdict
from pathlib import Path

import pytest

from support.examples import check_examples
from support.paths import ROOT
from support.rules import database, ruled_operators

EXAMPLES = defaultdict(list)
for example in database()["examples"]:
    if (example["domain"], example["operator"]) in ruled_operators():  # no model can name an internal operator
        EXAMPLES[str(Path(example["file"]).relative_to(ROOT / "rules").with_suffix(""))].append(example)


@pytest.mark.parametrize("mode", ["constant", "static", "unknown"])
@pytest.mark.parametrize("family", EXAMPLES)
def test_examples(family, mode):
    if reports := check_examples(EXAMPLES[family], mode):
        pytest.fail("\n".join(reports), pytrace=False)
