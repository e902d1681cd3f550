// RUN: onnx-opt %s --attribute-promotion --attribute-promotion | FileCheck %s

// CHECK-LABEL: @unranked
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  %[[Y:.*]] = "onnx.Reshape"(%arg0, %[[NONE]]) {shape = dense<[6, 7]> : tensor<2xi64>}
// CHECK-SAME:    (tensor<*xf32>, none) -> tensor<*xf32>
// CHECK-NEXT:  "onnx.Tile"(%[[Y]], %arg1) : (tensor<*xf32>, tensor<*xi64>) -> tensor<*xf32>
func.func @unranked(%x: tensor<*xf32>, %repeats: tensor<*xi64>) -> tensor<*xf32> {
  %shape = onnx.Constant dense<[6, 7]> : tensor<2xi64>
  %y = "onnx.Reshape"(%x, %shape) : (tensor<*xf32>, tensor<2xi64>) -> tensor<*xf32>
  %z = "onnx.Tile"(%y, %repeats) : (tensor<*xf32>, tensor<*xi64>) -> tensor<*xf32>
  return %z : tensor<*xf32>
}
