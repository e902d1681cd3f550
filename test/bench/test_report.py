"""The benchmark's figures, from known times and models. Nothing here depends on a speed."""

from xml.etree import ElementTree

import onnx
from onnx import numpy_helper

from bench import models
from bench.chart import chart
from bench.peak import direct_operations
from bench.report import markdown
from bench.results import Latency, Results
from support.differential import build, const, normal, op


def results():
    ours = [k / 1e3 for k in range(1, 202)]
    fast = Latency("a<b", 1, [ours, [0.404], [0.202]], [0, 0, 0], True, 1, 0.0505)
    even = Latency("even", 1, [[1], [1], [2]], [0, 0, 0], True, 1, 0)
    wrong = Latency("broken", 1, [[1], [99], [99]], [1, 0, 0], False, 1, 0)
    return Results(["onnxrule", "ONNX Runtime", "OpenVINO"], [], [fast, even, wrong])


def test_tables_have_medians_tails_and_ratios():
    text = markdown(results())
    assert "| a<b | 1 | 101.0 | 404.0 | 202.0 | 4.00x | 2.00x | 50% |" in text
    assert "| a<b | 1 | 199.0 | 404.0 | 202.0 | 1 |" in text


def test_a_wrong_result_counts_for_nothing():
    text = markdown(results())
    assert "WRONG" in text
    assert "Beside ONNX Runtime: geometric mean 2.00x, lowest 1.00x, of 2 rows." in text
    words = [element.text for element in ElementTree.fromstring(chart(results()))]
    assert "a<b" in words
    assert "broken" not in words


def small_network():
    features = op.Conv(normal(1, 4, 6, 6), const(normal(8, 2, 3, 3)), group=2)
    return build([op.MatMul(features, const(normal(4, 5)))], 21, 5)


def test_operations_are_counted_by_the_definitions():
    built = small_network()
    assert direct_operations(built.model.SerializeToString(), built.feed) == 2 * (8 * 16 * 18 + 8 * 4 * 5 * 4)


def test_a_folder_gives_a_report(tmp_path):
    built = small_network()
    (tmp_path / "test_data_set_0").mkdir()
    onnx.save(built.model, tmp_path / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(*built.feed.values()), tmp_path / "test_data_set_0/input_0.pb")
    assert not models.main([str(tmp_path), "--threads=1", "--seconds=0", "--footprint", f"--report={tmp_path}"])
    assert (tmp_path / "results.md").read_text().count(f"| {tmp_path.name}") == 4
    assert ElementTree.parse(tmp_path / "speed.svg").getroot().tag.endswith("svg")
