// RUN: onnx-opt %s --attribute-promotion | FileCheck %s

// Promoted or not, an operand lowers to the same kernels.
// RUN: onnx-opt %s --lower-to-kernels -o %t.plain
// RUN: onnx-opt %s --attribute-promotion --lower-to-kernels -o %t.promoted
// RUN: diff %t.plain %t.promoted

// CHECK-LABEL: @from_arith
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  %[[Y:.*]] = "onnx.Reshape"(%arg0, %[[NONE]]) {shape = dense<[6, 7, 2]> : tensor<3xi64>}
// CHECK-SAME:    (tensor<?x14xf32>, none) -> tensor<6x7x2xf32>
// CHECK-NEXT:  return %[[Y]]
func.func @from_arith(%x: tensor<?x14xf32>) -> tensor<6x7x2xf32> {
  %shape = arith.constant dense<[6, 7, 2]> : tensor<3xi64>
  %y = "onnx.Reshape"(%x, %shape) : (tensor<?x14xf32>, tensor<3xi64>) -> tensor<6x7x2xf32>
  return %y : tensor<6x7x2xf32>
}

// CHECK-LABEL: @from_onnx
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  "onnx.Tile"(%arg0, %[[NONE]]) {repeats = dense<[3, 2]> : tensor<2xi64>}
// CHECK-NEXT:  return
func.func @from_onnx(%x: tensor<4x8xf32>) -> tensor<12x16xf32> {
  %repeats = onnx.Constant dense<[3, 2]> : tensor<2xi64>
  %y = "onnx.Tile"(%x, %repeats) : (tensor<4x8xf32>, tensor<2xi64>) -> tensor<12x16xf32>
  return %y : tensor<12x16xf32>
}

// CHECK-LABEL: @not_constant
// CHECK-NEXT:  "onnx.Reshape"(%arg0, %arg1) : (
// CHECK-NEXT:  return
func.func @not_constant(%x: tensor<12xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
  %y = "onnx.Reshape"(%x, %shape) : (tensor<12xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// The constant is also the data of the same operation, which is not marked, and a result.
// CHECK-LABEL: @other_users
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  %[[SHAPE:.*]] = onnx.Constant dense<[1, 2]>
// CHECK-NEXT:  %[[Y:.*]] = "onnx.Reshape"(%[[SHAPE]], %[[NONE]]) {shape = dense<[1, 2]> : tensor<2xi64>}
// CHECK-NEXT:  return %[[Y]], %[[SHAPE]]
func.func @other_users() -> (tensor<1x2xi64>, tensor<2xi64>) {
  %shape = onnx.Constant dense<[1, 2]> : tensor<2xi64>
  %y = "onnx.Reshape"(%shape, %shape) : (tensor<2xi64>, tensor<2xi64>) -> tensor<1x2xi64>
  return %y, %shape : tensor<1x2xi64>, tensor<2xi64>
}

// CHECK-LABEL: @several_operands
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  "onnx.Pad"(%arg0, %[[NONE]], %[[NONE]])
// CHECK-SAME:    constant_value = dense<1.500000e+00> : tensor<f32>
// CHECK-SAME:    mode = "constant"
// CHECK-SAME:    pads = dense<[0, 2, 0, 4]> : tensor<4xi64>
// CHECK-NEXT:  return
func.func @several_operands(%x: tensor<?x?xf32>) -> tensor<*xf32> {
  %pads = onnx.Constant dense<[0, 2, 0, 4]> : tensor<4xi64>
  %value = arith.constant dense<1.5> : tensor<f32>
  %y = "onnx.Pad"(%x, %pads, %value) {mode = "constant"} : (tensor<?x?xf32>, tensor<4xi64>, tensor<f32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @one_of_several
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  "onnx.Pad"(%arg0, %arg1, %[[NONE]]) {constant_value = dense<1.500000e+00> : tensor<f32>}
func.func @one_of_several(%x: tensor<5xf32>, %pads: tensor<2xi64>) -> tensor<?xf32> {
  %value = onnx.Constant dense<1.5> : tensor<f32>
  %y = "onnx.Pad"(%x, %pads, %value) : (tensor<5xf32>, tensor<2xi64>, tensor<f32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @inside_a_graph
// CHECK-NEXT:  %[[NONE:.*]] = onnx.NoValue
// CHECK-NEXT:  "onnx.If"
// CHECK-NEXT:    "onnx.Tile"(%arg1, %[[NONE]]) {repeats = dense<2> : tensor<1xi64>}
func.func @inside_a_graph(%condition: tensor<i1>, %x: tensor<3xf32>) -> tensor<?xf32> {
  %repeats = onnx.Constant dense<[2]> : tensor<1xi64>
  %y = "onnx.If"(%condition) ({
    %tiled = "onnx.Tile"(%x, %repeats) : (tensor<3xf32>, tensor<1xi64>) -> tensor<6xf32>
    onnx.Yield %tiled : tensor<6xf32>
  }, {
    onnx.Yield %x : tensor<3xf32>
  }) : (tensor<i1>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
