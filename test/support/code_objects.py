"""What AMD's code objects say about their kernels."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.command import execute

ARCHITECTURES = ("gfx1100", "gfx1201", "gfx90a", "gfx942")


@dataclass
class Kernel:
    schedule: str
    # The numbers among its metadata, such as "vgpr_count".
    facts: dict[str, int]
    # Each has its address, its text and the address that it may branch to.
    instructions: list[tuple[int, str, int | None]]

    @property
    def is_contraction(self):
        return self.schedule.startswith(("tiled", "matrices", "attention"))

    @property
    def spills(self):
        return sum(self.facts[key] for key in ("vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"))

    def count(self, opcode):
        return sum(text.startswith(opcode) for _, text, _ in self.instructions)


def instructions_of(listing):
    lines = re.findall(r"^\t(.*?) *// ([0-9A-F]+):.*?(?:<\w+\+0x(\w+)>)?$", listing, re.MULTILINE)
    start = int(lines[0][1], 16)
    return [(int(address, 16) - start, text, int(target, 16) if target else None) for text, address, target in lines]


def compile_kernels(model, architecture, *options):
    """The model's distinct kernels. Asserts that they are in a code object of version 5 with no undefined symbol."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["onnx-compile", model, "--target=rocm", f"--arch={architecture}", "--emit=hsaco", "-o", folder]
        launches = execute(*command, *options).stdout
        [path] = Path(folder).iterdir()
        assert execute("llvm-nm", "--undefined-only", path).stdout == ""
        notes = execute("llvm-readelf", "--file-header", "--notes", path).stdout
        listings = re.split(r"<kernel\d+>:\n", execute("llvm-objdump", "-d", path).stdout)[1:]
    assert re.search(r"ABI Version: +3\n", notes)
    assert f"amdgcn-amd-amdhsa--{architecture.partition(':')[0]}\n" in notes
    schedules = dict(re.findall(r"^kernel(\d+) (.*?) \w+\[", launches, re.MULTILINE))
    facts = [dict(re.findall(r"^    \.(\w+): +(\d+)$", part, re.MULTILINE)) for part in notes.split("\n  - .a")[1:]]
    return [
        Kernel(schedules[str(number)], {key: int(value) for key, value in own.items()}, instructions_of(listing))
        for number, (own, listing) in enumerate(zip(facts, listings, strict=True))
    ]
