"""Models in the form of a rewrite's pattern, and random changes to them."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from onnxrule.authoring.compare import Array, is_float
from onnxrule.authoring.database import Database, Json, dtype_of, port_at, required_results
from onnxrule.authoring.examples import attributes_of
from onnxrule.authoring.graphs import Leaf, Node, Result

LARGEST_TENSOR = 100_000
# Drawing each element of a large tensor would take most of the search's time. This is a prime.
PERIOD = 4099
# How often each element type is drawn. Other types come up only where an operand admits none of these.
TYPE_WEIGHTS = {"f32": 12, "i8": 4, "u8": 4, "i64": 2, "i32": 1, "f64": 1, "f16": 1, "bool": 1}
SMALL_DIMS = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8]
CHANGES = ["type", "shape", "shape", "dim", "dim", "dims", "axis", "rank", "presence", "values", "values", "twin"]
RANDOM_FILLS = ["random", "random", "positive", "small"]


@dataclass(frozen=True)
class Operand:
    type: str
    shape: tuple[int, ...]
    seed: int
    # One of RANDOM_FILLS, or the elements, which repeat as needed.
    fill: str | tuple[float, ...] = "random"
    is_constant: bool = False
    is_present: bool = True

    @cached_property
    def array(self) -> Array:
        dtype, generator = dtype_of(self.type), np.random.default_rng(self.seed)
        values: Array
        if isinstance(self.fill, tuple):
            values = np.resize(self.fill, self.shape)
        elif is_float(dtype):
            values = np.resize(generator.standard_normal(min(PERIOD, math.prod(self.shape)), np.float32), self.shape)
            values = values if self.fill == "random" else (abs(values) + 0.1) * (0.02 if self.fill == "small" else 1)
        else:  # wider integers tend to be indices and sizes
            is_data = self.type in ("i8", "u8") or self.fill == "small"
            values = generator.integers(0, 256 if is_data else 2, self.shape) + (self.fill == "positive")
        values = np.asarray(values)
        return (values.astype(str) if dtype.hasobject else values if is_float(dtype) else values.astype(int)).astype(
            dtype
        )


@dataclass(frozen=True)
class Sample:
    operands: tuple[Operand, ...]
    # For each call. "output_count" is among them.
    attributes: tuple[dict[str, Json], ...]

    def size(self) -> int:
        return sum(math.prod(one.shape) for one in self.operands if one.is_present)


@dataclass
class Slot:
    """An operand that the pattern leaves open."""

    pattern: Json
    port: Json
    call: int


@dataclass
class Call:
    pattern: Json
    version: Json
    # ("call", position) or ("slot", position).
    operands: list[tuple[str, int]]


class Pattern:
    def __init__(self, database: Database, rewrite: Json, chance: random.Random) -> None:
        self.database, self.chance = database, chance
        self.slots: list[Slot] = []
        # Operands come before the calls that use them.
        self.calls: list[Call] = []
        self.named: dict[str, tuple[str, int]] = {}
        self.aliases: dict[str, Json] = {}
        self.find_aliases(rewrite["pattern"])
        self.add_call(rewrite["pattern"])
        # What the condition compares with is likely to matter.
        numbers = [number for number in rewrite["numbers"] if 1e-4 <= number <= 1e3]
        self.dims = sorted({16, 32, *(int(number) + k for number in numbers for k in (0, 1) if number >= 8)})
        self.values = [0, 0, 1, 1, 2, -1, *numbers]

    def find_aliases(self, pattern: Json) -> None:
        if "operator" in pattern and pattern["name"]:
            self.aliases[pattern["name"]] = pattern
        for operand in pattern.get("operands", ()):
            self.find_aliases(operand)

    def add_call(self, pattern: Json) -> tuple[str, int]:
        version = self.database.version_at((pattern["domain"], pattern["operator"]))
        listed = list(pattern["operands"])
        if listed and listed[-1].get("variadic"):
            rest = {**listed.pop(), "name": None}
            ports = version["operands"]
            for k in range(len(listed), max(len(ports), len(listed) + 1) + 2 * ports[-1]["variadic"]):
                listed.append({**rest, "optional": k >= len(ports) or ports[k]["optional"]})
        first_slot = len(self.slots)
        operands = [self.add_operand(one, port_at(version["operands"], k)) for k, one in enumerate(listed)]
        for slot in self.slots[first_slot:]:
            slot.call = len(self.calls) if slot.call < 0 and ("slot", self.slots.index(slot)) in operands else slot.call
        self.calls.append(Call(pattern, version, operands))
        return "call", len(self.calls) - 1

    def add_operand(self, pattern: Json, port: Json) -> tuple[str, int]:
        if pattern["name"] in self.named:
            return self.named[pattern["name"]]
        pattern = self.aliases.get(pattern["name"], pattern)
        if "operator" in pattern:
            added = self.add_call(pattern)
        else:
            self.slots.append(Slot(pattern, port, -1))
            added = "slot", len(self.slots) - 1
        if pattern["name"]:
            self.named[pattern["name"]] = added
        return added

    def build(self, sample: Sample) -> list[Node]:
        """A node for each call."""
        leaves = [Leaf(one.array, one.is_constant) if one.is_present else None for one in sample.operands]
        nodes: list[Node] = []
        for call, given in zip(self.calls, sample.attributes):
            operands = [leaves[k] if kind == "slot" else Result(nodes[k], 0) for kind, k in call.operands]
            attributes = attributes_of(call.version, given)
            count = given.get("output_count") or required_results(call.version)
            nodes.append(Node(call.pattern["operator"], call.pattern["domain"], operands, attributes, count))
        return nodes

    def describe(self, sample: Sample) -> str:
        def text(kind: str, k: int) -> str:
            if kind == "slot":
                one = sample.operands[k]
                return f"{'known ' * one.is_constant}{one.type}{list(one.shape)}" if one.is_present else "none"
            call = self.calls[k]
            given = ", ".join(f"{name} = {value}" for name, value in sample.attributes[k].items() if value is not None)
            operands = ", ".join(text(*operand) for operand in call.operands)
            return f"{call.pattern['operator']}({operands}{'; ' * bool(given)}{given})"

        return text("call", len(self.calls) - 1)

    # Drawing.

    def draw_type(self, port: Json) -> str:
        types = port["element_types"]
        return str(self.chance.choices(types, [TYPE_WEIGHTS.get(name, 1e-6) for name in types])[0])

    def draw_dim(self) -> int:
        return self.chance.choice(self.dims if self.chance.random() < 0.25 else SMALL_DIMS)

    def draw_shape(self, others: list[Operand]) -> tuple[int, ...]:
        """Operands tend to share dims, or to have one value for each axis of another."""
        other = self.chance.choice(others).shape
        dims = [dim for one in others for dim in one.shape] or [1]
        return self.chance.choice(
            [
                (),
                other,
                (self.chance.choice(dims),),
                (max(1, len(other)) * self.chance.randint(1, 2),),
                tuple(self.chance.choice([1, dim]) for dim in other[self.chance.randint(0, len(other)) :]),
                tuple(self.chance.choice([self.draw_dim(), *dims]) for _ in range(self.chance.randint(1, 4))),
            ]
        )

    def draw_attribute(self, declared: Json, sample: Sample) -> Json:
        def item() -> Json:
            draws: dict[str, Callable[[], Json]] = {
                "int": lambda: int(self.chance.choice([-1, -2, 1, 1, 2, 3, *self.values])),
                "bool": lambda: self.chance.randint(0, 1),
                "float": lambda: self.chance.choice([0.5, 2.0, *self.values]),
                "string": lambda: self.chance.choice(declared["choices"] or [""]),
                "type": lambda: {"type": self.draw_type({"element_types": list(TYPE_WEIGHTS)})},
            }
            return draws.get(declared["kind"], lambda: None)()

        if not declared["required"] and self.chance.random() < 0.3:
            return None
        if not declared["list"] or declared["kind"] in ("tensor", "graph"):
            return item()
        rank = len(self.chance.choice(sample.operands).shape) if sample.operands else 1
        length = max(1, self.chance.choice([1, rank, rank - 2, rank - 2, 2 * rank - 4]))
        if declared["kind"] != "int":
            return [item() for _ in range(length)]
        sizes = [self.chance.choice([0, 1, 1, 2]) for _ in range(length)]
        return self.chance.choice([sizes, [item()] * length, self.chance.sample(range(length), length)])

    def start(self) -> Sample:
        shape = (self.chance.choice([2, 3, 4]),) * self.chance.choice([1, 2, 2, 3, 4, 4])
        types: dict[tuple[int, str], str] = {}

        def first(slot: Slot) -> Operand:
            element = types.setdefault((slot.call, slot.port["type"]), self.draw_type(slot.port))
            operand = Operand(element, shape, self.chance.getrandbits(32), "random", slot.pattern["known"])
            if slot.port["promote"] and element == "i64":  # such as axes or pads
                length = self.chance.choice([1, len(shape), 2 * len(shape)])
                operand = replace(operand, shape=(length,), fill=(0,))
            return replace(operand, is_present=not slot.pattern["optional"])

        operands = tuple(map(first, self.slots))
        sample = Sample(operands, tuple(dict(call.pattern["attributes"]) for call in self.calls))
        for call, given in zip(self.calls, sample.attributes):
            for declared in call.version["attributes"]:
                if declared["required"] and declared["name"] not in given:
                    given[declared["name"]] = self.draw_attribute(declared, sample)
        return sample

    # Changing.

    def change_attribute(self, sample: Sample, position: int) -> Sample:
        call, given = self.calls[position], dict(sample.attributes[position])
        free = [one for one in call.version["attributes"] if one["name"] not in call.pattern["attributes"]]
        results = call.version["results"]
        if (declared := self.chance.choice([*free, None])) is not None:
            given[declared["name"]] = self.draw_attribute(declared, sample)
        elif len(results) > 1 or results[0]["variadic"]:
            given["output_count"] = self.chance.randint(1, len(results) + 2 * results[-1]["variadic"])
        return replace(sample, attributes=(*sample.attributes[:position], given, *sample.attributes[position + 1 :]))

    def change_operand(self, sample: Sample, position: int, fixes_values: bool) -> Sample:
        operands, slot, chance = list(sample.operands), self.slots[position], self.chance
        old = operands[position]
        present = [one for one in operands if one.is_present] or operands
        axis = chance.randrange(len(old.shape) + 1)
        changes: dict[str, Any] = {}
        match chance.choice(CHANGES):
            case "type":
                new_type, is_global = self.draw_type(slot.port), chance.random() < 0.3
                for k, other in enumerate(self.slots):
                    is_tied = (other.call, other.port["type"]) == (slot.call, slot.port["type"])
                    is_alike = is_global and operands[k].type == old.type and new_type in other.port["element_types"]
                    if is_tied or is_alike:
                        operands[k] = replace(operands[k], type=new_type)
            case "dim" if old.shape[axis:]:
                dim = chance.choice([self.draw_dim(), chance.choice(chance.choice(present).shape or [1])])
                changes["shape"] = (*old.shape[:axis], dim, *old.shape[axis + 1 :])
            case "dims" if old.shape[axis:]:
                renamed = {old.shape[axis]: self.draw_dim()}
                operands = [replace(one, shape=tuple(renamed.get(dim, dim) for dim in one.shape)) for one in operands]
            case "axis" if old.shape[axis:]:
                dim = self.draw_dim()
                for k, one in enumerate(operands):
                    if len(one.shape) == len(old.shape):
                        operands[k] = replace(one, shape=(*one.shape[:axis], dim, *one.shape[axis + 1 :]))
            case "rank":
                dims = (self.draw_dim(),) * chance.randint(0, 1)
                for k, one in enumerate(operands):
                    if len(one.shape) == len(old.shape):
                        operands[k] = replace(one, shape=(*one.shape[:axis], *dims, *one.shape[axis + 1 - len(dims) :]))
            case "presence" if slot.pattern["optional"]:
                changes = {"is_present": not old.is_present, "shape": self.draw_shape(present)}
            case "values":
                changes = {"fill": chance.choice(RANDOM_FILLS), "seed": chance.getrandbits(32)}
                changes["is_constant"] = slot.pattern["known"] or chance.random() < 0.5
                if (fixes_values or old.type == "i64") and math.prod(old.shape) <= 16 and chance.random() < 0.7:
                    changes["fill"] = self.change_elements(old)
            case "twin":
                twin = chance.choice(present)
                if twin.type in slot.port["element_types"]:
                    operands[position] = replace(twin, is_constant=twin.is_constant or slot.pattern["known"])
            case _:
                changes["shape"] = self.draw_shape(present)
        if changes:
            operands[position] = replace(operands[position], **changes)
        is_small = all(len(one.shape) <= 5 and math.prod(one.shape) <= LARGEST_TENSOR for one in operands)
        return replace(sample, operands=tuple(operands)) if is_small else sample

    def change_elements(self, operand: Operand) -> tuple[float, ...]:
        value = self.chance.choice(self.values)
        if not isinstance(operand.fill, tuple) or self.chance.random() < 0.2:
            return (value,)
        elements = np.resize(operand.fill, math.prod(operand.shape)).tolist()
        elements[self.chance.randrange(len(elements))] = value
        return tuple(elements)

    def change(self, sample: Sample, culprit: int | None = None, fixes_values: bool = True) -> Sample:
        """Makes a few changes, most of them at the call `culprit` if there is one."""
        changed = sample
        while changed is sample or self.chance.random() < 0.4:
            focus = culprit if self.chance.random() < 0.7 else None
            slots = [k for k, slot in enumerate(self.slots) if focus in (None, slot.call)]
            if slots and self.chance.random() < 0.75:
                changed = self.change_operand(changed, self.chance.choice(slots), fixes_values)
            else:
                position = self.chance.randrange(len(self.calls)) if focus is None else focus
                changed = self.change_attribute(changed, position)
        return changed
