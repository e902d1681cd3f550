// The onnx dialect, and the classes that the records generated from rules derive from.
#ifndef ONNXRULE_ONNX_BASE
#define ONNXRULE_ONNX_BASE

include "mlir/IR/OpBase.td"

def ONNX_Dialect : Dialect {
  let name = "onnx";
  let summary = "ONNX operators, one for each that has a rule";
  let cppNamespace = "::onnxrule::graph::onnx";
  let useDefaultTypePrinterParser = 1;
  // An operator without a record joins as a dynamic operation, and so must look like one that has a record.
  let isExtensible = 1;
  let usePropertiesForAttributes = 0;
}

// The forms of ONNX's attributes. Which of them a node needs depends on its opset, so its descriptor checks that.
class ONNX_Attr<string test, string summary> : OptionalAttr<Attr<CPred<test>, summary>> {
  let storageType = "::mlir::Attribute";
  let returnType = "::mlir::Attribute";
  let convertFromStorage = "$_self";
}
def ONNX_Int : ONNX_Attr<"::llvm::isa<::mlir::IntegerAttr>($_self)", "an integer">;
def ONNX_Float : ONNX_Attr<"::llvm::isa<::mlir::FloatAttr>($_self)", "a float">;
def ONNX_String : ONNX_Attr<"::llvm::isa<::mlir::StringAttr>($_self)", "a string">;
def ONNX_List : ONNX_Attr<"::llvm::isa<::mlir::ArrayAttr, ::mlir::DenseArrayAttr>($_self)", "a list">;
def ONNX_Tensor : ONNX_Attr<"::llvm::isa<::mlir::ElementsAttr>($_self)", "a tensor">;
// A `type`, or an attribute whose form differs from one opset to another.
def ONNX_Any : ONNX_Attr<"true", "any attribute">;

// All versions of one operator. They differ in their operands and results, which the descriptor of each version names
// and checks. `attributes` lists those of every version, and the operands marked `promote`. Graphs are regions.
class ONNX_Op<string mnemonic, dag attributes = (ins)> : Op<ONNX_Dialect, mnemonic> {
  let arguments = !con((ins Variadic<AnyType>:$node_inputs), attributes);
  let results = (outs Variadic<AnyType>:$node_outputs);
  let regions = (region VariadicRegion<MaxSizedRegion<1>>:$node_graphs);
  // Passes build operations by name. TableGen insists on one builder, which nothing calls.
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{ (void)$_state; }]>];
}

#endif // ONNXRULE_ONNX_BASE
