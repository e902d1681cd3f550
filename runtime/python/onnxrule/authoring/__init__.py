"""The commands of onnxgen that need ONNX's schemas, or that run models: `new` and `test`."""

TARGETS = ("cpu", "spirv", "rocm")
