package step

import (
	"cmp"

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

// findJoin returns a condition's join, and whether one of its equalities is that of the namespaces. That one is the
// join only if there is no other, since it tells few objects apart.
func findJoin(tree *ast.AST) (join *Join, sameNamespace bool) {
	var namespaces *Join
	for _, sides := range equalities(tree) {
		object, objectErr := parser.Unparse(sides.object, tree.SourceInfo())
		other, otherErr := parser.Unparse(sides.other, tree.SourceInfo())
		switch {
		case objectErr != nil || otherErr != nil:
		case object == ObjectVar+".metadata.namespace" && other == OtherVar+".metadata.namespace":
			namespaces = newJoin(object, other)
		case join == nil:
			join = newJoin(object, other)
		}
	}
	return cmp.Or(join, namespaces), namespaces != nil
}

func newJoin(objectSource, otherSource string) *Join {
	object, objectErr := compile(objectSource)
	other, otherErr := compile(otherSource)
	if objectErr != nil || otherErr != nil {
		return nil
	}
	return &Join{object, other}
}

// equality has one side that reads only `object`, and one that reads only `other`.
type equality struct{ object, other ast.NavigableExpr }

// equalities returns those that a condition cannot hold without.
func equalities(tree *ast.AST) (found []equality) {
	readsOnly := func(e ast.NavigableExpr, variable, without string) bool {
		return len(uses(e, variable)) > 0 && len(uses(e, without)) == 0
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
				if readsOnly(args[i], ObjectVar, OtherVar) && readsOnly(args[1-i], OtherVar, ObjectVar) {
					found = append(found, equality{args[i], args[1-i]})
				}
			}
		}
	}
	return found
}
