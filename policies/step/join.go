package step

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/parser"
)

// Join holds the two sides of an equality that a condition cannot hold without. Indexing by them spares
// a guard from trying every target against every other object.
type Join struct{ object, other *Expr }

// ObjectKey returns the value of the side that reads `object`, if it is a string. A nil Join has no keys.
func (j *Join) ObjectKey(vars Vars) (string, bool) {
	if j == nil {
		return "", false
	}
	return j.object.key(vars)
}

// OtherKey returns the value of the side that reads `other`, if it is a string.
func (j *Join) OtherKey(vars Vars) (string, bool) {
	if j == nil {
		return "", false
	}
	return j.other.key(vars)
}

func (e *Expr) key(vars Vars) (string, bool) {
	value, err := e.eval(vars)
	if err != nil {
		return "", false
	}
	key, ok := value.Value().(string)
	return key, ok
}

func findJoin(tree *ast.AST) *Join {
	side := func(e ast.NavigableExpr, without string) *Expr {
		if len(uses(e, without)) > 0 {
			return nil
		}
		source, err := parser.Unparse(e, tree.SourceInfo())
		if err != nil {
			return nil
		}
		compiled, err := compile(source)
		if err != nil {
			return nil
		}
		return compiled
	}
	for queue := []ast.NavigableExpr{ast.NavigateAST(tree)}; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		if e.Kind() != ast.CallKind {
			continue
		}
		switch args := e.Children(); e.AsCall().FunctionName() {
		case operators.LogicalAnd:
			queue = append(queue, args...)
		case operators.Equals:
			for i := range 2 {
				if len(uses(args[i], ObjectVar)) == 0 || len(uses(args[1-i], OtherVar)) == 0 {
					continue
				}
				if object, other := side(args[i], OtherVar), side(args[1-i], ObjectVar); object != nil && other != nil {
					return &Join{object, other}
				}
			}
		}
	}
	return nil
}
