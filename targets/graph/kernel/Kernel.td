// The kernel dialect: the text form of a stage::Program. gen/stage/Program.h and Expr.h say what each part means.
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let summary = "Tensors defined by scalar expressions, which is what rules lower to";
  let cppNamespace = "::onnxrule::graph::kernel";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect", "::mlir::math::MathDialect",
                           "::onnxrule::graph::onnx::ONNXDialect"];
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_Scalar : Type<Neg<IsShapedTypePred>, "scalar">;

class Kernel_ElementOfTensor<string element>
    : TypesMatchWith<"it is an element of the tensor", "tensor", element,
                     "::llvm::cast<::mlir::ShapedType>($_self).getElementType()">;

// Expressions.

def Kernel_ConstantOp : Kernel_Op<"constant", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A constant tensor, or a scalar of a type that arith lacks";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "attr-dict $value";
}

def Kernel_ScalarOp : Kernel_Op<"scalar"> {
  let summary = "A scalar operation that neither arith nor math defines in just the same way";
  let arguments = (ins StrAttr:$kind, Variadic<Kernel_Scalar>:$inputs);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$kind `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
}

def Kernel_HostOp : Kernel_Op<"host"> {
  let summary = "A call of one of the runtime's host functions";
  let arguments = (ins StrAttr:$function, Variadic<Kernel_Scalar>:$inputs);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
}

class Kernel_ElementOp<string mnemonic>
    : Kernel_Op<mnemonic, [AttrSizedOperandSegments, Kernel_ElementOfTensor<"result">]> {
  let arguments = (ins AnyRankedTensor:$tensor, Variadic<I64>:$indices, Optional<I1>:$guard);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$tensor `[` $indices `]` (`if` $guard^)? attr-dict `:` type($tensor)";
}

def Kernel_LoadOp : Kernel_ElementOp<"load"> { let summary = "An element, or zero where the guard is false"; }

def Kernel_CheckOp : Kernel_Op<"check", [AllTypesMatch<["value", "result"]>]> {
  let summary = "The value. The run fails with the message if the condition is false";
  let arguments = (ins I1:$condition, Kernel_Scalar:$value, StrAttr:$message, Variadic<Kernel_Scalar>:$arguments);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat =
      "$value `if` $condition `else` $message (`(` $arguments^ `:` type($arguments) `)`)? attr-dict `:` type($value)";
}

// An operation whose regions take an index for each extent, and then a value for each initial one. It is written as
//   (%i < %extent, ...) from (%carried = %initial : type, ...) -> (results) while { condition } { body }
// where each part but the body is left out if it is empty.
class Kernel_BindingOp<string mnemonic> : Kernel_Op<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<I64>:$extents, Variadic<AnyType>:$initial);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region MaxSizedRegion<1>:$condition, SizedRegion<1>:$body);
  let assemblyFormat =
      "`` custom<Bindings>($extents, $initial, type($initial), type($results), $condition, $body) attr-dict";
}

def Kernel_FoldOp : Kernel_BindingOp<"fold"> { let summary = "A counted loop nest over carried scalars"; }
def Kernel_WhileOp : Kernel_BindingOp<"while"> { let summary = "A loop over carried scalars, with a condition"; }

// Statements.

def Kernel_MapOp : Kernel_BindingOp<"map"> { let summary = "The tensor whose elements the body yields"; }
def Kernel_LoopOp : Kernel_BindingOp<"loop"> { let summary = "A loop of statements, with at most one index"; }
def Kernel_UpdateOp : Kernel_BindingOp<"update"> { let summary = "Changes copies of tensors, element by element"; }
def Kernel_SortOp : Kernel_BindingOp<"sort"> {
  let summary = "Orders positions in each row. The body says whether its second-last index goes ahead of its last";
}

def Kernel_BranchOp : Kernel_Op<"branch"> {
  let arguments = (ins I1:$condition);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = "$condition (`->` `(` type($results)^ `)`)? $thenRegion `else` $elseRegion attr-dict";
}

def Kernel_LetOp : Kernel_Op<"let", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Evaluates an expression here and now";
  let arguments = (ins Kernel_Scalar:$value);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Kernel_VerifyOp : Kernel_Op<"verify"> {
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Kernel_Scalar>:$arguments);
  let assemblyFormat = "$condition `else` $message (`(` $arguments^ `:` type($arguments) `)`)? attr-dict";
}

def Kernel_ReadOp : Kernel_ElementOp<"read"> { let summary = "An element of a tensor being updated, as it is now"; }

def Kernel_WriteOp : Kernel_Op<"write", [AttrSizedOperandSegments, Kernel_ElementOfTensor<"value">]> {
  let arguments = (ins AnyRankedTensor:$tensor, Variadic<I64>:$indices, Kernel_Scalar:$value, Optional<I1>:$guard);
  let assemblyFormat = "$tensor `[` $indices `]` `=` $value (`if` $guard^)? attr-dict `:` type($tensor)";
}

def Kernel_BoxOp : Kernel_Op<"box"> {
  let summary = "A handle to a copy of the tensor";
  let arguments = (ins AnyRankedTensor:$tensor);
  let results = (outs I64:$handle);
  let assemblyFormat = "$tensor attr-dict `:` type($tensor)";
}

def Kernel_UnboxOp : Kernel_Op<"unbox"> {
  let summary = "The tensor behind a handle, and those of its dims that get their values here";
  let arguments = (ins I64:$handle);
  let results = (outs AnyRankedTensor:$tensor, Variadic<I64>:$dims);
  let assemblyFormat = "$handle attr-dict `:` type($tensor) (`,` type($dims)^)?";
}

def Kernel_StateShapeOp : Kernel_Op<"shape"> {
  let summary = "States a new tensor's dynamic dims, where no extents say them, and its layout if that is not plain";
  let arguments = (ins AnyRankedTensor:$tensor, Variadic<I64>:$dims, OptionalAttr<DenseI32ArrayAttr>:$order,
                   OptionalAttr<DenseI64ArrayAttr>:$before, OptionalAttr<DenseI64ArrayAttr>:$after, UnitAttr:$zeroed);
  let assemblyFormat = "$tensor (`[` $dims^ `]`)? attr-dict `:` type($tensor)";
}

def Kernel_YieldOp : Kernel_Op<"yield", [Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
