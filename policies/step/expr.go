package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"cel.dev/cel-go/parser"
	exprpb "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
	"k8s.io/utils/lru"
)

// Limits on a CEL expression.
const (
	MaxExprLength  = 4096
	MaxExprNesting = 32
	MaxExprCost    = 1_000_000
)

// The variables of an expression that stand for objects.
const (
	ObjectVar = "object"
	OtherVar  = "other"
)

const (
	paramsVar = "params"
	nowVar    = "now"
)

// ErrExprCost is returned by an evaluation that passes MaxExprCost.
var ErrExprCost = fmt.Errorf("the expression costs more than %d on one object: simplify it", MaxExprCost)

var (
	celEnv = sync.OnceValues(func() (*cel.Env, error) {
		object := cel.MapType(cel.StringType, cel.DynType)
		return cel.NewEnv(
			cel.Variable(ObjectVar, object), cel.Variable(OtherVar, object),
			cel.Variable(paramsVar, cel.MapType(cel.StringType, cel.StringType)), cel.Variable(nowVar, cel.TimestampType),
			cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), declareKept(),
		)
	})
	// The environment's own parser is ANTLR's, whose first use takes longer than the rest of the program's start.
	celParser = sync.OnceValues(func() (*parser.Parser, error) {
		env, err := celEnv()
		if err != nil {
			return nil, err
		}
		return parser.NewParser(
			parser.EnablePrattParser(true), parser.Macros(env.Macros()...), parser.EnableOptionalSyntax(true),
			parser.ExpressionSizeCodePointLimit(MaxExprLength), parser.MaxRecursionDepth(MaxExprNesting),
		)
	})
	// Every member of a fleet asks for the same few expressions.
	compiled = lru.New(256)
)

// Content is an object as JSON decodes it.
type Content = map[string]any

// Vars are the inputs of an expression.
type Vars struct {
	Object, Other Content
	Params        map[string]string
	Now           time.Time
}

// Expr is a compiled CEL condition. It is safe for concurrent use.
type Expr struct {
	checked *cel.Ast
	program cel.Program
	uses    map[string]Use
	// Join is set where the condition requires a value of `object` to equal a value of `other`.
	Join *Join
	// SameNamespace says that it requires `object` and `other` to be in one namespace.
	SameNamespace bool
}

// Compile checks a condition and prepares it for evaluation.
func Compile(source string) (*Expr, error) {
	if cached, ok := compiled.Get(source); ok {
		return cached.(*Expr), nil //nolint:forcetypeassert // nothing else is stored
	}
	e, err := compile(source)
	if err != nil {
		return nil, err
	}
	if t := e.checked.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("the expression gives a %s, not true or false", t)
	}
	e.Join, e.SameNamespace = findJoin(e.checked.NativeRep())
	e.uses = map[string]Use{
		ObjectVar: findUse(e.checked.NativeRep(), ObjectVar), OtherVar: findUse(e.checked.NativeRep(), OtherVar),
	}
	compiled.Add(source, e)
	return e, nil
}

func compile(source string) (*Expr, error) {
	parsed, err := parse(source)
	if err != nil {
		return nil, err
	}
	env, _ := celEnv() // parse has its error
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, sourceError(issues.Errors()[0])
	}
	program, err := env.Program(checked, cel.CostLimit(MaxExprCost), cel.EvalOptions(cel.OptOptimize), boundStrings(env))
	return &Expr{checked: checked, program: program}, err
}

func parse(source string) (*cel.Ast, error) {
	p, err := celParser()
	if err != nil {
		return nil, err
	}
	text := common.NewTextSource(source)
	tree, issues := p.Parse(text)
	if found := issues.GetErrors(); len(found) > 0 {
		return nil, sourceError(found[0])
	}
	message, err := ast.ToProto(tree)
	return cel.ParsedExprToAstWithSource(&exprpb.ParsedExpr{Expr: message.GetExpr(), SourceInfo: message.GetSourceInfo()}, text), err
}

func sourceError(issue *common.Error) error {
	return fmt.Errorf("%s (column %d)", issue.Message, issue.Location.Column()+1)
}

// Holds evaluates the condition. It is never true together with an error.
func (e *Expr) Holds(vars Vars) (bool, error) {
	value, err := e.eval(vars)
	if err != nil {
		return false, err
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("the expression gave a %s, not true or false", value.Type().TypeName())
	}
	return holds, nil
}

