"""What a run of the benchmark found. Each list has an item for each engine: us, ONNX Runtime, and any other peer."""

import math
import statistics
from dataclasses import dataclass, field

from bench.footprint import Footprint


@dataclass
class Latency:
    label: str
    threads: int
    times: list[list[float]]
    # Of every engine, against ONNX Runtime.
    errors: list[float]
    correct: bool
    compile_seconds: float
    # The time that the model's products would take at the cores' peak: None if not measured, 0 if not in f32.
    peak_seconds: float | None = None

    @property
    def medians(self):
        return [statistics.median(times) for times in self.times]

    @property
    def tails(self):
        """The 99th percentiles. Of fewer than 100 runs, that is the slowest."""
        return [sorted(times)[math.ceil(0.99 * len(times)) - 1] for times in self.times]

    @property
    def speeds(self):
        """As multiples of ONNX Runtime's."""
        medians = self.medians
        return [medians[1] / median for median in medians]

    @property
    def lead(self):
        """Our speed as a multiple of the faster peer's."""
        ours, *peers = self.medians
        return min(peers) / ours


@dataclass
class Throughput:
    label: str
    callers: int
    rates: list[float]


@dataclass
class Costs:
    label: str
    compile_seconds: float
    bytes_beyond_weights: int
    footprints: list[Footprint]


@dataclass
class Results:
    engines: list[str]
    # Sentences on the versions and the machine.
    setting: list[str]
    latencies: list[Latency] = field(default_factory=list)
    throughputs: list[Throughput] = field(default_factory=list)
    costs: list[Costs] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
