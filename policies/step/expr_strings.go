package step

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// maxStringBytes bounds a string that an expression builds. No object is that large.
const maxStringBytes = 4 << 20

// boundStrings refuses a call that would build a huge string. CEL counts the cost of a call only once it has returned,
// and these functions can square the size of their input before that.
func boundStrings(env *cel.Env) cel.ProgramOption {
	return cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		call, ok := node.(interpreter.InterpretableCall)
		if !ok || !slices.Contains([]string{"replace", "join", "format"}, call.Function()) {
			return node, nil
		}
		overloads, err := env.Functions()[call.Function()].Bindings()
		i := slices.IndexFunc(overloads, func(o *functions.Overload) bool { return o.Operator == call.OverloadID() })
		if err != nil || i < 0 {
			return node, err
		}
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			switch overload := overloads[i]; {
			case resultSize(call.Function(), args) > maxStringBytes:
				return types.WrapErr(ErrExprCost)
			case overload.Unary != nil:
				return overload.Unary(args[0])
			case overload.Binary != nil:
				return overload.Binary(args[0], args[1])
			default:
				return overload.Function(args...)
			}
		}), nil
	})
}

// resultSize returns about how long the result of a string function would be.
func resultSize(function string, args []ref.Val) int {
	text := func(i int) string {
		if i >= len(args) {
			return ""
		}
		s, _ := args[i].(types.String)
		return string(s)
	}
	switch function {
	case "replace":
		return len(text(0)) + strings.Count(text(0), text(1))*len(text(2))
	case "join":
		return textSize(args[0], len(text(1)))
	default:
		return textSize(args[1], 0)
	}
}

// textSize adds up the strings in a value, with extra for each. It stops once it is past maxStringBytes.
func textSize(value ref.Val, extra int) int {
	size := 1 + extra
	switch value := value.(type) {
	case types.String:
		size += len(value)
	case types.Bytes:
		size += len(value)
	case traits.Iterable:
		for items := value.Iterator(); size <= maxStringBytes && items.HasNext() == types.True; {
			item := items.Next()
			size += textSize(item, extra)
			if fields, ok := value.(traits.Mapper); ok {
				size += textSize(fields.Get(item), extra)
			}
		}
	}
	return size
}
