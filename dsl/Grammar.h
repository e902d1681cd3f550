// The grammar of rule files. Every choice is made by looking ahead over tokens, so no expression is parsed twice.
#pragma once

#include "dsl/Combinators.h"

namespace onnxrule::dsl::grammar {

using enum Syntax;

// Tokens. Each skips the space before it.

template <Literal Text, char... NotBefore> struct Token : seq<Space, Exactly<Text>, not_at<sor<one<NotBefore>...>>> {};
template <Literal... Texts> struct Word : seq<Space, sor<seq<Exactly<Texts>, not_at<identifier_other>>...>> {};
template <typename... Rules> using Flowing = Within<Context{.linesContinue = true}, Rules...>;
template <typename... Rules> using ByLine = Within<Context{}, Rules...>;
template <typename Rule> using Marked = Make<Mark, Label<Rule>>;

struct Lines : Flowing<Space> {};
struct Reserved : Word<"let", "var", "fn", "if", "else", "match", "for", "while", "in", "and", "or", "not", "verify",
                       "true", "false", "none", "inf", "nan"> {};
struct Identifier : seq<Space, not_at<Reserved>, identifier> {};
struct NewLabel : Expect<"a name", Label<Identifier>> {};
struct NameNode : Make<Name, Label<Identifier>> {};
struct NewName : Expect<"a name", NameNode> {};
struct Equals : seq<Token<"=", '=', '>'>, Lines> {};
struct Arrow : seq<Token<"=>">, Lines> {};
struct Comma : seq<Token<",">, Lines> {};
struct Colon : Token<":"> {};
struct Less : Token<"<", '<', '='> {};
struct Bar : Token<"|"> {};
struct LineEnd : seq<Space, eolf> {};

/// With an optional trailing comma.
template <typename Item> struct Commas : opt<Item, star<Comma, Item>, opt<Comma>> {};
template <typename... Rules>
struct Parens : seq<Token<"(">, Nested<Flowing<Rules..., Expect<"',' or ')'", Token<")">>>>> {};
template <typename... Rules>
struct Brackets : seq<Token<"[">, Nested<Flowing<Rules..., Expect<"',' or ']'", Token<"]">>>>> {};
template <typename... Rules>
struct Angles : seq<Token<"<">, Nested<Flowing<Rules..., Expect<"',' or '>'", Token<">">>>>> {};
/// Items in braces, each ended by its line or by a `Separator`.
template <Literal What, typename Item, typename Separator = Comma>
struct Braces
    : seq<Token<"{">,
          Nested<ByLine<Lines, until<Token<"}">, Expect<What, Item>,
                                     Expect<"the end of the line", sor<Separator, LineEnd, at<Token<"}">>>>, Lines>>>> {
};

/// Passes over a bracketed part without parsing it.
struct Skimmed;
struct SkimmedString : seq<one<'"'>, until<sor<one<'"'>, eolf>, sor<seq<one<'\\'>, any>, any>>> {};
struct Skimmed
    : seq<Space, one<'(', '[', '{'>,
          Nested<Flowing<
              until<seq<Space, sor<one<')', ']', '}'>, tao::pegtl::eof>>, Space, sor<Skimmed, SkimmedString, any>>>>> {
};

// Literals.

struct Expression;
struct Required : Expect<"an expression", Expression> {};

struct Exponent : seq<one<'e', 'E'>, opt<one<'+', '-'>>, plus<digit>> {};
struct FloatDigits : seq<plus<digit>, sor<seq<one<'.'>, plus<digit>, opt<Exponent>>, Exponent>> {};
struct IntegerNode : Make<Integer, Label<sor<seq<Exactly<"0x">, plus<xdigit>>, plus<digit>>>> {};
struct Number : sor<Make<Float, Label<sor<FloatDigits, Word<"inf", "nan">>>>, IntegerNode> {};

struct Escape : seq<one<'\\'>, Expect<"one of n t \" \\ { } after the backslash", one<'n', 't', '"', '\\', '{', '}'>>> {
};
struct Interpolation : seq<one<'{'>, ByLine<Required, Expect<"'}'", Token<"}">>>> {};
struct StringNode
    : Make<String, Token<"\"">, star<sor<Verbatim<plus<sor<Escape, not_one<'"', '{', '\n'>>>>, Interpolation>>,
           Expect<"the closing '\"'", one<'"'>>> {};

// Types, targets and parameters.

struct Type;
struct SimpleType : sor<StringNode, Make<ListType, Brackets<Type>>, Make<TupleType, Parens<Type, star<Comma, Type>>>,
                        Make<NamedType, Label<sor<Identifier, Word<"fn">>>, opt<Angles<Type, star<Comma, Type>>>>> {};
struct Type : Make<UnionType, Expect<"a type", SimpleType>, star<Bar, Lines, Expect<"a type", SimpleType>>> {};

struct Target : sor<NameNode, Make<Tuple, sor<Parens<Commas<Target>>, Brackets<Commas<Target>>>>> {};
struct NewTarget : Expect<"a name", Target> {};
struct Parameters
    : Make<Group, Expect<"'('", Parens<Commas<Make<Parameter, Target, Maybe<Colon, Type>, Maybe<Equals, Required>>>>>> {
};

// Expressions.

struct Statement;
struct BlockNode : Make<Block, Braces<"a statement or '}'", Statement, failure>> {};
struct Body : Expect<"'{'", BlockNode> {};
/// `= expression` or a block.
struct Definition : Expect<"'=' or '{'", sor<seq<Equals, Required>, BlockNode>> {};
struct Item : sor<Make<Spread, Token<"*">, Required>, Expression> {};

struct IndexName : sor<Make<Spread, Token<"*">, NewName>, NameNode> {};
struct BoundNode : Make<Bound, IndexName, Expect<"'<'", Less>, Required> {};

/// `any(a < b) { ... }` is a reduction, unless those braces are the block that an `if` or the like awaits.
struct EndsConstruct : sor<LineEnd, Word<"else", "for", "if">, seq<Space, one<')', ']', '}', ','>>> {};
struct ReductionAhead
    : at<at<Token<"(">, Flowing<sor<Token<")">, seq<opt<Token<"*">>, Identifier, Less>>>>, Skimmed,
         sor<Word<"from", "with">, seq<at<Token<"{">>, not_at<AwaitsBlock, Skimmed, ByLine<EndsConstruct>>>>> {};
struct ReductionNode
    : Make<Reduction, Label<Word<"tensor", "sum", "product", "max", "min", "any", "all", "reduce">>, ReductionAhead,
           Make<Group, Parens<Commas<BoundNode>>>, Maybe<Word<"from">, BeforeBlock<Required>>,
           Maybe<Word<"with">, BeforeBlock<Required>>, Body> {};

/// Looks at the name and `Separator` first, as a plain expression may start with a name too.
template <typename Separator> struct NamedNode : Make<Named, Label<Identifier>, Separator, Required> {};
struct UpdateNode : Make<Update, Word<"update">, at<Token<"(">, Lines, Identifier, Equals>,
                         Make<Group, Parens<Commas<NamedNode<Equals>>>>, Body> {};

struct IfNode
    : Make<If, Word<"if">, BeforeBlock<Required>, Body, Maybe<Lines, Word<"else">, sor<Nested<IfNode>, Body>>> {};

struct Prefixed;
struct ArmNode
    : Make<Arm, Make<Group, Prefixed, star<Bar, Lines, Expect<"a value", Prefixed>>>, Expect<"'=>'", Arrow>, Required> {
};
struct MatchNode : Make<Match, Word<"match">, BeforeBlock<Required>, Expect<"'{'", Braces<"a case or '}'", ArmNode>>> {
};

struct LambdaNode : Make<Lambda, Word<"fn">, Parameters, Expect<"'=>' or '{'", sor<seq<Arrow, Required>, BlockNode>>> {
};

struct ClauseNode
    : Make<Clause, Word<"for">, NewTarget, Expect<"'in'", Word<"in">>, Required, Maybe<Word<"if">, Required>> {};
struct ListNode
    : Widened<Brackets<
          sor<seq<Expression, sor<Extend<Comprehension, plus<ClauseNode>>, Extend<List, opt<Comma, Commas<Item>>>>>,
              Make<List, Commas<Item>>>>> {};
struct Parenthesized
    : Widened<Parens<sor<Make<Record, at<Identifier, Colon>, Commas<NamedNode<Colon>>>,
                         seq<Expression, opt<Extend<Tuple, Comma, Commas<Item>>>>, Make<Tuple, Commas<Item>>>>> {};

struct Primary : sor<Number, StringNode, Parenthesized, ListNode, ReductionNode, UpdateNode, NameNode, IfNode,
                     MatchNode, LambdaNode, Make<Bool, Label<Word<"true", "false">>>, Make<None, Word<"none">>,
                     seq<not_at<AwaitsBlock>, BlockNode>> {};

/// A bare `name` stands for `name = name`.
struct AttributeArgument
    : sor<Make<Fields, Token<"..">, Required>, NamedNode<Equals>, Make<Named, at<Label<Identifier>>, NameNode>> {};
struct CallSuffix : Extend<Call, Parens<Make<Group, Commas<sor<NamedNode<Equals>, Item>>>,
                                        Make<Group, opt<Token<";">, Commas<AttributeArgument>>>>> {};
/// A colon outside any inner brackets makes a slice.
struct SliceAhead : at<Token<"[">, Flowing<until<Colon, Space, sor<Skimmed, SkimmedString, not_one<']', ')', '}'>>>>> {
};
struct IndexSuffix
    : sor<Extend<Slice, SliceAhead, Brackets<Maybe<Expression>, Expect<"':'", Colon>, Maybe<Expression>>>,
          Extend<Index, Brackets<Commas<Item>>>> {};
struct FieldSuffix : Extend<Field, Token<".", '.'>, Expect<"a field's name", Label<Identifier>>> {};
struct Suffixed : seq<Primary, star<sor<CallSuffix, IndexSuffix, FieldSuffix>>> {};
struct Prefixed
    : sor<Make<Unary, Label<sor<Token<"-">, Token<"~">>>, Expect<"an expression", Nested<Prefixed>>>, Suffixed> {};

template <typename Operand, typename... Operators>
struct Infix : seq<Operand, star<Extend<Binary, Label<sor<Operators...>>, Lines, Expect<"an expression", Operand>>>> {};
struct Product : Infix<Prefixed, Token<"*">, Token<"//">, Token<"/">, Token<"%">> {};
struct Total : Infix<Product, Token<"+", '+'>, Token<"-">> {};
struct Shifted : Infix<Total, Token<"<<">, Token<">>">> {};
struct BitAnd : Infix<Shifted, Token<"&">> {};
struct BitXor : Infix<BitAnd, Token<"^">> {};
struct BitOr : Infix<BitXor, Bar> {};
struct Interval : Infix<BitOr, Token<"..">> {};
struct Joined : Infix<Interval, Token<"++">> {};
struct Relation : sor<Token<"==">, Token<"!=">, Token<"<=">, Token<">=">, Token<"<">, Token<">">, Word<"in">,
                      seq<Word<"not">, Word<"in">>> {};
struct Compared : seq<Joined, opt<Extend<Comparison, plus<Marked<Relation>, Lines, Expect<"an expression", Joined>>>>> {
};
struct Negated : sor<Make<Unary, Label<Word<"not">>, Expect<"an expression", Nested<Negated>>>, Compared> {};
struct Conjunction : Infix<Negated, Word<"and">> {};
struct Disjunction : Infix<Conjunction, Word<"or">> {};
/// `??` groups to the right.
struct Expression : Nested<Disjunction, opt<Extend<Binary, Label<Token<"??">>, Lines, Required>>> {};

// Statements. `shape`, `lower`, `example` and `parallel` are keywords only where such a statement starts.

struct Assigned : seq<Expect<"'='", Equals>, Required> {};
struct LetNode : Make<Let, Label<Word<"let", "var">>, NewTarget, Assigned> {};
struct VerifyNode
    : Make<Verify, Word<"verify">, Required, Expect<"'else' and a message", Lines, Word<"else">>, Lines, Required> {};
struct ResultsAhead : at<sor<Identifier, seq<at<Token<"(">>, Skimmed, Equals>>> {};
struct ShapeNode : Make<Shape, Word<"shape">, ResultsAhead, Target, Assigned> {};
struct LowerNode : sor<Make<LowerElements, Word<"lower">, at<Identifier, Token<"[">>, NameNode,
                            Make<Group, Brackets<Commas<IndexName>>>, Definition>,
                       Make<Lower, Word<"lower">, ResultsAhead, Target, Definition>> {};
struct ExampleNode : Make<Example, Word<"example">, at<Identifier>, Suffixed, Lines,
                          Expect<"'==' or 'fails'", Label<sor<Token<"==">, Word<"fails">>>>, Lines, Required> {};
struct ForNode
    : sor<Make<ForRange, Maybe<Marked<Word<"parallel">>>, Word<"for">, at<sor<Token<"*">, seq<Identifier, Less>>>,
               Make<Group, BeforeBlock<Commas<BoundNode>>>, Body>,
          Make<ForEach, Word<"for">, NewTarget, Expect<"'in' or '<'", Word<"in">>, BeforeBlock<Required>, Body>> {};
struct WhileNode : Make<While, Word<"while">, BeforeBlock<Required>, Body> {};
struct Statement : sor<LetNode, VerifyNode, ShapeNode, LowerNode, ExampleNode, ForNode, WhileNode,
                       seq<Expression, opt<Extend<Assign, Equals, Required>>>> {};

// Declarations.

struct TypeAnnotation : seq<Expect<"':' and a type", Colon>, Type> {};
struct Multiplicity : Maybe<Marked<sor<Token<"?">, Token<"...">>>> {};
struct PortNode
    : Make<Port, Maybe<Marked<Word<"promote">>, at<Identifier>>, Label<Identifier>, Multiplicity, TypeAnnotation> {};
struct AttributeNode
    : Make<Attribute, Label<Identifier>, Maybe<Marked<Token<"?">>>, TypeAnnotation, Maybe<Equals, Required>> {};
struct GroupName : Make<Fields, Token<"..">, NewName> {};
struct OpsetNumber : Expect<"an opset number", IntegerNode> {};

struct OperatorNode
    : Make<Operator, Make<Group, star<Marked<Word<"internal", "random">>>>, Word<"op">, NewLabel,
           Flowing<Make<Group, opt<Angles<Commas<Make<TypeVariable, Label<Identifier>, TypeAnnotation>>>>>,
                   Expect<"'('", Parens<Make<Group, Commas<PortNode>>,
                                        Make<Group, opt<Token<";">, Commas<sor<GroupName, AttributeNode>>>>>>,
                   Expect<"'->' and the results", Token<"->">>, Make<Group, Expect<"'('", Parens<Commas<PortNode>>>>,
                   Maybe<Word<"since">, OpsetNumber>, Maybe<Word<"until">, OpsetNumber>>,
           Lines, Definition> {};

struct Pattern;
struct Shared : Maybe<Marked<Word<"shared">>, at<Identifier>> {};
struct AttributePatternNode
    : sor<GroupName, Make<AttributePattern, Label<Identifier>, Maybe<Equals, Required>, Maybe<Colon, NewName>>> {};
struct CallPatternNode
    : Make<CallPattern, Shared, Maybe<NameNode, Token<"@">>, Shared, NameNode,
           Parens<Make<Group, Commas<Pattern>>, Make<Group, opt<Token<";">, Commas<AttributePatternNode>>>>> {};
struct Pattern
    : sor<CallPatternNode, Make<OperandPattern, Maybe<Marked<Word<"known">>, at<Identifier>>, NameNode, Multiplicity>> {
};
struct RewriteNode : Make<Rewrite, Word<"rewrite">, NewLabel,
                          Flowing<Expect<"':'", Colon>, Expect<"a call of an operator", CallPatternNode>,
                                  Maybe<Word<"when">, Required>, Expect<"'=>'", Arrow>>,
                          Required> {};

struct Declaration
    : sor<Make<Domain, Word<"domain">, Expect<"the domain in quotes", StringNode>>,
          Make<TypeSet, Word<"type">, NewLabel, Expect<"'='", Equals>, Type>,
          Make<Constant, Word<"const">, NewLabel, Assigned>,
          Make<Function, Word<"fn">, NewLabel, Parameters, Definition>,
          Make<Attributes, Word<"attrs">, NewLabel, Expect<"'{'", Braces<"an attribute or '}'", AttributeNode>>>,
          OperatorNode, RewriteNode, ExampleNode> {};
struct NextDeclaration
    : seq<Expect<"'op', 'fn', 'rewrite', 'type', 'const', 'attrs', 'example' or 'domain'", Declaration>,
          Expect<"the end of the line", LineEnd>> {};

// Recovery from an error.

struct DeclarationWord : Word<"type", "const", "fn", "attrs", "op", "rewrite"> {};
struct BrokenDeclaration : Make<Broken, star<Word<"internal", "random">>, DeclarationWord, Label<Identifier>> {};
/// Moves to the next line that starts a declaration in its first column.
struct Resynchronize
    : seq<until<eolf>,
          until<at<sor<tao::pegtl::eof, seq<at<alpha>, sor<DeclarationWord, Word<"internal", "random", "example">>>>>,
                until<eolf>>> {};

} // namespace onnxrule::dsl::grammar
