package step

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// keptFunction is KeptBy in CEL: kept(object.metadata, ["key", "key=value"]).
const keptFunction = "kept"

// WhereKept returns the condition under which KeepKey, or one of the marks, protects `object`.
func WhereKept(marks []KeepMark) string {
	quoted := make([]string, len(marks))
	for i, mark := range marks {
		quoted[i] = strconv.Quote(mark.Key + "=" + mark.Value)
	}
	return fmt.Sprintf("%s(%s.metadata, [%s])", keptFunction, ObjectVar, strings.Join(quoted, ", "))
}

func declareKept() cel.EnvOption {
	arguments := []*cel.Type{cel.MapType(cel.StringType, cel.DynType), cel.ListType(cel.StringType)}
	return cel.Function(keptFunction, cel.Overload("kept_map_list", arguments, cel.BoolType, cel.BinaryBinding(evalKept)))
}

func evalKept(metadata, markList ref.Val) ref.Val {
	fields, ok := metadata.(traits.Mapper)
	if !ok {
		return types.MaybeNoSuchOverloadErr(metadata)
	}
	// Anything but metadata has no marks, and would pass for an object that is not kept.
	if _, found := fields.Find(types.String("uid")); !found {
		return types.NewErr("%s takes metadata, as in %s", keptFunction, WhereKept(nil))
	}
	var o metav1.ObjectMeta
	for name, into := range map[types.String]*map[string]string{"labels": &o.Labels, "annotations": &o.Annotations} {
		if value, found := fields.Find(name); found {
			if err := toNative(value, into); err != nil {
				return types.WrapErr(err)
			}
		}
	}
	var texts []string
	if err := toNative(markList, &texts); err != nil {
		return types.WrapErr(err)
	}
	marks := make([]KeepMark, len(texts))
	for i, text := range texts {
		marks[i].Key, marks[i].Value, _ = strings.Cut(text, "=")
	}
	return types.Bool(KeptBy(&o, marks, time.Now()) != "")
}

func toNative[T any](value ref.Val, into *T) error {
	native, err := value.ConvertToNative(reflect.TypeFor[T]())
	*into, _ = native.(T)
	return err
}
