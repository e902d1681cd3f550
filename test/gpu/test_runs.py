"""What a run asks of the device, and what it leaves there."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxrule
from onnxrule import backend
from support.command import execute, parse_model
from support.differential import normal

DECODER = """g (float[past, 8] cache, float[1, 8] token) => (float[now, 8] grown, float[1, 8] mean)
    <int64[1] axes = {0}> { grown = Concat<axis = 0>(cache, token) mean = ReduceMean(grown, axes) }"""
LOOP = """g (int64 trips, float[n] x) => (float[n] y, float[trips, n] all) {
    y, all = Loop(trips, , x) <body = step (int64 i, bool go, float[n] v) => (bool on, float[n] next, float[n] seen) {
        on = Identity(go) next = Add(v, v) seen = Neg(v) }> }"""


@pytest.fixture
def load(target):
    return lambda graph, target=target: onnxrule.InferenceSession(parse_model(graph).SerializeToString(), target=target)


def test_an_endless_loop_can_be_stopped(load):
    session, x = load(LOOP), np.ones(1000, np.float32)
    with pytest.raises(onnxrule.Stopped):
        session.run(None, {"trips": np.array(2**62), "x": x}, onnxrule.RunOptions(timeout=0.05))
    np.testing.assert_array_equal(session.run(["y"], {"trips": np.array(2), "x": x})[0], 4 * x)


@pytest.mark.parametrize("name", ["int32", "int64"])
def test_the_remainders_of_the_lowest_integer(load, name):
    ports = f"({name}[3] a, {name}[3] b) => ({name}[3] c, {name}[3] d)"
    session = load(f"g {ports} {{ c = Mod<fmod = 1>(a, b) d = Mod(a, b) }}")
    a, b = np.full(3, np.iinfo(name).min, name), np.array([-17, 17, 3], name)
    np.testing.assert_array_equal(session.run(None, {"a": a, "b": b}), [np.fmod(a, b), np.mod(a, b)])


def failure_of(session, feed):
    with pytest.raises(onnxrule.RunError) as caught:
        session.run(None, feed)
    return str(caught.value)


@pytest.mark.parametrize(
    "nodes",
    ["y = Gather(x, i)", "t = Gather(x, i) y = Gather(t, i)", "u = Cast<to = 1>(i) y = ScatterElements(x, i, u)"],
)
def test_a_bad_index_gives_the_cpus_error(load, nodes):
    graph = f"g (float[m] x, int64[n] i) => (float[k] y) {{ {nodes} }}"
    on_cpu, on_gpu = load(graph, target="cpu"), load(graph)
    feed = {"x": normal(300), "i": np.arange(300)}
    bad = {**feed, "i": np.where(feed["i"] == 200, 2**40, feed["i"])}
    assert str(2**40) in failure_of(on_gpu, bad) == failure_of(on_cpu, bad)
    np.testing.assert_array_equal(on_gpu.run(None, feed), on_cpu.run(None, feed))


@pytest.mark.parametrize("culprit", ["a", "b", "c"])
def test_a_shared_kernel_names_the_failing_node(load, culprit):
    ports, nodes = (
        "float[m] x, int64[n] ia, int64[n] ib, int64[n] ic",
        "a = Gather(x, ia) b = Gather(x, ib) c = Gather(x, ic)",
    )
    graph = f"g ({ports}) => (float[n] a, float[n] b, float[n] c) {{ {nodes} }}"
    feed = {"x": normal(300)} | {f"i{name}": np.arange(300) + (name == culprit) for name in "abc"}
    for session in (load(graph, target="cpu"), load(graph)):
        assert f"{culprit} (Gather): index 300" in failure_of(session, feed)


def test_a_cache_stays_on_the_device(load):
    session, tokens = load(DECODER), normal(40, 8)
    cache = tokens[:0]
    for step in range(len(tokens)):
        cache, mean = session.run(None, {"cache": cache, "token": tokens[step : step + 1]}, keep_on_device=["grown"])
        np.testing.assert_allclose(mean[0], tokens[: step + 1].mean(0), atol=1e-6)
    assert isinstance(cache, onnxrule.DeviceTensor)
    assert (cache.shape, cache.dtype) == ((40, 8), np.float32)
    counts = session.count_device_work({"cache": cache, "token": tokens[:1]}, keep_on_device=["grown"])
    assert (counts.bytes_to_device, counts.bytes_from_device) == (32, 32)

    for other in (load(DECODER), load(DECODER, target="cpu")):
        with pytest.raises(onnxrule.InvalidArgument, match="input 'cache' is on the device of another model"):
            other.run(None, {"cache": cache, "token": tokens[:1]})
    del session
    np.testing.assert_array_equal(cache.numpy(), tokens)


def test_the_host_can_read_an_input_that_is_on_the_device(load):
    session = load("g (float[n] x) => (float[n] y, string[n] text) { y = Add(x, x) text = Cast<to = 8>(x) }")
    kept, _ = session.run(None, {"x": np.float32([1, 2])}, keep_on_device=["y", "text"])
    assert list(session.run(["text"], {"x": kept})[0]) == ["2", "4"]


@pytest.mark.parametrize("trips", [0, 3, 1500])
def test_a_loop_waits_for_the_device_only_at_its_end(load, trips):
    session, feed = load(LOOP), {"trips": np.int64(trips), "x": np.float32([0, 2**-100, 0])}
    for ours, expected in zip(session.run(None, feed), load(LOOP, target="cpu").run(None, feed)):
        np.testing.assert_array_equal(ours, expected)
    assert session.count_device_work(feed).submissions <= 1 + trips // 500


@pytest.mark.parametrize("target", ["spirv"], indirect=True)
def test_command_buffers_are_reused_while_shapes_repeat(load):
    session = load(LOOP)
    counts = [session.count_device_work({"trips": np.int64(3), "x": normal(size)}) for size in (9, 9, 9, 5, 9, 5)]
    assert [each.recordings for each in counts[2:]] == [0, 1, 0, 0]


def test_barriers_stand_only_between_dependent_kernels(load):
    ports = "g (float[64, 64] x) => (float[64, 64] a, float[64, 64] b, float[64, 64] c)"
    apart = load(ports + "{ a = Softmax(x) b = LogSoftmax(x) c = Hardmax(x) }").count_device_work({"x": normal(64, 64)})
    chain = load(ports + "{ a = Softmax(x) b = LogSoftmax(a) c = Hardmax(b) }").count_device_work({"x": normal(64, 64)})
    assert (apart.launches, chain.launches) == (3, 3)
    assert (apart.barriers, chain.barriers) == (2, 4)  # one after the upload, and one before the downloads


def test_a_tensor_beyond_128_mib_on_a_grid_beyond_65535_workgroups(load):
    x = np.arange(35_000_000, dtype=np.int32)
    [y] = load("g (int32[35000000] x) => (int32[35000000] y) { y = Neg(x) }").run(None, {"x": x})
    assert np.array_equal(y, -x)


def test_a_tensor_too_large_for_the_device(load):
    session = load("g (float[1] x, int64[1] size) => (float[n] y) { y = Expand(x, size) }")
    assert "must be smaller than 4 GiB" in failure_of(session, {"x": normal(1), "size": [2**31]})
    assert session.run(None, {"x": [3], "size": [2]})[0].tolist() == [3, 3]


def test_concurrent_callers(load):
    session = load(DECODER)

    def call(size):
        cache = np.full((size, 8), size, np.float32)
        return session.run(["mean"], {"cache": cache, "token": cache[:1]})[0][0, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(1, 60))) == pytest.approx(range(1, 60))


def test_the_profile_says_where_each_kernel_ran(target, tmp_path):
    graph = "g (float[4] x) => (float[4] y, string[4] text) { y = Softmax(x) text = Cast<to = 8>(y) }"
    onnx.save(parse_model(graph), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", normal(4))
    execute("onnx-compile", "model.onnx", f"--target={target}", cwd=tmp_path)
    report = execute("onnx-run", "model.so", "--input=x=x.npy", "--profile", "--seconds=0", cwd=tmp_path).stdout
    assert "[device] Softmax" in report
    assert "[host] Cast" in report
    assert any(not device.obstacle for device in onnxrule.list_devices(tmp_path / "model.so"))


def test_the_backend(target):
    node = onnx.helper.make_node("Neg", ["x"], ["y"])
    assert backend.run_node(node, [np.float32([1, 2])], target=target)[0].tolist() == [-1, -2]


def test_a_cache_stays_on_the_device_from_c(target, tmp_path):
    onnx.save(parse_model(DECODER), tmp_path / "decoder.onnx")
    execute("onnx-compile", "decoder.onnx", f"--target={target}", cwd=tmp_path)
    execute("cc", "-I.", Path(__file__).with_name("decode.c"), "./decoder.so", cwd=tmp_path)
    assert execute("./a.out", cwd=tmp_path).stdout == "5 rows, the last of 4s, after 32 bytes in and 32 out\n"
