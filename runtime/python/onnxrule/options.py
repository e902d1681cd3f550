"""ONNX Runtime's option classes, so that code written for it runs unchanged."""

from dataclasses import dataclass, field
from enum import IntEnum


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """ORT_DISABLE_ALL compiles at -O0, and every other level optimizes fully. 0 threads is one for each CPU."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    dims: dict[str, int] = field(default_factory=dict)

    # These tune an interpreter, and mean nothing to a compiled model.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    config: dict[str, str] = field(default_factory=dict)

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        self.dims[name] = value

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self.config[key]


@dataclass(slots=True)
class RunOptions:
    """`timeout` is the seconds that each run may take. Setting `terminate` stops the runs that use these options."""

    timeout: float | None = None
    # The C int that runs watch.
    _flag: bytearray = field(default_factory=lambda: bytearray(4), init=False, repr=False)

    # A run logs nothing.
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    @property
    def terminate(self) -> bool:
        return any(self._flag)

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._flag[0] = bool(value)

    def _limits(self) -> tuple[bytearray, int]:
        """The flag, and the timeout as the C API takes it."""
        return self._flag, 0 if self.timeout is None else int(max(1, min(self.timeout * 1e9, 2**62)))


def set_default_logger_severity(level: int) -> None:
    """Without effect, since nothing is logged."""


def set_default_logger_verbosity(level: int) -> None:
    """Without effect, since nothing is logged."""


def disable_telemetry_events() -> None:
    """Without effect, since there are none."""
