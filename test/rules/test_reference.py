import subprocess

from support.paths import ROOT


def test_the_operator_reference_is_current():
    generated = subprocess.run(["onnxgen", "docs"], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    is_current = (ROOT / "docs/operators.md").read_text() == generated
    assert is_current, "run `./dev run onnxgen docs > docs/operators.md`"
