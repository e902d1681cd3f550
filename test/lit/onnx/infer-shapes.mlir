// RUN: onnx-opt %s --infer-shapes | FileCheck %s

// CHECK-LABEL: @shape_arithmetic
// CHECK-SAME:  -> tensor<4x?xf32>
func.func @shape_arithmetic(%x: tensor<?x4xf32>, %like: tensor<4x?xf32>) -> !onnx.unknown {
  %shape = "onnx.Shape"(%like) : (tensor<4x?xf32>) -> !onnx.unknown
  %y = "onnx.Reshape"(%x, %shape) {allowzero = 1} : (tensor<?x4xf32>, !onnx.unknown) -> !onnx.unknown
  return %y : !onnx.unknown
}

// CHECK-LABEL: @keeps_what_is_written
// CHECK-SAME:  -> tensor<7x4xf32>
func.func @keeps_what_is_written(%x: tensor<?x4xf32>) -> tensor<7x?xf32> {
  %y = "onnx.Relu"(%x) : (tensor<?x4xf32>) -> tensor<7x?xf32>
  return %y : tensor<7x?xf32>
}

// CHECK-LABEL: @older_opset
// CHECK-SAME:  -> tensor<2x1xf32>
func.func @older_opset(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %y = "onnx.ReduceSum"(%x) {axes = [1], onnx.opset = 11} : (tensor<2x3xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @branches
// CHECK-SAME:  -> tensor<?x3xf32>
// CHECK:       "onnx.Relu"(%arg1) : (tensor<2x3xf32>) -> tensor<2x3xf32>
func.func @branches(%condition: tensor<i1>, %a: tensor<2x3xf32>, %b: tensor<5x3xf32>) -> !onnx.unknown {
  %y = "onnx.If"(%condition) ({
    %positive = "onnx.Relu"(%a) : (tensor<2x3xf32>) -> !onnx.unknown
    onnx.Yield %positive : !onnx.unknown
  }, {
    onnx.Yield %b : tensor<5x3xf32>
  }) : (tensor<i1>) -> !onnx.unknown
  return %y : !onnx.unknown
}
