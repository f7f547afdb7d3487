// The dv dialect with its types and attributes.

#ifndef DV_BASE_TD
#define DV_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def DV_Dialect : Dialect {
  let name = "dv";
  let cppNamespace = "::dv";
  let summary = "Distributed variables and replica contexts";
  let description = [{
    What `tf.distribute` means, with the number of replicas left open.
    docs/dialect.md is the specification, and its constraint numbers recur in
    the verifier and the tests.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    /// The bytes of a file that `#dv.weights` names. They stay mapped for as
    /// long as the context lives.
    llvm::ErrorOr<llvm::StringRef> mapFile(llvm::StringRef path);

    /// Lets the system take back the mapped pages read so far.
    void releasePages();

  private:
    std::mutex filesMutex;
    llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> files;
  }];
}

class DV_Op<string mnemonic, list<Trait> traits = []>
    : Op<DV_Dialect, mnemonic, traits>;

class DV_Type<string name, string keyword> : TypeDef<DV_Dialect, name> {
  let mnemonic = keyword;
}

def DV_StringType : DV_Type<"String", "string"> {
  let summary = "A string of bytes";
}

def DV_ResourceType : DV_Type<"Resource", "resource"> {
  let summary = "A handle to a variable or a table";
}

def DV_VariantType : DV_Type<"Variant", "variant"> {
  let summary = "A list, an optional or an encoded ragged tensor";
}

def DV_BoxType : DV_Type<"Box", "box"> {
  let summary = "A variant whose contents have known types";
  let description = [{
    A list has the type that it declares for its items and then, once one is
    set, the type that they all fit. An optional has its components, and a
    ragged tensor its values. What is left off the end cannot be there.
  }];
  let parameters = (ins OptionalArrayRefParameter<"::mlir::Type">:$contents);
  let assemblyFormat = "(`<` $contents^ `>`)?";
}

def DV_ForeignType : DV_Type<"Foreign", "foreign"> {
  let summary = "Any other TensorFlow element type, by its number";
  let parameters = (ins "unsigned":$number);
  let assemblyFormat = "`<` $number `>`";
}

def DV_PerReplicaType : DV_Type<"PerReplica", "per_replica"> {
  let summary = "One tensor for each replica; dynamic extents may differ";
  let parameters = (ins "::mlir::TensorType":$componentType);
  let builders = [TypeBuilderWithInferredContext<(ins "::mlir::Type":$type), [{
    return $_get(type.getContext(), ::llvm::cast<::mlir::TensorType>(type));
  }]>];
  let assemblyFormat = "`<` $componentType `>`";
}

def DV_Value : AnyTypeOf<[AnyTensor, DV_PerReplicaType]>;

def DV_WeightsAttr : AttrDef<DV_Dialect, "Weights", [TypedAttrInterface]> {
  let mnemonic = "weights";
  let summary = "A tensor whose bytes stay in a file";
  let parameters = (ins
    AttributeSelfTypeParameter<"", "::mlir::ShapedType">:$type,
    "::mlir::StringAttr":$path, "uint64_t":$offset);
  let assemblyFormat = "`<` $path `at` $offset `>`";
  let genVerifyDecl = 1;
}

class DV_Enum<string name, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, name, cases> {
  let cppNamespace = "::dv";
}

def DV_Synchronization : DV_Enum<"Synchronization", [
  I32EnumAttrCase<"OnWrite", 0, "on_write">,
  I32EnumAttrCase<"OnRead", 1, "on_read">]>;

// Numbered as in TensorFlow's files.
def DV_Aggregation : DV_Enum<"Aggregation", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"Sum", 1, "sum">,
  I32EnumAttrCase<"Mean", 2, "mean">,
  I32EnumAttrCase<"OnlyFirstReplica", 3, "only_first_replica">]>;

def DV_Storage : DV_Enum<"Storage", [
  I32EnumAttrCase<"Components", 0, "components">,
  I32EnumAttrCase<"Shared", 1, "shared">,
  I32EnumAttrCase<"Identical", 2, "identical">]>;

def DV_Reduction : DV_Enum<"Reduction", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Mean", 1, "mean">]>;

