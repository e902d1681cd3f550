"""What a new user does, each time in an empty virtual environment outside the checkout."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from models.sources import embeddings, encoder_path, tokenize
from support.command import execute, parse_model
from support.paths import ROOT
from support.peer import peer_session
from support.tutorials import SPECIES, build_with_cmake, copy_example, run_with_both_imports

pytestmark = pytest.mark.packages

RUN_IRIS = """
import numpy, onnxrule
numpy.save("flowers.npy", flowers := numpy.array([[5.1, 3.5, 1.4, 0.2], [6.7, 3.0, 5.2, 2.3]], "f"))
print(onnxrule.InferenceSession("iris.onnx").run(None, {"measurements": flowers}))
"""


class User:
    """Has a virtual environment that is not activated, and none of the settings of ./dev."""

    def __init__(self, folder, *requirements):
        self.bin = folder / "venv/bin"
        dropped = ("PYTHON", "ONNXRULE_", "LD_LIBRARY_PATH", "VK_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self.env |= {"PATH": "/usr/local/bin:/usr/bin:/bin", "ONNXRULE_CACHE_DIR": str(folder / "cache")}
        self.env["CMAKE_BUILD_PARALLEL_LEVEL"] = str(len(os.sched_getaffinity(0)))
        execute(sys.executable, "-m", "venv", self.bin.parent)
        self.run("pip", "install", *requirements)

    def run(self, program, *arguments, cwd=None):
        return execute(self.bin / program, *arguments, cwd=cwd or self.bin, env=self.env, timeout=3600).stdout

    def package_folder(self):
        return Path(self.run("python", "-c", "import onnxrule; print(onnxrule.__path__[0])").strip())

    def compile_and_run(self, parent):
        folder = copy_example("c", parent)
        assert self.run("python", "-c", RUN_IRIS, cwd=folder) == "[array([0, 2])]\n"
        self.run("onnx-compile", "iris.onnx", cwd=folder)
        assert "i64[2] 0 2" in self.run("onnx-run", "iris.so", "--input=measurements=flowers.npy", cwd=folder)
        assert "GatherND" in self.run("onnxgen", "show", "GatherND", cwd=folder)


@pytest.fixture(scope="module")
def wheel():
    (path,) = ROOT.glob("dist/onnxrule-*.whl")
    return path


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    return User(tmp_path_factory.mktemp("bare"), wheel)


@pytest.fixture(scope="module")
def equipped(wheel, tmp_path_factory):
    extras = ["scikit-learn", "skl2onnx", "ray[data]", "huggingface_hub", "tokenizers>=1", "mypy"]
    return User(tmp_path_factory.mktemp("equipped"), f"{wheel}[check]", *extras)


def test_the_wheel(bare, tmp_path):
    bare.compile_and_run(tmp_path)


def test_a_git_url(tmp_path):
    User(tmp_path, f"git+{ROOT.as_uri()}").compile_and_run(tmp_path)


def test_auditwheel_confirms_the_tag(wheel):
    report = " ".join(execute(ROOT / "build-wheel/tools/bin/auditwheel", "show", wheel).stdout.split())
    tag = wheel.stem.split("-")[-1]
    assert tag.startswith("manylinux_")
    assert f'consistent with the following platform tag: "{tag}"' in report


def test_the_wheel_needs_no_llvm_and_has_its_notices(bare):
    package = bare.package_folder()
    needed = execute("llvm-readelf", "--needed-libs", *package.glob("bin/*"), *package.glob("*.so")).stdout
    assert set(re.findall(r"^ +lib(\S+)\.so", needed, re.M)) <= {"c", "m", "z", "stdc++", "gcc_s"}
    (licences,) = package.parent.glob("onnxrule-*.dist-info/licenses")
    assert "LLVM Exceptions" in (licences / "LICENSE").read_text()
    assert "RE2" in (licences / "NOTICE").read_text()
    assert "Google" in (package / "share/doc/onnxrule/third-party/libre2-dev.txt").read_text()


def test_cmake_finds_the_wheel(bare, tmp_path):
    assert build_with_cmake(copy_example("cmake", tmp_path), bare.package_folder()) == SPECIES


def test_check_uses_the_environments_python(equipped, tmp_path):
    assert "matches" in equipped.run("onnx-compile", "iris.onnx", "--check", cwd=copy_example("c", tmp_path))


def test_rules_of_ones_own(equipped, tmp_path):
    rule = "op Twice<T: real>(X: T) -> (Y: T) since 1 {\n  lower Y = X + X\n  example Twice([1.0]) == [2.0]\n}\n"
    (tmp_path / "twice.onnxrule").write_text(rule)
    onnx.save(parse_model("g (float[1] x) => (float[1] y) { y = Twice(x) }"), tmp_path / "model.onnx")
    code = (
        "import onnxrule; print(onnxrule.InferenceSession('model.onnx', rules='twice.onnxrule').run(None, {'x': [4]}))"
    )
    assert "[8.]" in equipped.run("python", "-c", code, cwd=tmp_path)
    equipped.run("onnxgen", "test", "--target=cpu", "twice.onnxrule", cwd=tmp_path)


def test_type_checkers_see_the_types(equipped, tmp_path):
    code = "import onnxrule; s = onnxrule.InferenceSession('m'); reveal_type((s.run(None, {}), s.get_inputs()[0].name))"
    assert re.search(r"tuple\[.*list\[Any\], .*str\]", equipped.run("mypy", "--strict", "-c", code, cwd=tmp_path))


@pytest.mark.parametrize(("script", "text"), [("embed.py", "dough"), ("classify.py", "seq(map(string,tensor(float)))")])
def test_scripts_need_only_their_import_changed(equipped, tmp_path, script, text):
    ours, theirs = run_with_both_imports(script, tmp_path, equipped.bin / "python", equipped.env)
    assert ours == theirs
    assert text in ours


WITH_ONLY_LOOPBACK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ON_A_LOCAL_RAY = """
import json, runpy, sys, ray, pyarrow.parquet
ray.init(address="local", num_cpus=3, include_dashboard=False, object_store_memory=200 << 20)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
rows = pyarrow.parquet.read_table(sys.argv[2]).to_pylist()
json.dump({row["text"]: list(map(float, row["embedding"])) for row in rows}, open("embeddings.json", "w"))
"""


def test_ray(equipped, tmp_path):
    lines = [f"There are {count} apples{' and more' * (count % 7)}." for count in range(200)]
    (tmp_path / "text").mkdir()
    for part in range(4):
        (tmp_path / f"text/{part}.txt").write_text("\n".join(lines[part::4]))
    feed = tokenize(lines)
    expected = embeddings(peer_session(encoder_path(), optimize=False).run(None, feed)[0], feed)

    # Without a description of its cluster, Ray asks the clouds' metadata services, even with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    on_loopback = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    places = {"HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"}
    command = [
        *WITH_ONLY_LOOPBACK,
        equipped.bin / "python",
        "-c",
        ON_A_LOCAL_RAY,
        ROOT / "examples/python/ray_embed.py",
    ]
    execute(
        *command,
        tmp_path / "text",
        tmp_path / "out",
        2,
        cwd=tmp_path,
        env=equipped.env | on_loopback | places,
        timeout=900,
    )
    found = json.loads((tmp_path / "embeddings.json").read_text())
    np.testing.assert_allclose([found[line] for line in lines], expected, atol=1e-5)
