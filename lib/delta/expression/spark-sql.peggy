// The part of Spark SQL that Alluvium reads. parse.ts calls it; ast.ts and statement.ts type its results.
//
// Every token takes the space after it. No two alternatives may both reach a nested expression at the same
// place: a failure inside would be parsed once for each, and the time would double with every level.

{
  const { ast, tokens, maxNesting, maxDepth } = options;
  let nesting = 0;

  function checked(build) {
    try {
      return build();
    } catch (failure) {
      if (failure instanceof RangeError) error(failure.message);
      throw failure;
    }
  }

  // Chains such as a + b + c deepen the tree without nesting the text, and every walk of the tree recurses.
  function shallow(expression) {
    let level = [expression];
    for (let depth = 0; level.length > 0; depth++) {
      if (depth > maxDepth) error(`the expression chains more than ${maxDepth} operations; split it`);
      level = level.flatMap(ast.childrenOf);
    }
    return expression;
  }

  function applyAll(operand, steps) {
    return steps.reduce((result, step) => step(result), operand);
  }

  function arithmetic(head, tail) {
    return tail.reduce((left, [operator, right]) => {
      if (operator === "<<") return ast.call("shiftleft", left, right);
      if (operator === ">>") return ast.call("shiftright", left, right);
      if (operator === "||") return ast.call("concat", left, right);
      return { kind: "arithmetic", operator: operator.toLowerCase(), left, right };
    }, head);
  }

  function called(name, args) {
    return { kind: "call", name: name.toLowerCase(), args, offset: offset() };
  }

  function negatedIf(negated, build) {
    return (operand) => (negated ? ast.not(build(operand)) : build(operand));
  }
}

// Entry points

WholeExpression = _ @Root
WholeType = _ @Type
WholeColumnType = _ type:Type notNull:(NOT NULL)? { return { type, nullable: !notNull }; }
WholeSelectItem = _ expression:Root alias:Alias? { return { expression, ...(alias !== null && { alias }) }; }
WholePath = _ @Path

// Expressions, from the loosest operator to the tightest

Root = expression:Expression { return shallow(expression); }

Expression = Enter result:Or? Leave &{ return result; } { return result; }

Enter = "" { if (++nesting > maxNesting) error(`it nests more than ${maxNesting} levels deep; flatten it`); }
Leave = "" { nesting--; }

Or = operands:And|1.., OR| { return ast.junction("or", operands); }
And = operands:Not|1.., AND| { return ast.junction("and", operands); }
Not = nots:(NOT / "!" _)* operand:Predicate { return nots.reduce((result) => ast.not(result), operand); }

Predicate = operand:Comparison test:Test? { return test ? test(operand) : operand; }

Test
  = negated:NOT? build:(Between / In / Like) { return negatedIf(negated, build); }
  / IS negated:NOT? build:Is { return negatedIf(negated, build); }

Between = "between"i W low:Comparison AND high:Comparison {
  return (operand) => ({ kind: "between", operand, low, high });
}

In = IN Open values:Expression|1.., Comma| Close { return (operand) => ast.inList(operand, values); }

Like
  = ("like"i / "ilike"i) W ("any"i / "some"i / "all"i) W Open {
      error("LIKE ANY and LIKE ALL are not supported; join single LIKE tests with OR or AND");
    }
  / name:$("like"i / "ilike"i) W pattern:Comparison escape:("escape"i W @String)? {
      return (operand) => ast.call(name, operand, pattern, ...(escape === null ? [] : [ast.literal(escape)]));
    }
  / ("rlike"i / "regexp"i) W pattern:Comparison { return (operand) => ast.call("rlike", operand, pattern); }

Is
  = (NULL / "unknown"i W) { return ast.isNull; }
  / value:Boolean { return (operand) => ast.compare("<=>", operand, value); }
  / "distinct"i W FROM other:Comparison { return (operand) => ast.not(ast.compare("<=>", operand, other)); }

Comparison = head:BitOr tail:(@ComparisonOperator _ @BitOr)* {
  return tail.reduce((left, [operator, right]) => ast.compare(operator, left, right), head);
}

