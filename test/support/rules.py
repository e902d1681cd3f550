"""The rule database, as `onnxgen dump` gives it."""

import json
import subprocess
from functools import cache

from support.paths import ROOT

# The operators that the importer handles itself.
BUILT_IN = {("", "Constant")}


@cache
def database():
    return json.loads(subprocess.run(["onnxgen", "dump", ROOT / "rules"], check=True, stdout=subprocess.PIPE).stdout)


def public_versions():
    return [version for version in database()["operators"] if not version["internal"]]


@cache
def ruled_operators():
    """The (domain, name) of each operator that models can use."""
    return {(version["domain"], version["name"]) for version in public_versions()} | BUILT_IN
