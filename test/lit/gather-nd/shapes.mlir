// RUN: onnx-opt %s --infer-shapes | FileCheck %s

// CHECK-LABEL: @elements
// CHECK: "onnx.GatherND"{{.*}} -> tensor<5xf32>
func.func @elements(%data: tensor<2x3xf32>, %indices: tensor<5x2xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x3xf32>, tensor<5x2xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @slices
// CHECK: "onnx.GatherND"{{.*}} -> tensor<5x6x3x4xi8>
func.func @slices(%data: tensor<2x3x4xi8>, %indices: tensor<5x6x1xi64>) -> tensor<*xi8> {
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x3x4xi8>, tensor<5x6x1xi64>) -> tensor<*xi8>
  return %y : tensor<*xi8>
}

// CHECK-LABEL: @one_element
// CHECK: "onnx.GatherND"{{.*}} -> tensor<f32>
func.func @one_element(%data: tensor<2x3xf32>, %indices: tensor<2xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @batched
// CHECK: "onnx.GatherND"{{.*}} -> tensor<2x5x4xf32>
func.func @batched(%data: tensor<2x3x4xf32>, %indices: tensor<2x5x1xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = 1} : (tensor<2x3x4xf32>, tensor<2x5x1xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @unknown_dims
// CHECK: "onnx.GatherND"{{.*}} -> tensor<?x5x4x?xf32>
func.func @unknown_dims(%data: tensor<?x?x4x?xf32>, %indices: tensor<?x5x1xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = 1} : (tensor<?x?x4x?xf32>, tensor<?x5x1xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @unknown_dims_indexed_away
// CHECK: "onnx.GatherND"{{.*}} -> tensor<7x4xf32>
func.func @unknown_dims_indexed_away(%data: tensor<?x?x4xf32>, %indices: tensor<7x2xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) : (tensor<?x?x4xf32>, tensor<7x2xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