ComparisonOperator = "<=>" / "<=" / ">=" / ("<>" / "!=") { return "!="; } / "==" { return "="; } / [=<>]

BitOr = head:BitXor tail:(@"|" _ @BitXor)* { return arithmetic(head, tail); }
BitXor = head:BitAnd tail:(@"^" _ @BitAnd)* { return arithmetic(head, tail); }
BitAnd = head:Shift tail:(@"&" _ @Shift)* { return arithmetic(head, tail); }
Shift = head:Sum tail:(@("<<" / ">>") _ @Sum)* { return arithmetic(head, tail); }
Sum = head:Product tail:(@("||" / [+-]) _ @Product)* { return arithmetic(head, tail); }
Product = head:Unary tail:(@([*/%] / @"div"i !NamePart) _ @Unary)* { return arithmetic(head, tail); }

Unary = signs:(!Number @[-+~] _)* operand:Postfix {
  const names = { "-": "negative", "+": "positive", "~": "~" };
  return signs.reduceRight((result, sign) => ast.call(names[sign], result), operand);
}

Postfix = operand:Primary steps:Step* { return applyAll(operand, steps); }

Step
  = Dot name:Name { return (operand) => ({ kind: "field", operand, name }); }
  / "[" _ index:Expression "]" _ { return (operand) => ({ kind: "subscript", operand, index }); }
  / "::" _ type:Type { return (operand) => ast.cast(operand, type); }

Primary
  = Number
  / value:String { return ast.literal(value); }
  / Open @Expression Close
  / NULL { return ast.literal(null); }
  / Boolean
  / Case
  / Interval
  / prefix:$("timestamp_ntz"i / "timestamp_ltz"i / "timestamp"i / "date"i / "x"i) W value:String {
      return checked(() => tokens.prefixedLiteral(prefix.toLowerCase(), value));
    }
  / !Reserved @(SpecialCall / Call)
  / name:$("current_date"i / "current_timestamp"i) W { return called(name, []); }
  / !Reserved !(Word Open) path:Path { return { kind: "column", path }; }

Case = CASE operand:Expression? branches:Branch+ otherwise:(ELSE @Expression)? "end"i W {
  return { kind: "case", ...(operand && { operand }), branches, ...(otherwise && { otherwise }) };
}

Branch = WHEN when:Expression THEN result:Expression { return { when, result }; }

SpecialName = ("cast"i / "try_cast"i / "extract"i / "substring"i / "substr"i / "trim"i / "position"i) W

SpecialCall
  = lenient:"try_"i? "cast"i W Open operand:Expression AS type:Type Close {
      return { kind: "cast", operand, type, lenient: lenient !== null };
    }
  / "extract"i W Open part:(Word / String) FROM source:Expression Close {
      return called("date_part", [ast.literal(part), source]);
    }
  / ("substring"i / "substr"i) W Open
    value:Expression (FROM / Comma) start:Expression length:(("for"i W / Comma) @Expression)? Close {
      return called("substring", length ? [value, start, length] : [value, start]);
    }
  / "trim"i W Open side:(@$("both"i / "leading"i / "trailing"i) W !Close)? FROM?
    first:Expression second:((FROM / Comma) @Expression)? Close {
      const name = { both: "trim", leading: "ltrim", trailing: "rtrim" }[side?.toLowerCase() ?? "both"];
      return called(name, second ? [first, second] : [first]);
    }
  / "position"i W Open Enter part:Comparison? Leave &{ return part; } (IN / Comma) rest:Expression|1..2, Comma| Close {
      return called("position", [part, ...rest]);
    }

Call = !SpecialName name:Word Open args:Expression|.., Comma| Close {
  const [first] = args;
  const takesUnit = /^(timestamp|date_?)(add|diff)$/i.test(name) && args.length === 3 && first.kind === "column";
  if (!takesUnit) return called(name, args);
  return called(/add$/i.test(name) ? "timestampadd" : "timestampdiff", args.with(0, ast.literal(first.path.join("."))));
}

// Literals

Boolean = value:$("true"i / "false"i) W { return ast.literal(value.toLowerCase() === "true"); }

