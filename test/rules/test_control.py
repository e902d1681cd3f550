"""Control flow and sequences. Each model is compiled once per mode, and run on feeds that take different paths."""

import numpy as np
import onnx.parser
import pytest

import onnxrule
from support.compare import difference
from support.differential import normal
from support.peer import peer_session


def model_of(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> {graph}').SerializeToString()


def session_of(graph, **options):
    return onnxrule.InferenceSession(model_of(graph), **options)


def feed_of(session, values):
    arrays = [value if isinstance(value, list | None) else np.asarray(value) for value in values]
    return dict(zip([port.name for port in session.get_inputs()], arrays, strict=True))


def agrees(graph, *cases, opset=21):
    """Compares with ONNX Runtime on each tuple of inputs."""
    model = model_of(graph, opset)
    peer = peer_session(model, optimize=False)
    for optimize in (True, False):
        session = onnxrule.InferenceSession(model, optimize=optimize)
        for number, case in enumerate(cases):
            feed = feed_of(session, case)
            found = difference(session.run(None, feed), peer.run(None, feed), 1e-4, 1e-5)
            assert found is None, f"case {number}, optimize={optimize}"


def run(session, *values):
    return session.run(None, feed_of(session, values))


def test_branches_use_outer_values_and_differ_in_shape():
    graph = """g (bool c, float[N, 3] x) => (float[?, ?] y, float[?, ?] z) {
        twice = Add(x, x)
        y = If(c) <then_branch = a () => (float[?, ?] r) { r = Concat<axis = 0>(x, twice) },
                   else_branch = b () => (float[?, ?] r) { r = Transpose(twice) }>
        z = Mul(y, y)
    }"""
    agrees(graph, (True, normal(2, 3)), (False, normal(5, 3)), (True, normal(0, 3)))


RANKS_DIFFER = """
    y = If(c) <then_branch = a () => (float[] r) { r = ReduceSum<keepdims = 0>(x) },
               else_branch = b () => (float[] r) { r = Neg(x) }>"""


def test_operators_are_staged_for_each_rank_of_a_branch():
    graph = f"""g (bool c, float[N, 3] x) => (float[] z, int64[?] dims, float[N, 3] sum) {{ {RANKS_DIFFER}
        z = Mul(y, y)
        dims = Shape(z)
        sum = Add(x, z)
    }}"""
    agrees(graph, (True, normal(2, 3)), (False, normal(4, 3)))


def test_a_rank_that_an_operator_refuses_fails_only_when_it_occurs():
    session = session_of(
        f"g (bool c, float[2, 3] x) => (float[] z) {{ {RANKS_DIFFER} [flat] z = Softmax<axis = 1>(y) }}"
    )
    assert run(session, False, normal(2, 3))[0].shape == (2, 3)
    with pytest.raises(onnxrule.RunError, match=r"flat \(Softmax\)"):
        run(session, True, normal(2, 3))


BAD_BRANCH = """
    y = If(c) <then_branch = a () => (float[] r) { [clash] r = Add(x, w) },
               else_branch = b () => (float[] r) { r = Neg(x) }>"""


def test_a_faulty_branch_fails_only_when_it_runs():
    session = session_of(f"g (bool c, float[2] x, float[3] w) => (float[] y) {{ {BAD_BRANCH} }}")
    x, w = normal(2), normal(3)
    with pytest.raises(onnxrule.RunError, match=r"clash \(Add\): shapes \[2\] and \[3\]"):
        run(session, True, x, w)
    np.testing.assert_array_equal(run(session, False, x, w)[0], -x)


def test_a_faulty_branch_that_always_runs_is_refused():
    with pytest.raises(onnxrule.CompileError, match='"clash"'):
        session_of(f"g (float[2] x, float[3] w) => (float[] y) <bool c = {{1}}> {{ {BAD_BRANCH} }}")


def test_loop_stops_at_its_count_or_its_condition():
    graph = """g (int64 n, bool go, float limit, float[2] x) => (float[2] last, float[?, 2] all, int64[?] steps) {
        last, all, steps = Loop(n, go, x) <body = b (int64 i, bool c, float[2] v)
                => (bool more, float[2] next, float[2] item, int64 step) {
            next = Add(v, v)
            top = ReduceMax<keepdims = 0>(next)
            more = Less(top, limit)
            item = Identity(v)
            step = Identity(i)
        }>
    }"""
    x = np.float32([1, -3])
    cases = [(5, True, 1e6), (50, True, 20), (0, True, 20), (5, False, 20), (-1, True, 20)]
    agrees(graph, *[(n, go, np.float32(limit), x) for n, go, limit in cases])


def test_carried_shapes_change_and_swap():
    graph = """g (int64 n, float[N, 2] x, float[1, 2] y) => (float[?, 2] p, float[?, 2] q) <bool go = {1}> {
        p, q = Loop(n, go, x, y) <body = b (int64 i, bool c, float[?, 2] u, float[?, 2] v)
                => (bool more, float[?, 2] s, float[?, 2] t) {
            more = Identity(c)
            s = Identity(v)
            t = Concat<axis = 0>(u, v, y)
        }>
    }"""
    agrees(graph, *[(n, normal(rows, 2), normal(1, 2)) for n, rows in [(0, 2), (1, 0), (2, 3), (9, 1)]])


def test_carried_rank_alternates():
    graph = """g (int64 n, float[2, 3] x) => (float[] y) <bool go = {1}, int64[1] flat = {-1}> {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] next) {
            more = Identity(c)
            twice = Add(v, v)
            next = Reshape(twice, flat)
        }>
    }"""
    agrees(graph, *[(n, normal(2, 3)) for n in (0, 1, 3)])


def test_a_rank_without_bound_is_refused_by_node():
    graph = """g (int64 n, float[2] x) => (float[] y) <bool go = {1}, int64[1] axes = {0}> {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] next) {
            more = Identity(c)
            [grow] next = Unsqueeze(v, axes)
        }>
    }"""
    with pytest.raises(onnxrule.CompileError, match=r'"grow".*rank'):
        session_of(graph)


def test_nested_loops_and_branches_see_every_outer_scope():
    graph = """g (int64 n, float[K] x) => (float[K] y, float[?, K] rows) <bool go = {1}, int64 two = {2}> {
        y, rows = Loop(n, go, x) <body = outer (int64 i, bool c, float[K] v) => (bool c2, float[K] w, float[K] row) {
            c2 = Identity(c)
            w = Loop(i, go, v) <body = inner (int64 j, bool d, float[K] u) => (bool d2, float[K] t) {
                d2 = Identity(d)
                both = Add(i, j)
                rest = Mod(both, two)
                odd = Cast<to = 9>(rest)
                t = If(odd) <then_branch = a () => (float[K] r) { r = Add(u, x) },
                             else_branch = b () => (float[K] r) { r = Sub(v, u) }>
            }>
            row = Mul(w, x)
        }>
    }"""
    agrees(graph, (1, normal(3)), (6, normal(17)))


def test_loop_without_a_condition_ignores_that_of_its_body():
    session = session_of("""g (int64 n) => (int64[?] steps) <bool stop = {0}> {
        steps = Loop(n, "") <body = b (int64 i, bool c) => (bool more, int64 step) {
            more = Identity(stop)
            step = Identity(i)
        }>
    }""")
    assert run(session, 3)[0].tolist() == [0, 1, 2]


def test_scan_outputs_must_keep_their_shape():
    session = session_of("""g (int64 n) => (int64[?, ?] rows) <bool go = {1}, int64 zero = {0}, int64 one = {1}> {
        rows = Loop(n, go) <body = b (int64 i, bool c) => (bool more, int64[?] row) {
            more = Identity(c)
            row = Range(zero, i, one)
        }>
    }""")
    assert run(session, 1)[0].shape == (1, 0)
    with pytest.raises(onnxrule.RunError, match="shape"):
        run(session, 2)


SCAN_BODY = """body = b (float[?] s, float[?] p, float[?] q) => (float[?] t, float[?] u, float[?] v) {
    product = Mul(p, q)
    t = Add(s, product)
    u = Identity(t)
    v = Sub(p, s)
}"""


def test_scan_honours_axes_and_directions():
    graph = f"""g (float[K] start, float[T, K] x, float[K, T] y) => (float[K] last, float[K, T] a, float[T, K] b) {{
        last, a, b = Scan(start, x, y) <num_scan_inputs = 2, scan_input_axes = [0, -1], scan_input_directions = [1, 0],
            scan_output_axes = [-1, 0], scan_output_directions = [0, 1], {SCAN_BODY}>
    }}"""
    agrees(graph, *[(normal(k), normal(t, k), normal(k, t)) for t, k in [(4, 3), (1, 20)]])
    outputs = run(session_of(graph), normal(3), normal(0, 3), normal(3, 0))
    assert [output.shape for output in outputs] == [(3,), (3, 0), (0, 3)]


def test_scan_takes_an_input_of_run_time_rank():
    graph = """g (bool c, float[N, 3] x, float[3] start) => (float[] last, float[] steps) <int64[1] axes = {1}> {
        y = If(c) <then_branch = a () => (float[] r) { r = ReduceSum<keepdims = 0>(x, axes) },
                   else_branch = b () => (float[] r) { r = Neg(x) }>
        last, steps = Scan(start, y) <num_scan_inputs = 1, body = b (float[] s, float[] p) => (float[] t, float[] u) {
            t = Add(s, p)
            u = Neg(p)
        }>
    }"""
    session = session_of(graph)
    x, start = normal(4, 3), normal(3)
    for condition, y in [(True, x.sum(axis=1)), (False, -x)]:
        assert difference(run(session, condition, x, start), [start + y.sum(axis=0), -y], atol=1e-5) is None


def test_scan_8_honours_lengths():
    graph = f"""g (int64[B] lengths, float[B, 3] start, float[B, T, 3] x, float[B, T, 3] y)
            => (float[B, 3] last, float[B, T, 3] a, float[B, T, 3] b) {{
        last, a, b = Scan(lengths, start, x, y) <num_scan_inputs = 2, directions = [0, 1], {SCAN_BODY}>
    }}"""
    agrees(graph, (np.int64([4, 2]), normal(2, 3), normal(2, 4, 3), normal(2, 4, 3)), opset=8)


@pytest.mark.parametrize("join", ["axis = 0", "axis = -1", "axis = 1, new_axis = 1"])
def test_sequences_are_split_and_joined(join):
    graph = f"""g (float[N, 3] x, int64 chunk) => (seq(float[?, 3]) parts, float[] y) {{
        parts = SplitToSequence(x, chunk)
        y = ConcatFromSequence<{join}>(parts)
    }}"""
    uneven = [(normal(11, 3), 2)] if join == "axis = 0" else []
    agrees(graph, (normal(2, 3), 2), (normal(14, 3), 2), (normal(40, 3), 1), *uneven)


def test_sequences_are_edited_at_run_time_positions():
    graph = """g (seq(float[?]) s, float[2, 2] x, int64 put, int64 drop, int64 get) => (float[] y, int64 n) {
        longer = SequenceInsert(s, x, put)
        shorter = SequenceErase(longer, drop)
        item = SequenceAt(shorter, get)
        y = Neg(item)
        n = SequenceLength(longer)
    }"""
    items = [normal(1), normal(4), normal(0)]
    agrees(graph, *[(items, normal(2, 2), *positions) for positions in [(0, -1, 0), (3, 0, -1), (-1, 2, 1)]])
    with pytest.raises(onnxrule.RunError, match="position 4 is outside a sequence of length 3"):
        run(session_of(graph), items, normal(2, 2), 4, 0, 0)


def test_loop_reads_the_sequence_that_it_fills():
    graph = """g (int64 n, float[2] x) => (seq(float[?]) out) <bool go = {1}, int64 zero = {0}, int64 last = {-1}> {
        empty = SequenceEmpty()
        out = Loop(n, go, empty) <body = b (int64 i, bool c, seq(float[?]) s) => (bool more, seq(float[?]) t) {
            more = Identity(c)
            later = Greater(i, zero)
            item = If(later) <then_branch = a () => (float[?] r) {
                                  previous = SequenceAt(s, last)
                                  r = Concat<axis = 0>(previous, x)
                              },
                              else_branch = e () => (float[?] r) { r = Neg(x) }>
            t = SequenceInsert(s, item)
        }>
    }"""
    agrees(graph, *[(n, normal(2)) for n in (0, 1, 5)])


def test_sequence_map_takes_sequences_and_tensors():
    graph = """g (seq(float[?]) s, seq(float[?]) t, float[1] x) => (seq(float[?]) out) {
        out = SequenceMap(s, t, x) <body = b (float[?] p, float[?] q, float[1] r) => (float[?] y) { y = Sum(p, q, r) }>
    }"""
    agrees(graph, ([normal(2), normal(5)], [normal(2), normal(1)], normal(1)))
    session = session_of(graph)
    assert run(session, [], [], normal(1)) == [[]]
    with pytest.raises(onnxrule.RunError, match=r"differ in length: \[1, 0\]"):
        run(session, [normal(2)], [], normal(1))


def test_an_empty_optional_has_no_element():
    session = session_of("g (optional(float[2]) o) => (float[2] y) { x = OptionalGetElement(o) y = Neg(x) }")
    assert run(session, np.float32([1, 2]))[0].tolist() == [-1, -2]
    with pytest.raises(onnxrule.RunError, match="the optional is empty"):
        run(session, None)
