"""Reports what the zoo's contraction kernels ask of AMD's GPUs. It reads their code objects, and runs nothing."""

import argparse
import math
import re
import statistics
from collections import defaultdict

from models.sources import ZOO_MODELS, zoo_model
from support.code_objects import ARCHITECTURES, compile_kernels

COLUMNS = ("Architecture", "Schedule", "Kernels", "Registers", "LDS, KiB", "Waves", "Multiply-adds, %", "Spilling")

# A SIMD's vector registers and how many are handed out at a time, its most waves, and the LDS of four SIMDs.
RDNA, CDNA = (1536, 24, 16, 128 << 10), (512, 8, 8, 64 << 10)
MULTIPLY_ADD = re.compile(r"v_(dual_|pk_)?(fma|mad|wmma|dot|mul_[il])|:: v_dual_fma")
# These take no turn at issue.
HINT = re.compile(r"s_(wait|delay_alu|clause|nop|code_end)")


def waves_of(kernel):
    """How many of its waves a SIMD holds."""
    facts = kernel.facts
    registers, granule, most, shared = RDNA if facts["wavefront_size"] == 32 else CDNA
    by_registers = registers // (math.ceil(facts["vgpr_count"] / granule) * granule)
    group = facts["max_flat_workgroup_size"] // facts["wavefront_size"]
    return min(most, by_registers, shared // facts["group_segment_fixed_size"] * group // 4)


def share_of(kernel):
    """Of the instructions in the innermost loop with the most multiply-adds that reads the LDS. None without one."""
    loops = [(target, address) for address, _, target in kernel.instructions if target and target <= address]
    counts = []
    for start, end in loops:
        body = [text for address, text, _ in kernel.instructions if start <= address <= end and not HINT.match(text)]
        is_innermost = not any(start < other < end for _, other in loops)
        if is_innermost and any(text.startswith(("ds_load", "ds_read")) for text in body):
            counts.append((sum(bool(MULTIPLY_ADD.search(text)) for text in body), len(body)))
    return round(100 * max(counts)[0] / max(counts)[1]) if counts else None


def spread(values):
    values = sorted(value for value in values if value is not None) or ["-"]
    return f"{statistics.median_low(values)}" + (f" ({values[0]}-{values[-1]})" if values[0] != values[-1] else "")


def main(arguments):
    parser = argparse.ArgumentParser("./dev bench rocm", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="the default is the zoo")
    parser.add_argument("--arch", action="append", choices=ARCHITECTURES, help="may be repeated; the default is all")
    options = parser.parse_args(arguments)
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    spilling = 0
    for architecture in options.arch or ARCHITECTURES:
        groups = defaultdict(list)
        for name in options.models or ZOO_MODELS:
            for kernel in compile_kernels(zoo_model(name)[0], architecture):
                if kernel.is_contraction:
                    groups[re.sub(r" \d+x\d+ by", "", kernel.schedule)].append(kernel)
        for schedule, kernels in sorted(groups.items()):
            figures = [
                spread(kernel.facts["vgpr_count"] for kernel in kernels),
                spread(math.ceil(kernel.facts["group_segment_fixed_size"] / 1024) for kernel in kernels),
                spread(map(waves_of, kernels)),
                spread(map(share_of, kernels)),
            ]
            count = sum(kernel.spills > 0 for kernel in kernels)
            spilling += count
            print("|", " | ".join(map(str, [architecture, schedule, len(kernels), *figures, count])), "|", flush=True)
    return spilling > 0
