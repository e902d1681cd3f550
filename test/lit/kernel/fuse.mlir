// RUN: onnx-opt %s --lower-to-kernels | FileCheck %s --check-prefix=LOWERED
// RUN: onnx-opt %s --lower-to-kernels --fuse-kernels | FileCheck %s

// LOWERED-COUNT-3: kernel.map

// CHECK:     kernel.map
// CHECK:       arith.addf
// CHECK:       math.sqrt
// CHECK-NOT: kernel.map
func.func @view_and_elementwise(%a: tensor<?x100xf32>, %b: tensor<100x1xf32>) -> !onnx.unknown {
  %row = "onnx.Transpose"(%b) : (tensor<100x1xf32>) -> !onnx.unknown
  %sum = "onnx.Add"(%a, %row) : (tensor<?x100xf32>, !onnx.unknown) -> !onnx.unknown
  %y = "onnx.Sqrt"(%sum) : (!onnx.unknown) -> !onnx.unknown
  return %y : !onnx.unknown
}
