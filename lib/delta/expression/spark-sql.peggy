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

  // A clause that was not written parses as null, and is left out of the tree.
  function written(parts) {
    return Object.fromEntries(Object.entries(parts).filter(([, value]) => value !== null));
  }

  // Joins clauses that may come in any order, but only once each.
  function distinct(clauses) {
    const keys = clauses.flatMap(Object.keys);
    if (new Set(keys).size < keys.length) error("a clause is given twice; remove one");
    return Object.assign({}, ...clauses);
  }

  // Where each run of spaces and comments began, by where it ended.
  const spaceStarts = new Map();

  function textWithoutTrailingSpace() {
    const { start, end } = range();
    return input.slice(start, spaceStarts.get(end) ?? end);
  }

  function negatedIf(negated, build) {
    return (operand) => (negated ? ast.not(build(operand)) : build(operand));
  }
}

// Entry points

WholeExpression = _ @Root
WholeType = _ @Type
WholeSelectItem = _ expression:Root alias:Alias? { return written({ expression, alias }); }
WholePath = _ @Path
WholeStatement = _ @Statement (";" _)?

// Any text, cut at its `:name` markers. The rules for strings, names and comments are those that will read it next.
WholeTemplate = (
    $(Quoted / Space / "::" / ("`" [^`]* "`")+ ":"?)
  / IN Open name:Marker Close { return { name, isList: true }; }
  / $(NamePart+ ":"|0..2|)
  / name:Marker { return { name, isList: false }; }
  / .
  )*

Marker = ":" @Word

// Statements

Statement
  = Clone / Create / Insert / Merge / Update / Delete / Truncate / Alter / CommentOn / Optimize / Purge / Vacuum / Restore
  / Repair / Generate / Describe / Show

Clone
  = ifExists:CreateHead table:Table depth:(@$("shallow"i / "deep"i) W)? "clone"i W source:Table asOf:AsOf? {
      if (ifExists === "replace") error("CLONE makes a new table, so leave out OR REPLACE");
      return written({ kind: "clone", table, ifExists, shallow: depth?.toLowerCase() === "shallow", source, asOf });
    }

Create
  = head:CreateHead table:Table columns:(Open @ColumnDefinition|1.., Comma| Close)?
    ("using"i W Format)? clauses:CreateClause* source:(AS? @Query)? {
      const given = distinct(clauses);
      if (!columns === !source) error("CREATE TABLE needs either a list of columns or AS SELECT");
      if (given.partitionBy && given.clusterBy) error("a table is either partitioned or clustered; remove one clause");
      const defaults = { columns: columns ?? [], partitionBy: [], clusterBy: [], properties: {} };
      return written({ kind: "create", table, ifExists: head, ...defaults, ...given, source });
    }

CreateHead
  = "create"i W OR "replace"i W TABLE { return "replace"; }
  / "create"i W TABLE ignore:("if"i W NOT "exists"i W)? { return ignore ? "ignore" : "error"; }

Format = name:Word { if (name.toLowerCase() !== "delta") error("only USING DELTA is supported"); }

CreateClause
  = "partitioned"i W BY partitionBy:Names { return { partitionBy }; }
  / "cluster"i W BY clusterBy:Paths { return { clusterBy }; }
  / "tblproperties"i W properties:Properties { return { properties }; }
  / comment:Comment { return { comment }; }

ColumnDefinition = name:Name rest:ColumnDetails { return { name, ...rest }; }

ColumnType = type:Type { return /char\w*\s*\(/i.test(text()) ? { type, typeWithLengths: text() } : { type }; }

ColumnDetails = type:ColumnType clauses:ColumnClause* {
  const given = distinct(clauses);
  if (["default", "generated", "identity"].filter((key) => key in given).length > 1) {
    error("a column has at most one of DEFAULT, GENERATED and IDENTITY");
  }
  return { ...type, nullable: true, ...given };
}

ColumnClause
  = NOT NULL { return { nullable: false }; }
  / DEFAULT value:Sql { return { default: value }; }
  / "generated"i W "always"i W AS Open generated:Sql Close { return { generated }; }
  / "generated"i W always:("always"i W { return true; } / BY DEFAULT { return false; }) AS "identity"i W
    clauses:(Open @IdentityClause* Close)? {
      return { identity: { always, start: 1n, step: 1n, ...distinct(clauses ?? []) } };
    }
  / comment:Comment { return { comment }; }

IdentityClause
  = "start"i W "with"i W start:Long { return { start }; }
  / "increment"i W BY step:Long { return step === 0n ? error("an identity cannot increment by 0") : { step }; }

Long = digits:$("-"? [0-9]+) W { return BigInt(checked(() => tokens.numberLiteral(digits, "L")).text); }

Properties = Open entries:(@PropertyKey ("=" _)? @PropertyValue)|1.., Comma| Close { return Object.fromEntries(entries); }
PropertyKey = @Quoted _ / path:Path { return path.join("."); }
PropertyValue = String / value:Boolean { return value.text; } / @$("-"? Digits) W

Insert
  = "insert"i W overwrite:(INTO { return false; } / "overwrite"i W { return true; }) TABLE? table:Table
    byName:(BY "name"i W)? columns:(!(Open (SELECT / VALUES Open)) @Names)?
    replaceWhere:("replace"i W WHERE @Sql)? source:Query {
      if (byName && columns) error("INSERT takes either BY NAME or a list of columns");
      overwrite ||= replaceWhere !== null;
      return written({ kind: "insert", table, overwrite, columns, byName: byName !== null, replaceWhere, source });
    }

Merge
  = "merge"i W evolution:("with"i W "schema"i W "evolution"i W)? INTO table:Table alias:Alias?
    "using"i W source:Source "on"i W on:Sql clauses:MergeClause+ {
      for (const [at, { when, condition }] of clauses.entries()) {
        if (!condition && clauses.findLastIndex((clause) => clause.when === when) > at) {
          error("only the last WHEN clause of each kind may lack an AND condition");
        }
      }
      return written({ kind: "merge", table, alias, schemaEvolution: evolution !== null, source, on, clauses });
    }

MergeClause
  = WHEN "matched"i W condition:MergeCondition action:(UPDATE SET Star { return { action: "update", assignments: "all" }; } / Change) {
      return written({ when: "matched", condition, ...action });
    }
  / WHEN NOT "matched"i W BY "source"i W condition:MergeCondition action:Change {
      return written({ when: "notMatchedBySource", condition, ...action });
    }
  / WHEN NOT "matched"i W (BY "target"i W)? condition:MergeCondition "insert"i W assignments:MergeInsert {
      return written({ when: "notMatched", condition, action: "insert", assignments });
    }

MergeCondition = @(AND @Sql)? THEN

Change
  = "delete"i W { return { action: "delete" }; }
  / UPDATE assignments:Assignments { return { action: "update", assignments }; }

MergeInsert
  = Star { return "all"; }
  / columns:Paths VALUES values:Row {
      if (columns.length !== values.length) error(`INSERT names ${columns.length} columns but has ${values.length} values`);
      return columns.map((column, at) => ({ column, value: values[at] }));
    }

Assignments = SET @(column:Path "=" _ value:Value { return { column, value }; })|1.., Comma|

Update = UPDATE table:Table alias:Alias? assignments:Assignments where:Where? {
  return written({ kind: "update", table, alias, assignments, where });
}

Delete = "delete"i W FROM table:Table alias:Alias? where:Where? { return written({ kind: "delete", table, alias, where }); }

Truncate = "truncate"i W TABLE? table:Table { return { kind: "truncate", table }; }

Alter
  = "alter"i W TABLE table:Table DROP "feature"i W feature:(Name / String) { return { kind: "dropFeature", table, feature }; }
  / "alter"i W TABLE table:Table alteration:Alteration { return { kind: "alter", table, alteration }; }

CommentOn
  = "comment"i W "on"i W TABLE table:Table IS comment:CommentText {
      return { kind: "alter", table, alteration: written({ kind: "setDescription", comment }) };
    }
  / "comment"i W "on"i W "column"i W name:Name Dot column:Path IS comment:CommentText {
      return { kind: "alter", table: { name, isPath: false }, alteration: written({ kind: "setComment", column, comment }) };
    }

CommentText = String / NULL { return null; }

Alteration
  = "add"i W "constraint"i W name:Name "check"i W Open check:Sql Close { return { kind: "addConstraint", name, check }; }
  / "add"i W COLUMNS columns:(Open @NewColumn|1.., Comma| Close / NewColumn|1.., Comma|) {
      return { kind: "addColumns", columns };
    }
  / "rename"i W "column"i W column:Path TO to:Name { return { kind: "renameColumn", column, to }; }
  / DROP "constraint"i W ifExists:IfExists name:Name { return { kind: "dropConstraint", name, ifExists }; }
  / DROP COLUMNS ifExists:IfExists columns:(Paths / Path|1.., Comma|) { return { kind: "dropColumns", columns, ifExists }; }
  / ("alter"i / "change"i) W ("column"i W)? column:Path change:ColumnChange { return { ...change, column }; }
  / SET "tblproperties"i W properties:Properties { return { kind: "setProperties", properties }; }
  / "unset"i W "tblproperties"i W ifExists:IfExists Open keys:PropertyKey|1.., Comma| Close {
      return { kind: "unsetProperties", keys, ifExists };
    }
  / "cluster"i W BY columns:(Paths / "none"i W { return []; }) { return { kind: "clusterBy", columns }; }

NewColumn = path:Path rest:ColumnDetails position:("first"i W { return "first"; } / "after"i W after:Name { return { after }; })? {
  return written({ name: path.at(-1), parent: path.slice(0, -1), ...rest, position });
}

ColumnChange
  = "type"i W type:Type { return { kind: "setType", type }; }
  / SET NOT NULL { return { kind: "setNullable", nullable: false }; }
  / DROP NOT NULL { return { kind: "setNullable", nullable: true }; }
  / SET DEFAULT value:Sql { return { kind: "setDefault", default: value }; }
  / DROP DEFAULT { return { kind: "setDefault" }; }
  / comment:Comment { return { kind: "setComment", comment }; }

IfExists = clause:("if"i W "exists"i W)? { return clause !== null; }

Optimize = "optimize"i W table:Table full:("full"i W)? where:Where? zOrderBy:("zorder"i W BY @(Paths / Path|1.., Comma|))? {
  return written({ kind: "optimize", table, full: full !== null, where, zOrderBy: zOrderBy ?? [] });
}

Purge = "reorg"i W TABLE table:Table where:Where? "apply"i W Open "purge"i W Close {
  return written({ kind: "purge", table, where });
}

Vacuum = "vacuum"i W table:Table hours:("retain"i W @$Digits W "hours"i W)? dryRun:("dry"i W "run"i W)? {
  return written({ kind: "vacuum", table, retainHours: hours && Number(hours), dryRun: dryRun !== null });
}

Restore = "restore"i W TABLE? table:Table TO? to:AsOf { return { kind: "restore", table, to }; }

Repair = "fsck"i W "repair"i W TABLE table:Table dryRun:("dry"i W "run"i W)? {
  return { kind: "repair", table, dryRun: dryRun !== null };
}

Generate = "generate"i W mode:Name "for"i W TABLE table:Table {
  if (mode.toLowerCase() !== "symlink_format_manifest") error("the only thing to generate is symlink_format_manifest");
  return { kind: "generate", table };
}

Show = "show"i W "tblproperties"i W table:Table key:(Open @PropertyKey Close)? { return written({ kind: "properties", table, key }); }

Describe = ("describe"i / "desc"i) W @(
    "history"i W table:Table limit:("limit"i W @Integer)? { return written({ kind: "history", table, limit }); }
  / "detail"i W table:Table { return { kind: "detail", table }; }
  )

// Sources of rows

Query = Enter query:(Select / Values / Open @Query Close)? Leave &{ return query; } { return query; }

Select = SELECT NoDistinct items:SelectColumn|1.., Comma| from:(FROM @Source)? where:Where? {
  return written({ kind: "select", items, from, where });
}

NoDistinct = ("distinct"i W { error("SELECT DISTINCT is not supported"); })?

SelectColumn
  = (Name Dot)? Star { return { star: true }; }
  / sql:Sql alias:Alias? { return written({ star: false, ...sql, alias }); }

Values = VALUES rows:(Row / !Open value:Value { return [value]; })|1.., Comma| naming:Naming? {
  if (rows.some((row) => row.length !== rows[0].length)) error("the rows of VALUES differ in length");
  return { kind: "values", rows, ...naming };
}

Row = Open @Value|1.., Comma| Close

Source
  = Values
  / Open query:Query Close naming:Naming? { return { ...query, ...naming }; }
  / !VALUES table:Table asOf:AsOf? naming:Naming? { return written({ kind: "table", table, asOf, ...naming }); }

Naming = alias:Alias columns:Names? { return written({ alias, columns }); }

AsOf
  = "version"i W AS "of"i W version:Integer { return { version }; }
  / "version"i W AS "of"i W tag:String { return /^\d+$/.test(tag) ? { version: Number(tag) } : { tag }; }
  / "timestamp"i W AS "of"i W (("timestamp"i / "date"i) W)? timestamp:String { return { timestamp }; }

Table
  = name:String { return { name, isPath: true }; }
  / "delta"i W Dot &"`" name:Name { return { name, isPath: true }; }
  / path:Path { return { name: path.join("."), isPath: false }; }

Where = WHERE @Sql

Value
  = DEFAULT &([,);] / WHERE / WHEN / !.) { return { text: "DEFAULT", expression: ast.literal(null), isDefault: true }; }
  / Sql

Sql = expression:Root { return { text: textWithoutTrailingSpace(), expression }; }

Names = Open @Name|1.., Comma| Close
Paths = Open @Path|1.., Comma| Close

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

// Spark has no empty list. params.ts writes this for an empty array.
In = IN Open values:("empty list" { return []; } / Expression|1.., Comma|) Close { return (operand) => ast.inList(operand, values); }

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
  return written({ kind: "case", operand, branches, otherwise });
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
BY = "by"i W
CASE = "case"i W
COLUMNS = "column"i "s"i? W
DEFAULT = "default"i W
DROP = "drop"i W
ELSE = "else"i W
FROM = "from"i W
IN = "in"i W
INTO = "into"i W
IS = "is"i W
NOT = "not"i W
NULL = "null"i W
OR = "or"i W
SELECT = "select"i W
SET = "set"i W
TABLE = "table"i W
THEN = "then"i W
TO = "to"i W
UPDATE = "update"i W
VALUES = "values"i W
WHEN = "when"i W
WHERE = "where"i W

Open = "(" _
Close = ")" _
Comma = "," _
Dot = "." _
Star = "*" _

// The end of a word.
W = !NamePart _

_ "space" = (Space+ { spaceStarts.set(range().end, range().start); })?

Space = [ \t\r\n\f\v\u00a0]+ / "--" [^\n]* / "/*" (!"*/" .)* ("*/" / "" { error("the comment is not closed"); })