Number = digits:$("-"? Digits ("e"i [+-]? [0-9]+)?) suffix:$("BD"i / [LSYDF]i)? W {
  return checked(() => tokens.numberLiteral(digits, suffix.toUpperCase()));
}

Digits = [0-9]+ ("." [0-9]*)? / "." [0-9]+

Integer = digits:$[0-9]+ W { return Number(digits); }

String = pieces:(@Quoted _)+ { return pieces.join(""); }

Quoted
  = "r"i "'" @$[^']* "'"
  / "r"i '"' @$[^"]* '"'
  / "'" body:$([^'\\]+ / "\\" . / "''")* "'" { return checked(() => tokens.unescapeString(body, "'")); }
  / '"' body:$([^"\\]+ / "\\" . / '""')* '"' { return checked(() => tokens.unescapeString(body, '"')); }
  / ['"] { error("the string has no closing quote"); }

Interval = "interval"i W @(
    amount:Amount from:Unit TO to:Unit { return checked(() => tokens.intervalOfRange(amount, from, to)); }
  / parts:(Amount Unit)+ { return checked(() => tokens.intervalOfParts(parts)); }
  / value:String { return checked(() => tokens.intervalOfText(value)); }
  )

Amount = sign:(@[+-] _)? amount:(@$Digits _ / String) {
  if (sign !== "-") return amount;
  return amount.startsWith("-") ? amount.slice(1) : `-${amount}`;
}

Unit = @$(("year"i / "month"i / "week"i / "day"i / "hour"i / "minute"i / ("milli"i / "micro"i)? "second"i) "s"i?) W

// Types

Type = Enter type:AnyType? Leave &{ return type; } { return type; }

AnyType
  = "array"i W "<" _ elementType:Type ">" _ { return { type: "array", elementType, containsNull: true }; }
  / "map"i W "<" _ keyType:Type Comma valueType:Type ">" _ {
      return { type: "map", keyType, valueType, valueContainsNull: true };
    }
  / "struct"i W "<" _ fields:StructField|1.., Comma| ">" _ { return { type: "struct", fields }; }
  / "timestamp"i W "with"i without:"out"i? W ("local"i W)? "time"i W "zone"i W {
      return without ? "timestamp_ntz" : "timestamp";
    }
  / !(("array"i / "map"i / "struct"i) W "<") name:Word sizes:(Open @Integer|1..2, Comma| Close)? {
      return checked(() => tokens.namedType(name, sizes ?? []));
    }

StructField = name:Name (":" _)? type:Type notNull:(NOT NULL)? comment:Comment? {
  return { name, type, nullable: !notNull, metadata: comment === null ? {} : { comment } };
}

Comment = "comment"i W @String

// Names and tokens

Path = Name|1.., Dot|

Alias = AS @Name / !Reserved !ClauseWord @Name

Name = Word / "`" body:$([^`]+ / "``")+ "`" _ { return body.replaceAll("``", "`"); }

Word = @$(![0-9] NamePart+) _

NamePart = [A-Za-z0-9_] / letter:[\u0080-\uffff] &{ return /[\p{L}\p{M}\p{N}]/u.test(letter); }

Reserved = CASE / WHEN / THEN / ELSE / AND / OR / NOT / SELECT / WHERE

// Words that would otherwise be taken for an alias written without AS.
ClauseWord = (
    "as"i / "from"i / "using"i / "on"i / "set"i / "version"i / "timestamp"i / "join"i / "group"i / "order"i / "limit"i
  / "union"i / "is"i / "in"i / "like"i / "between"i
  ) W

AND = "and"i W
AS = "as"i W
CASE = "case"i W
ELSE = "else"i W
FROM = "from"i W
IN = "in"i W
IS = "is"i W
NOT = "not"i W
NULL = "null"i W
OR = "or"i W
SELECT = "select"i W
THEN = "then"i W
TO = "to"i W
WHEN = "when"i W
WHERE = "where"i W

Open = "(" _
Close = ")" _
Comma = "," _
Dot = "." _

// The end of a word.
W = !NamePart _

_ "space" = ([ \t\r\n\f\v\u00a0]+ / "--" [^\n]* / "/*" (!"*/" .)* ("*/" / "" { error("the comment is not closed"); }))*
