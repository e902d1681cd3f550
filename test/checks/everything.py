"""What `./dev test` runs once the build is done: lint, lit, pytest and conformance."""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from checks.lint import lint, source_files
from conformance import runner
from support.paths import BUILD, ROOT
from support.vulkan import IS_REQUIRED, why_no_device


def run_lint():
    return Counter("passed" if verdict else "failed" for verdict in lint(source_files()).values())


def run_reporting(*command):
    """Runs a test runner, whose last option takes the path of a JUnit report, and counts what the report says."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        status = subprocess.run([*command, report], cwd=ROOT).returncode
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in case}
            counts["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
    if status != 0:  # the runner itself may have broken
        counts["failed"] = max(counts["failed"], 1)
    return counts


def run_on_vulkan():
    if reason := why_no_device():
        print("skipped:", reason)
        return Counter(["failed" if IS_REQUIRED else "skipped"])
    return runner.main(["--target=spirv", "--validate", "--hard"])


STEPS = {
    "lint": run_lint,
    "lit": lambda: run_reporting("lit", "-sv", BUILD / "test", "--xunit-xml-output"),
    "pytest": lambda: run_reporting("pytest", "--numprocesses=logical", "--junitxml"),
    "conformance": lambda: runner.main([]),
    "conformance on Vulkan": run_on_vulkan,
    "conformance on the gfx1100 emulator": lambda: runner.main(["--target=rocm", "--hard"]),
}


def main():
    results = {}
    for name, step in STEPS.items():
        print(f"== {name}", flush=True)
        results[name] = step()
    print("== summary")
    for name, counts in results.items():
        print(f"{name}: {counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    total = sum(results.values(), Counter())
    print(f"{total['passed']} passed, {total['failed']} failed")
    return total["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
