// The types of the onnx dialect, and the few operations that have no rule.
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "targets/graph/onnx/Base.td"

class ONNX_Type<string name, string keyword> : TypeDef<ONNX_Dialect, name> { let mnemonic = keyword; }

def ONNX_UnknownType : ONNX_Type<"Unknown", "unknown"> { let summary = "the type of a value before inference"; }

def ONNX_StringType : ONNX_Type<"String", "string"> { let summary = "the element type of text"; }

def ONNX_SequenceType : ONNX_Type<"Sequence", "seq"> {
  let parameters = (ins "::mlir::Type":$item);
  let assemblyFormat = "`<` $item `>`";
}

def ONNX_OptionalValueType : ONNX_Type<"OptionalValue", "optional"> {
  let parameters = (ins "::mlir::Type":$content);
  let assemblyFormat = "`<` $content `>`";
}

def ONNX_MapType : ONNX_Type<"Map", "map"> {
  let parameters = (ins "::mlir::Type":$keyType, "::mlir::Type":$valueType);
  let assemblyFormat = "`<` $keyType `,` $valueType `>`";
}

def ONNX_ConstantOp : Op<ONNX_Dialect, "Constant", [Pure, AllTypesMatch<["value", "output"]>]> {
  let summary = "An initializer, or a Constant node of any form";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyStaticShapeTensor:$output);
  let assemblyFormat = "attr-dict $value";
}

def ONNX_NoValueOp : Op<ONNX_Dialect, "NoValue", [Pure]> {
  let summary = "Stands for an operand that is absent or has been promoted";
  let results = (outs NoneType:$output);
  let assemblyFormat = "attr-dict";
}

def ONNX_YieldOp : Op<ONNX_Dialect, "Yield", [Pure, Terminator]> {
  let summary = "The outputs of a graph attribute, and the types that the model declares for them";
  let arguments = (ins Variadic<AnyType>:$outputs, OptionalAttr<TypeArrayAttr>:$declared);
  let assemblyFormat = "attr-dict ($outputs^ `:` type($outputs))?";
}
