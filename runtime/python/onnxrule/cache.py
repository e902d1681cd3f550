"""Keeps compiled models between runs, under a hash of all that decides their bytes.

The folder holds three kinds of entry, each of which appears whole and may vanish at any time:

    KEY.so      a library
    KEY.needs   the files of a model's external data, whose digests join KEY to make the key of its library
    KEY.digest  the digest of a large file, by its identity and times, so that a later start need not read it
"""

import contextlib
import fcntl
import functools
import hashlib
import itertools
import json
import os
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from onnxrule.compiler import COMPILER, run_compiler
from onnxrule.errors import InvalidArgument, LoadError

_ENTRY = re.compile(r"[0-9a-f]{64}\.(so|needs|digest)")
_SCRATCH = "onnxrule-scratch-"
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "cache size", "flags", "Features", "CPU implementer", "CPU part")
_LARGE_FILE = 1 << 20
# Some file systems count time in steps this long, so a newer file could change again and keep its times.
_SETTLED_NS = 2 * 10**9
_ABANDONED_SECONDS = 24 * 3600

Load = Callable[[Path], None]


def _size_limit() -> int:
    text = os.environ.get("ONNXRULE_CACHE_SIZE") or "10G"
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.upper())):
        raise InvalidArgument(f"ONNXRULE_CACHE_SIZE is '{text}', but must be a size such as 500M or 10G, or 0")
    return int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))


def _folder() -> Path:
    if chosen := os.environ.get("ONNXRULE_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "onnxrule", "models")


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@functools.cache
def _cpu() -> list[str]:
    with open("/proc/cpuinfo") as lines:
        return [line for line in itertools.takewhile(str.strip, lines) if line.startswith(_CPU_FIELDS)]


def _compiler() -> bytes:
    """The program's first page, which holds its build ID: a hash of all of it."""
    with COMPILER.open("rb") as program:
        return program.read(4096)


def _read_dependencies(depfile: Path) -> list[Path]:
    lines = os.fsdecode(depfile.read_bytes()).removesuffix("\n").split(" \\\n  ")[1:]
    return [Path(re.sub(r"[\\$](.)", r"\1", line)) for line in lines]


def _rule_files(arguments: Sequence[str]) -> set[Path]:
    """Those that are named, and the rest of a copy of the built-in rules that they lie in."""
    named = [Path(argument.removeprefix("--rules=")) for argument in arguments if argument.startswith("--rules=")]
    libraries = [
        folder for path in named for folder in path.resolve().parents if (folder / "std/types.onnxrule").exists()
    ]
    found = (file for path in named + libraries for file in (path.rglob("*.onnxrule") if path.is_dir() else [path]))
    return {file.resolve() for file in found if file.is_file()}


def _as_file(model: Path | bytes, folder: Path) -> Path:
    if isinstance(model, Path):
        return model
    (folder / "model.onnx").write_bytes(model)
    return folder / "model.onnx"


class _Cache:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder, limit

    def load(self, model: Path | bytes, arguments: Sequence[str], load: Load) -> None:
        rules = _rule_files(arguments)

        def digests() -> list[object]:
            return [self.digest(model), *((str(file), self.digest(file)) for file in sorted(rules))]

        digest = digests()
        key = _key(digest, list(arguments), _cpu(), _compiler())
        if self.load_entry(key, model, load):
            return
        with self.locked(key), self.scratch() as scratch:
            if self.load_entry(key, model, load):
                return
            start = time.time_ns()
            source, library, depfile = _as_file(model, scratch), scratch / "model.so", scratch / "model.d"
            run_compiler(source, library, [*arguments, f"--depfile={depfile}"])
            load(library)
            # The model is loaded, so a failure from here on only costs a later start its time.
            with contextlib.suppress(OSError):
                data = [path for path in _read_dependencies(depfile)[1:] if path.resolve() not in rules]
                name = self.library_name(key, data)
                is_unchanged = digests() == digest and all(path.stat().st_ctime_ns < start for path in data)
                if is_unchanged and library.stat().st_size <= self.limit:
                    if data:
                        needs = [str(path.relative_to(source.parent)) for path in data]
                        self.write(f"{key}.needs", json.dumps(needs))
                    self.publish(library, name)
                self.trim()

    def load_entry(self, key: str, model: Path | bytes, load: Load) -> bool:
        try:
            needs = json.loads(self.read(f"{key}.needs") or "[]")
            data = [model.parent / name for name in needs] if isinstance(model, Path) else []
            library = self.use(self.library_name(key, data))
        except OSError:
            return False  # The compiler says what is wrong with the model's data.
        try:
            load(library)
        except LoadError:
            if library.exists():
                raise
            return False
        return True

    def library_name(self, key: str, data: Sequence[Path]) -> str:
        return _key(key, *map(self.digest, data)) + ".so"

    def digest(self, content: Path | bytes) -> str:
        if isinstance(content, bytes):
            return hashlib.sha256(content).hexdigest()
        with content.open("rb") as stream:
            status = os.fstat(stream.fileno())
            identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            name = _key(*identity) + ".digest"
            is_remembered = status.st_size >= _LARGE_FILE and status.st_ctime_ns < time.time_ns() - _SETTLED_NS
            if is_remembered and (known := self.read(name)):
                return known
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if is_remembered:
            with contextlib.suppress(OSError):
                self.write(name, digest)
        return digest

    def use(self, name: str) -> Path:
        """Marks the entry as recently used, unless it is absent or the cache is read-only."""
        with contextlib.suppress(OSError):
            os.utime(self.folder / name, ns=(time.time_ns(),) * 2)
        return self.folder / name

    def read(self, name: str) -> str | None:
        try:
            return self.use(name).read_text()
        except OSError:
            return None

    def write(self, name: str, text: str) -> None:
        with self.scratch() as scratch:
            (scratch / name).write_text(text)
            self.publish(scratch / name, name)

    def publish(self, path: Path, name: str) -> None:
        # Otherwise a power cut could leave part of a file under its final name.
        with path.open("rb") as stream:
            os.fsync(stream.fileno())
        path.replace(self.folder / name)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=self.folder, ignore_cleanup_errors=True) as name:
            yield Path(name).absolute()

    @contextlib.contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Lets one of many workers compile a model while the others wait. Nothing but time depends on it."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "onnxrule.lock").open("ab") as stream:
            with contextlib.suppress(OSError):
                fcntl.lockf(stream, fcntl.LOCK_EX, 1, int(key[:7], 16))
            yield

    def trim(self) -> None:
        """Keeps the most recently used entries that fit. Processes that have loaded the others are not disturbed."""
        entries = []
        for entry in list(os.scandir(self.folder)):
            with contextlib.suppress(FileNotFoundError):
                if _ENTRY.fullmatch(entry.name):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
                elif entry.name.startswith(_SCRATCH) and entry.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(entry.path)
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.limit:
                Path(path).unlink(missing_ok=True)


def compile_and_load(model: Path | bytes, arguments: Sequence[str], load: Load) -> None:
    """Calls `load` with the model's library, which may be gone afterwards. A path must be absolute."""
    if limit := _size_limit():
        try:
            return _Cache(_folder(), limit).load(model, arguments, load)
        except (OSError, RuntimeError) as error:  # The second is for a user who has no home.
            warnings.warn(f"compiling without the cache of models: {error}", stacklevel=3)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH) as name:
        run_compiler(_as_file(model, Path(name)), Path(name, "model.so"), arguments)
        load(Path(name, "model.so"))
