"""ONNX Runtime, as the oracle and as the peer in benchmarks."""

import onnxruntime


def peer_session(model, *, optimize, threads=1):
    """`model` is a path or bytes. The oracle does not optimize, since the optimizer has bugs of its own."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
