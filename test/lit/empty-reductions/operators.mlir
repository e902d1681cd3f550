// RUN: onnx-opt %s --lower-to-kernels --fold-empty-reductions \
// RUN:   | FileCheck %s --implicit-check-not=kernel.load --implicit-check-not=kernel.fold

// CHECK-LABEL: @sum
// CHECK-SAME:  -> (tensor<2x1x4xf32>
// CHECK:       kernel.constant dense<0.000000e+00> : tensor<2x1x4xf32>
func.func @sum(%x: tensor<2x0x4xf32>) -> tensor<*xf32> {
  %axes = onnx.Constant dense<[1]> : tensor<1xi64>
  %y = "onnx.ReduceSum"(%x, %axes) : (tensor<2x0x4xf32>, tensor<1xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @product_with_unknown_dim
// CHECK:       %[[ONE:.*]] = arith.constant 1.000000e+00 : f32
// CHECK:       kernel.map {{.*}} -> tensor<?x1x4xf32> {
// CHECK-NEXT:    kernel.yield %[[ONE]]
func.func @product_with_unknown_dim(%x: tensor<?x0x4xf32>) -> tensor<*xf32> {
  %axes = onnx.Constant dense<[1]> : tensor<1xi64>
  %y = "onnx.ReduceProd"(%x, %axes) : (tensor<?x0x4xf32>, tensor<1xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @contraction
// CHECK:       %[[ZERO:.*]] = arith.constant 0.000000e+00 : f32
// CHECK:       kernel.map {{.*}} -> tensor<?x5xf32> {
// CHECK-NEXT:    kernel.yield %[[ZERO]]
func.func @contraction(%a: tensor<?x0xf32>, %b: tensor<0x5xf32>) -> tensor<*xf32> {
  %y = "onnx.MatMul"(%a, %b) : (tensor<?x0xf32>, tensor<0x5xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
