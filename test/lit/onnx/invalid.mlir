// RUN: onnx-opt %s --split-input-file --infer-shapes --verify-diagnostics

func.func @contradiction(%x: tensor<2x3xf32>) -> tensor<3x?xf32> {
  // expected-error @below {{the type is written as tensor<3x?xf32>, but is tensor<2x3xf32>}}
  %y = "onnx.Relu"(%x) : (tensor<2x3xf32>) -> tensor<3x?xf32>
  return %y : tensor<3x?xf32>
}

func.func @before_its_first_opset(%x: tensor<2xf32>, %at: tensor<1xi64>) -> !onnx.unknown {
  // expected-error @below {{no rule for onnx.GatherND at opset 9}}
  %y = "onnx.GatherND"(%x, %at) {onnx.opset = 9} : (tensor<2xf32>, tensor<1xi64>) -> !onnx.unknown
  return %y : !onnx.unknown
}

func.func @operand_and_attribute(%x: tensor<2xf32>, %shape: tensor<1xi64>) -> !onnx.unknown {
  // expected-error @below {{repeats is given both as an operand and as an attribute}}
  %y = "onnx.Tile"(%x, %shape) {repeats = dense<2> : tensor<1xi64>} : (tensor<2xf32>, tensor<1xi64>) -> !onnx.unknown
  return %y : !onnx.unknown
}

// -----

func.func @checked_by_the_generated_record(%x: tensor<2x3xf32>) -> !onnx.unknown {
  // expected-error @below {{attribute 'axis' failed to satisfy constraint: an integer}}
  %y = "onnx.Softmax"(%x) {axis = "last"} : (tensor<2x3xf32>) -> !onnx.unknown
  return %y : !onnx.unknown
}
