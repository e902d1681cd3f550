// Each statement survives being read into a program and written again.
// RUN: onnx-opt %s --simplify-kernels -o %t.once
// RUN: onnx-opt %t.once --simplify-kernels -o %t.twice
// RUN: diff %t.once %t.twice
// RUN: FileCheck %s < %t.once

// CHECK-LABEL: @expressions
// CHECK-SAME:  onnx.dim_names = ["batch"], onnx.name = "x", onnx.type = tensor<?xui8>
// CHECK-DAG:   kernel.constant 3 : ui8
// CHECK-DAG:   kernel.constant dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>
// CHECK:       kernel.map
// CHECK:         kernel.load %{{.*}}[%{{.*}}] if %
// CHECK:         kernel.scalar "div"
// CHECK:         kernel.check %{{.*}} if %{{.*}} else "index \01 is outside"(%{{.*}} : i64) : i64
// CHECK:         kernel.while from ({{.*}} : f32) -> f32 while {
// CHECK:           arith.cmpf olt
// CHECK:         } {
// CHECK:           math.sqrt
// CHECK:       } {origin = "node"}
// CHECK-NEXT:  kernel.shape %{{.*}} {after = array<i64: 2>, before = array<i64: 1>, order = array<i32: 0>, zeroed}
func.func @expressions(%input: i64 {onnx.name = "x", onnx.type = tensor<?xui8>, onnx.dim_names = ["batch"]})
    -> tensor<100xf32> {
  %c2 = arith.constant 2 : i64
  %c100 = arith.constant 100 : i64
  %limit = arith.constant 1.5 : f32
  %three = kernel.constant 3 : ui8
  %table = kernel.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %x, %n = kernel.unbox %input : tensor<?xui8>, i64
  kernel.shape %x[%n] : tensor<?xui8>
  %y = kernel.map (%i < %c100) -> tensor<100xf32> {
    %inside = arith.cmpi slt, %i, %n : i64
    %byte = kernel.load %x[%i] if %inside : tensor<?xui8>
    %third = kernel.scalar "div"(%byte, %three) : (ui8, ui8) -> ui8
    %index = kernel.scalar "cast"(%third) : (ui8) -> i64
    %fits = arith.cmpi slt, %index, %c2 : i64
    %safe = kernel.check %index if %fits else "index \01 is outside"(%index : i64) : i64
    %start = kernel.load %table[%safe] : tensor<2xf32>
    %root = kernel.while from (%value = %start : f32) -> f32 while {
      %large = arith.cmpf olt, %limit, %value : f32
      kernel.yield %large : i1
    } {
      %next = math.sqrt %value : f32
      kernel.yield %next : f32
    }
    kernel.yield %root : f32
  } {origin = "node"}
  kernel.shape %y {order = array<i32: 0>, before = array<i64: 1>, after = array<i64: 2>, zeroed} : tensor<100xf32>
  return %y : tensor<100xf32>
}

// CHECK-LABEL: @control_flow
// CHECK:       %[[COUNT:.*]] = kernel.let %{{.*}} {vars = ["dim"]} : i64
// CHECK:       kernel.verify %{{.*}} else "too many"
// CHECK:       %[[LOOP:.*]]:2 = kernel.loop (%{{.*}} < %[[COUNT]]) from (%[[T:.*]] = %{{.*}} : tensor<1xf32>, %[[SIZE:.*]] = %{{.*}} : i64)
// CHECK-NEXT:    kernel.shape %[[T]][%[[SIZE]]]
// CHECK:       kernel.shape %[[LOOP]]#0[%[[LOOP]]#1]
// CHECK:       kernel.branch %{{.*}} -> (i64) {
// CHECK-NEXT:    kernel.box %[[LOOP]]#0
// CHECK:       } else {
// CHECK-NEXT:    kernel.host "sequence_empty"()
func.func @control_flow(%input: i64 {onnx.type = tensor<?xf32>}, %list: i64 {onnx.type = !onnx.seq<tensor<*xf32>>})
    -> (i64 {onnx.type = tensor<*xf32>}) {
  %c1 = arith.constant 1 : i64
  %c9 = arith.constant 9 : i64
  %seed = kernel.constant dense<1.0> : tensor<1xf32>
  %x, %n = kernel.unbox %input : tensor<?xf32>, i64
  kernel.shape %x[%n] : tensor<?xf32>
  %length = kernel.host "sequence_length"(%list) : (i64) -> i64
  %count = kernel.let %length {vars = ["dim"]} : i64
  %few = arith.cmpi slt, %count, %c9 : i64
  kernel.verify %few else "too many"
  %grown:2 = kernel.loop (%step < %count) from (%t = %seed : tensor<1xf32>, %size = %c1 : i64) -> (tensor<?xf32>, i64) {
    kernel.shape %t[%size] : tensor<?xf32>
    %longer = arith.addi %size, %c1 : i64
    %next = kernel.map (%i < %longer) -> tensor<?xf32> {
      %inside = arith.cmpi slt, %i, %size : i64
      %item = kernel.load %t[%i] if %inside : tensor<?xf32>
      kernel.yield %item : f32
    }
    kernel.yield %next, %longer : tensor<?xf32>, i64
  } {vars = ["dim"]}
  kernel.shape %grown#0[%grown#1] : tensor<?xf32>
  %short = arith.cmpi slt, %grown#1, %c9 : i64
  %result = kernel.branch %short -> (i64) {
    %handle = kernel.box %grown#0 : tensor<?xf32>
    kernel.yield %handle : i64
  } else {
    %empty = kernel.host "sequence_empty"() : () -> i64
    kernel.yield %empty : i64
  }
  return %result : i64
}

// CHECK-LABEL: @update_and_sort
// CHECK:       %[[DOUBLED:.*]] = kernel.update from (%[[OUT:.*]] = %{{.*}} : tensor<8xf32>) -> tensor<8xf32> {
// CHECK-NEXT:    kernel.loop (%[[I:.*]] < %{{.*}}) {
// CHECK-NEXT:      kernel.read %[[OUT]][%[[I]]]
// CHECK:           kernel.write %[[OUT]][%[[I]]] = %
// CHECK:         } {parallel}
// CHECK:       kernel.sort (%[[LEFT:.*]] < %{{.*}}, %[[RIGHT:.*]] < %{{.*}}) -> tensor<3xi64> {
// CHECK-DAG:     kernel.load %[[DOUBLED]][%[[LEFT]]]
// CHECK-DAG:     kernel.load %[[DOUBLED]][%[[RIGHT]]]
func.func @update_and_sort(%input: i64 {onnx.type = tensor<8xf32>}) -> tensor<3xi64> {
  %c8 = arith.constant 8 : i64
  %x = kernel.unbox %input : tensor<8xf32>
  %doubled = kernel.update from (%out = %x : tensor<8xf32>) -> tensor<8xf32> {
    kernel.loop (%i < %c8) {
      %old = kernel.read %out[%i] : tensor<8xf32>
      %new = arith.addf %old, %old : f32
      kernel.write %out[%i] = %new : tensor<8xf32>
      kernel.yield
    } {parallel}
    kernel.yield
  }
  %order = kernel.sort (%left < %c8, %right < %c8) -> tensor<3xi64> {
    %a = kernel.load %doubled[%left] : tensor<8xf32>
    %b = kernel.load %doubled[%right] : tensor<8xf32>
    %before = arith.cmpf olt, %a, %b : f32
    kernel.yield %before : i1
  }
  return %order : tensor<3xi64>
}
