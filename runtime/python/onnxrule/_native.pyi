from collections.abc import Mapping, Sequence
from typing import Any

from onnxrule.options import RunOptions

# The name, the kinds from the outermost in, the element type, a map's key type, and the shape.
_Port = tuple[str, list[int], int, int, list[int | str | None]]

class Session:
    def __init__(self, path: bytes, threads: int, /) -> None: ...
    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]: ...
    def _ports(self) -> tuple[list[_Port], list[_Port]]: ...