func (e *Expr) eval(vars Vars) (ref.Val, error) {
	value, _, err := e.program.Eval(map[string]any{ObjectVar: vars.Object, OtherVar: vars.Other, paramsVar: vars.Params, nowVar: vars.Now})
	if _, ok := errors.AsType[interpreter.EvalCancelledError](err); ok || errors.Is(err, ErrExprCost) {
		return nil, ErrExprCost
	}
	return value, err
}

// Use is what an expression reads of an object.
type Use struct {
	// Fields are the top-level ones but the metadata. All says that it may read any, or the managedFields.
	Fields        []string
	Metadata, All bool
}

// Use returns that of ObjectVar or OtherVar.
func (e *Expr) Use(variable string) Use { return e.uses[variable] }

// NeedsBody reports whether the expression reads more of the variable than a metadata-only list returns.
func (e *Expr) NeedsBody(variable string) bool {
	use := e.Use(variable)
	return use.All || len(use.Fields) > 0
}

func findUse(tree *ast.AST, variable string) (found Use) {
	for _, use := range uses(ast.NavigateAST(tree), variable) {
		switch selected, field := selection(use); field {
		case "":
			found.All = true
		case "metadata":
			call, ok := selected.Parent()
			kept := ok && call.Kind() == ast.CallKind && call.AsCall().FunctionName() == keptFunction
			_, field = selection(selected)
			found.Metadata = true
			found.All = found.All || !kept && (field == "" || field == "managedFields")
		default:
			found.Fields = append(found.Fields, field)
		}
	}
	slices.Sort(found.Fields)
	found.Fields = slices.Compact(found.Fields)
	return found
}

// Inputs returns the values that the expression can read of an object that stands for the variable.
func (e *Expr) Inputs(variable string, object Content) []any {
	var values []any
	for _, use := range uses(ast.NavigateAST(e.checked.NativeRep()), variable) {
		var value any = object
		for next, field := selection(use); field != ""; next, field = selection(next) {
			fields, _ := value.(Content)
			value = fields[field]
		}
		values = append(values, value)
	}
	return values
}

// params returns the parameters that the expression reads, and whether it reads them all by name.
func (e *Expr) params() (names []string, exact bool) {
	for _, use := range uses(ast.NavigateAST(e.checked.NativeRep()), paramsVar) {
		_, name := selection(use)
		if name == "" {
			return nil, false
		}
		names = append(names, name)
	}
	return names, true
}

// ParamsUsed returns the names of the parameters that the step's valid expressions read.
func (s *Step) ParamsUsed() (used []string) {
	for _, e := range s.exprsThatRead(paramsVar) {
		names, _ := e.params()
		used = append(used, names...)
	}
	return used
}

func (s *Step) readsNow() bool { return len(s.exprsThatRead(nowVar)) > 0 }

// exprsThatRead returns the step's valid expressions that read a variable.
func (s *Step) exprsThatRead(variable string) (exprs []*Expr) {
	var sources []string
	for _, t := range s.everyTarget() {
		sources = append(sources, t.Where)
	}
	for i := range s.Unless {
		sources = append(sources, s.Unless[i].Match)
	}
	for i := range s.Removes {
		sources = append(sources, s.Removes[i].Match)
	}
	for _, hint := range s.Hints {
		sources = append(sources, hint.Where)
	}
	for _, orphan := range s.Orphans {
		sources = append(sources, orphan.Where)
	}
	for _, source := range sources {
		if !strings.Contains(source, variable) { // spares most steps the start-up time of CEL
			continue
		}
		if e, err := Compile(source); err == nil && len(uses(ast.NavigateAST(e.checked.NativeRep()), variable)) > 0 {
			exprs = append(exprs, e)
		}
	}
	return exprs
}

func uses(root ast.NavigableExpr, variable string) []ast.NavigableExpr {
	return ast.MatchDescendants(root, func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.IdentKind && e.AsIdent() == variable
	})
}

// selection returns the expression that selects a field of operand, and that field.
func selection(operand ast.NavigableExpr) (ast.NavigableExpr, string) {
	parent, ok := operand.Parent()
	switch {
	case ok && parent.Kind() == ast.SelectKind:
		return parent, parent.AsSelect().FieldName()
	case ok && parent.Kind() == ast.CallKind && parent.AsCall().FunctionName() == operators.OptSelect:
		field, _ := parent.AsCall().Args()[1].AsLiteral().Value().(string)
		return parent, field
	default:
		return nil, ""
	}
}
