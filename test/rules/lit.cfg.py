"""Runs `onnxgen test` on each rule file: on the CPU, or with `--param targets=all` on every target."""

import os
from pathlib import Path

import lit.formats

options = "" if lit_config.params.get("targets") == "all" else "--target=cpu"

config.name = "rules"
config.test_format = lit.formats.ShTest(preamble_commands=[f"onnxgen test {options} --jobs=1 %s"])
config.test_source_root = str(Path(__file__).parents[2] / "rules")
config.test_exec_root = str(Path(config.build, "test/rules"))
# The drivers that `./dev` selects.
config.environment = {**os.environ, **config.environment}
