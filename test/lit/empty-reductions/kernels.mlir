// RUN: onnx-opt %s --simplify-kernels | FileCheck %s --check-prefix=WITHOUT
// RUN: onnx-opt %s --fold-empty-reductions | FileCheck %s

// The initial value is forwarded, though it is not the identity of the sum.
// WITHOUT-LABEL: @sum_from_five
// WITHOUT:       kernel.fold
// WITHOUT:         kernel.load
// CHECK-LABEL: @sum_from_five
// CHECK:       %[[FIVE:.*]] = arith.constant 5.000000e+00 : f32
// CHECK:       %[[Y:.*]] = kernel.map {{.*}} -> tensor<2x1x4xf32> {
// CHECK-NEXT:    kernel.yield %[[FIVE]]
// CHECK:       return %[[Y]]
func.func @sum_from_five(%input: i64 {onnx.type = tensor<2x0x4xf32>}) -> tensor<2x1x4xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %c4 = arith.constant 4 : i64
  %five = arith.constant 5.0 : f32
  %x = kernel.unbox %input : tensor<2x0x4xf32>
  %y = kernel.map (%i < %c2, %j < %c1, %k < %c4) -> tensor<2x1x4xf32> {
    %sum = kernel.fold (%r < %c0) from (%total = %five : f32) -> f32 {
      %item = kernel.load %x[%i, %r, %k] : tensor<2x0x4xf32>
      %next = arith.addf %total, %item : f32
      kernel.yield %next : f32
    }
    kernel.yield %sum : f32
  }
  return %y : tensor<2x1x4xf32>
}

// CHECK-LABEL: @unknown_output_dim
// CHECK:       %[[FIVE:.*]] = arith.constant 5.000000e+00 : f32
// CHECK:       %{{.*}}, %[[N:.*]] = kernel.unbox
// CHECK:       kernel.map (%{{[^ ]*}} < %[[N]], {{.*}} -> tensor<?x1x4xf32> {
// CHECK-NEXT:    kernel.yield %[[FIVE]]
func.func @unknown_output_dim(%input: i64 {onnx.type = tensor<?x0x4xf32>}) -> tensor<?x1x4xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c4 = arith.constant 4 : i64
  %five = arith.constant 5.0 : f32
  %x, %n = kernel.unbox %input : tensor<?x0x4xf32>, i64
  kernel.shape %x[%n] : tensor<?x0x4xf32>
  %y = kernel.map (%i < %n, %j < %c1, %k < %c4) -> tensor<?x1x4xf32> {
    %sum = kernel.fold (%r < %c0) from (%total = %five : f32) -> f32 {
      %item = kernel.load %x[%i, %r, %k] : tensor<?x0x4xf32>
      %next = arith.addf %total, %item : f32
      kernel.yield %next : f32
    }
    kernel.yield %sum : f32
  }
  return %y : tensor<?x1x4xf32>
}

// Any reduction: this one has two carried values, one empty axis of two, and initial values read from a tensor.
// CHECK-LABEL: @own_combiner
// CHECK:       %[[START:.*]] = kernel.unbox %arg1
// CHECK:       kernel.map (%[[I:.*]] < %{{.*}}) -> tensor<3xf32> {
// CHECK-NEXT:    %[[INITIAL:.*]] = kernel.load %[[START]][%[[I]]]
// CHECK-NEXT:    kernel.yield %[[INITIAL]]
func.func @own_combiner(%input: i64 {onnx.type = tensor<3x0xf32>}, %second: i64 {onnx.type = tensor<3xf32>})
    -> tensor<3xf32> {
  %c0 = arith.constant 0 : i64
  %c3 = arith.constant 3 : i64
  %one = arith.constant 1.0 : f32
  %x = kernel.unbox %input : tensor<3x0xf32>
  %start = kernel.unbox %second : tensor<3xf32>
  %y = kernel.map (%i < %c3) -> tensor<3xf32> {
    %initial = kernel.load %start[%i] : tensor<3xf32>
    %result:2 = kernel.fold (%p < %c3, %q < %c0) from (%a = %initial : f32, %b = %one : f32) -> (f32, f32) {
      %item = kernel.load %x[%p, %q] : tensor<3x0xf32>
      %next = arith.mulf %b, %item : f32
      kernel.yield %next, %a : f32, f32
    }
    kernel.yield %result#0 : f32
  }
  return %y : tensor<3xf32>
}

// A dim that may be zero keeps its loop, which then runs no step and gives the same value.
// CHECK-LABEL: @zero_only_at_run_time
// CHECK:       %[[FIVE:.*]] = arith.constant 5.000000e+00 : f32
// CHECK:       %{{.*}}, %[[N:.*]] = kernel.unbox
// CHECK:       kernel.fold (%{{.*}} < %[[N]]) from (%{{.*}} = %[[FIVE]] : f32)
func.func @zero_only_at_run_time(%input: i64 {onnx.type = tensor<2x?xf32>}) -> tensor<2xf32> {
  %five = arith.constant 5.0 : f32
  %c2 = arith.constant 2 : i64
  %x, %n = kernel.unbox %input : tensor<2x?xf32>, i64
  kernel.shape %x[%n] : tensor<2x?xf32>
  %y = kernel.map (%i < %c2) -> tensor<2xf32> {
    %sum = kernel.fold (%r < %n) from (%total = %five : f32) -> f32 {
      %item = kernel.load %x[%i, %r] : tensor<2x?xf32>
      %next = arith.addf %total, %item : f32
      kernel.yield %next : f32
    }
    kernel.yield %sum : f32
  }
  return %y : tensor<2xf32>
}
