// RUN: onnx-opt %s --infer-shapes --verify-diagnostics

func.func @scalar_data(%data: tensor<f32>, %indices: tensor<1xi64>) {
  // expected-error @below {{data has rank 0 and indices 1, but both need at least 1}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<f32>, tensor<1xi64>) -> tensor<*xf32>
  return
}

func.func @scalar_indices(%data: tensor<2xf32>, %indices: tensor<i64>) {
  // expected-error @below {{data has rank 1 and indices 0, but both need at least 1}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2xf32>, tensor<i64>) -> tensor<*xf32>
  return
}

func.func @negative_batch_dims(%data: tensor<2x2xf32>, %indices: tensor<2x1xi64>) {
  // expected-error @below {{batch_dims is -1, but must be at least 0 and below both ranks}}
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = -1} : (tensor<2x2xf32>, tensor<2x1xi64>) -> tensor<*xf32>
  return
}

func.func @batch_dims_at_a_rank(%data: tensor<2x1x3xf32>, %indices: tensor<2x1xi64>) {
  // expected-error @below {{batch_dims is 2, but must be at least 0 and below both ranks}}
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = 2} : (tensor<2x1x3xf32>, tensor<2x1xi64>) -> tensor<*xf32>
  return
}

func.func @unequal_batches(%data: tensor<2x3x4xf32>, %indices: tensor<2x5x1xi64>) {
  // expected-error @below {{batch sizes differ: [2, 3] and [2, 5]}}
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = 2} : (tensor<2x3x4xf32>, tensor<2x5x1xi64>) -> tensor<*xf32>
  return
}

func.func @too_many_axes(%data: tensor<2x3x4xf32>, %indices: tensor<2x3xi64>) {
  // expected-error @below {{indices name 3 axes, but data has 2 after the batch}}
  %y = "onnx.GatherND"(%data, %indices) {batch_dims = 1} : (tensor<2x3x4xf32>, tensor<2x3xi64>) -> tensor<*xf32>
  return
}

func.func @no_axes(%data: tensor<2x3xf32>, %indices: tensor<2x0xi64>) {
  // expected-error @below {{indices name 0 axes}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x3xf32>, tensor<2x0xi64>) -> tensor<*xf32>
  return
}

func.func @unknown_last_dim(%data: tensor<2x3xf32>, %indices: tensor<2x?xi64>) {
  // expected-error @below {{not known when the model is compiled}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x3xf32>, tensor<2x?xi64>) -> tensor<*xf32>
  return
}

func.func @constant_index_too_high(%data: tensor<2x3xf32>) {
  %indices = onnx.Constant dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>
  // expected-error @below {{index 3 is outside an axis of size 3}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x3xf32>, tensor<2x2xi64>) -> tensor<*xf32>
  return
}

func.func @constant_index_too_low(%data: tensor<2x?xf32>) {
  %indices = arith.constant dense<[[-2], [-3]]> : tensor<2x1xi64>
  // expected-error @below {{index -3 is outside an axis of size 2}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2x?xf32>, tensor<2x1xi64>) -> tensor<*xf32>
  return
}

func.func @indices_of_another_type(%data: tensor<2xf32>, %indices: tensor<1xi16>) {
  // expected-error @below {{operand `indices` has type i16, but must have}}
  %y = "onnx.GatherND"(%data, %indices) : (tensor<2xf32>, tensor<1xi16>) -> tensor<*xf32>
  return
}
