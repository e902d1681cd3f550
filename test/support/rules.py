"""The database of the built-in rules."""

from functools import cache

from onnxrule.authoring.database import Database
from support.paths import ROOT

# The operators that the importer handles itself.
BUILT_IN = {("", "Constant")}


@cache
def database():
    return Database([ROOT / "rules"])


@cache
def operators():
    """The versions of each operator that models can use, oldest first, by (domain, name)."""
    return {key: op["versions"] for key, op in database().operators.items() if not op["internal"]}


def ruled_operators():
    return operators().keys() | BUILT_IN


def version_at(key, opset):
    version = database().version_at(key, opset)
    return None if version and (version["until"] or opset + 1) <= opset else version
