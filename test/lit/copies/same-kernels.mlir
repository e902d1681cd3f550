// Nothing in the compiler knows an operator by name: its rule, copied under another name, gives the same kernels.
// Rewrites are off, since those are rules too, and name the operators that they match.

// RUN: sed -e 's/onnx[.]Conv/onnx.First/; s/onnx[.]MatMul/onnx.Second/; s/onnx[.]Softmax/onnx.Third/' %s > %t.mlir
// RUN: %python %S/copy_rules.py > %t.onnxrule
// RUN: onnx-opt %s --lower-to-kernels=rewrites=false --fuse-kernels -o %t.original
// RUN: onnx-opt --rules %t.onnxrule %t.mlir --lower-to-kernels=rewrites=false --fuse-kernels -o %t.copy
// RUN: diff %t.original %t.copy
// RUN: FileCheck %s < %t.copy
// RUN: not onnx-opt %t.mlir 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unregistered operation 'onnx.First'

// CHECK-LABEL: @convolution
// CHECK: kernel.fold
// CHECK: arith.mulf
func.func @convolution(%x: tensor<?x8x14x14xf32>, %w: tensor<6x4x3x3xf32>, %b: tensor<6xf32>) -> !onnx.unknown {
  %y = "onnx.Conv"(%x, %w, %b) {group = 2, pads = [1, 1, 1, 1], strides = [2, 1]}
      : (tensor<?x8x14x14xf32>, tensor<6x4x3x3xf32>, tensor<6xf32>) -> !onnx.unknown loc("node")
  return %y : !onnx.unknown
}

// CHECK-LABEL: @product
// CHECK: kernel.fold
// CHECK: arith.mulf
func.func @product(%a: tensor<2x?x32xf32>, %b: tensor<32x16xf32>) -> !onnx.unknown {
  %y = "onnx.MatMul"(%a, %b) : (tensor<2x?x32xf32>, tensor<32x16xf32>) -> !onnx.unknown loc("node")
  return %y : !onnx.unknown
}

// CHECK-LABEL: @row
// CHECK: kernel.fold
// CHECK: arith.maximumf
func.func @row(%x: tensor<?x12x100xf32>) -> !onnx.unknown {
  %y = "onnx.Softmax"(%x) {axis = -1} : (tensor<?x12x100xf32>) -> !onnx.unknown loc("node")
  return %y : !onnx.unknown
}