def DV_ScatterKind : DV_Enum<"ScatterKind", [
  I32EnumAttrCase<"Update", 0, "update">,
  I32EnumAttrCase<"Add", 1, "add">,
  I32EnumAttrCase<"Sub", 2, "sub">,
  I32EnumAttrCase<"Mul", 3, "mul">,
  I32EnumAttrCase<"Div", 4, "div">,
  I32EnumAttrCase<"Min", 5, "min">,
  I32EnumAttrCase<"Max", 6, "max">]>;

def DV_TraceKind : DV_Enum<"TraceKind", [
  I32EnumAttrCase<"Across", 0, "across">,
  I32EnumAttrCase<"Replica", 1, "replica">,
  I32EnumAttrCase<"Update", 2, "update">,
  I32EnumAttrCase<"Device", 3, "device">,
  I32EnumAttrCase<"Expanded", 4, "expanded">]> {
  let genSpecializedAttr = 0;
}

def DV_CaptureAttr : AttrDef<DV_Dialect, "Capture"> {
  let mnemonic = "capture";
  let summary = "The component that a saved function captured for an access";
  let description = [{
    `#dv.capture<1 of 2>` is the handle of the second of two components.
    Component 0's handle also stands for the whole variable, so `#dv.traced`
    has to tell which is meant.
  }];
  let parameters = (ins "unsigned":$index, "unsigned":$count);
  let assemblyFormat = "`<` $index `of` $count `>`";
  let genVerifyDecl = 1;
}

def DV_TracedAttr : AttrDef<DV_Dialect, "Traced"> {
  let mnemonic = "traced";
  let summary = "Where TensorFlow was when it traced an access";
  let description = [{
    | Form | The access was traced |
    |---|---|
    | `<replica k>` | in `strategy.run`, by replica k |
    | `<update k>` | in `extended.update`, for component k |
    | `<across>` | outside both |
    | `<device k>` | outside both, under a user's scope for replica k's device |
    | `<expanded>` | outside both, in a save that names every component |

    A trailing `unsure` says that the file also allows another reading.
  }];
  let parameters = (ins "TraceKind":$kind, "unsigned":$index, "bool":$unsure);
  let hasCustomAssemblyFormat = 1;
}

// An optional attribute that version 2 of the dialect added. Its default keeps
// the builders of version 1 callable.
class DV_Added<Attr attr> : DefaultValuedOptionalAttr<attr, "nullptr"> {
  let constBuilderCall = "$0";
  let returnType = attr.storageType;
  let convertFromStorage = "$_self";
}

// The builders that take a symbol by name, for which ODS leaves that default out.
class DV_ByName<dag leading, dag rest, string names>
    : OpBuilder<!con(leading, (ins "::llvm::StringRef":$symbol), rest),
                "build($_builder, $_state, " # names # ", nullptr);">;
class DV_BuildersByName<dag result, dag rest, string names> {
  list<OpBuilder> all = [
    DV_ByName<result, rest, !if(!empty(result), "", "result, ") # "symbol" # names>,
    DV_ByName<(ins "::mlir::TypeRange":$types), rest, "types, symbol" # names>];
}

// What an import knows of an access, until --dv-recover-replicas has used it.
defvar DV_Evidence = (ins DV_Added<DV_CaptureAttr>:$capture,
                          DV_Added<DV_TracedAttr>:$traced);

// For an op whose attributes have changed between versions of the bytecode.
class DV_VersionedOp<string mnemonic, list<Trait> traits, code definitions = "">
    : DV_Op<mnemonic, traits> {
  let useCustomPropertiesEncoding = 1;
  let extraClassDefinition = definitions # [{
    ::llvm::LogicalResult
    $cppClass::readProperties(::mlir::DialectBytecodeReader &reader,
                              ::mlir::OperationState &state) {
      return readVersioned(reader, state.getOrAddProperties<Properties>());
    }
    void $cppClass::writeProperties(::mlir::DialectBytecodeWriter &writer) {
      writeVersioned(writer, getProperties());
    }
  }];
}

#endif // DV_BASE_TD
