// RUN: onnx-opt %s --lower-to-kernels | FileCheck %s

// One kernel, which wraps each coordinate, checks it, and reads only inside the data.
// CHECK-LABEL: @static
// CHECK-DAG:   %[[C0:.*]] = arith.constant 0 : i64
// CHECK-DAG:   %[[C1:.*]] = arith.constant 1 : i64
// CHECK:       %[[DATA:.*]] = kernel.unbox %arg0
// CHECK:       %[[INDICES:.*]] = kernel.unbox %arg1
// CHECK-NEXT:  %[[Y:.*]] = kernel.map (%[[I:.*]] < %c7_i64, %[[J:.*]] < %c5_i64) -> tensor<7x5xf32> {
// CHECK-DAG:     %[[FIRST:.*]] = kernel.load %[[INDICES]][%[[I]], %[[C0]]]
// CHECK-DAG:     %[[SECOND:.*]] = kernel.load %[[INDICES]][%[[I]], %[[C1]]]
// CHECK-DAG:     %[[FIRST_FROM_END:.*]] = arith.addi %[[FIRST]], %c3_i64
// CHECK-DAG:     %[[SECOND_FROM_END:.*]] = arith.addi %[[SECOND]], %c4_i64
// CHECK-DAG:     %[[ROW:.*]] = arith.select %{{.*}}, %[[FIRST_FROM_END]], %[[FIRST]]
// CHECK-DAG:     %[[COLUMN:.*]] = arith.select %{{.*}}, %[[SECOND_FROM_END]], %[[SECOND]]
// CHECK-DAG:     kernel.load %[[DATA]][%[[ROW]], %[[COLUMN]], %[[J]]] if %
// CHECK-DAG:     kernel.check {{.*}} is outside an axis of size 3 [rule at axes.onnxrule:{{[0-9]+}}]"(%[[FIRST]] : i64)
// CHECK-DAG:     kernel.check {{.*}} is outside an axis of size 4 [rule at axes.onnxrule:{{[0-9]+}}]"(%[[SECOND]] : i64)
// CHECK-NOT:   kernel.map
// CHECK:       return %[[Y]]
func.func @static(%data: tensor<3x4x5xf32>, %indices: tensor<7x2xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) : (tensor<3x4x5xf32>, tensor<7x2xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// What cannot be verified now is verified at run time, before the kernel.
// CHECK-LABEL: @unknown_batch
// CHECK:       %[[DATA:.*]], %[[M:.*]] = kernel.unbox %arg0
// CHECK:       %{{.*}}, %[[N:.*]] = kernel.unbox %arg1
// CHECK:       %[[SAME:.*]] = arith.cmpi eq, %[[M]], %[[N]]
// CHECK-NEXT:  kernel.verify %[[SAME]] else "{{.*}}batch sizes differ
// CHECK:       kernel.map (%[[I:.*]] < %{{.*}}) -> tensor<?xf32> {
// CHECK:         kernel.load %[[DATA]][%[[I]], %
func.func @unknown_batch(%data: tensor<?x4xf32>, %indices: tensor<?x1xi64>) -> tensor<*xf32> {
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = 1} : (tensor<?x4xf32>, tensor<?x1xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// A constant index is wrapped and checked now.
// CHECK-LABEL: @constant_indices
// CHECK:       kernel.map (%[[I:.*]] < %c100_i64)
// CHECK-NEXT:    %[[ITEM:.*]] = kernel.load %{{.*}}[%c2_i64, %[[I]]] : tensor<3x100xf32>
// CHECK-NEXT:    kernel.yield %[[ITEM]]
func.func @constant_indices(%data: tensor<3x100xf32>) -> tensor<*xf32> {
  %indices = onnx.Constant dense<[-1]> : tensor<1xi64>
  %y = "onnx.GatherND"(%data, %indices) : (tensor<3x100xf32>, tensor<1xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
