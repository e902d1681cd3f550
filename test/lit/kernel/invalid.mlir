// RUN: onnx-opt %s --simplify-kernels --verify-diagnostics

// expected-error @below {{the inputs of a lowered function are i64 handles}}
func.func @not_lowered(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}

func.func @dims_not_stated(%input: i64 {onnx.type = tensor<?xf32>}) -> tensor<?xf32> {
  %x, %n = kernel.unbox %input : tensor<?xf32>, i64
  // expected-error @below {{a kernel.shape must first state the tensor's dims}}
  return %x : tensor<?xf32>
}

func.func @too_few_indices(%input: i64 {onnx.type = tensor<2xf32>}) {
  %x = kernel.unbox %input : tensor<2xf32>
  // expected-error @below {{it needs one index for each axis}}
  %item = kernel.load %x[] : tensor<2xf32>
  return
}

func.func @wrong_element() {
  %c2 = arith.constant 2 : i64
  %y = kernel.map (%i < %c2) -> tensor<2xf32> {
    // expected-error @below {{the region yields the wrong types}}
    kernel.yield %i : i64
  }
  return
}

func.func @no_counterpart() {
  %c2 = arith.constant 2 : i64
  // expected-error @below {{this form of arith.divsi cannot stand in a lowered function}}
  %y = arith.divsi %c2, %c2 : i64
  return
}
