package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// categoryAll has the resources of Kubernetes itself that kubectl calls "all".
const categoryAll = "pods,rc,svc,ds,deploy,rs,sts,hpa,cj,jobs"

// unsupportedWords has the flags of kubectl delete that are refused, with the reason.
var unsupportedWords = map[string]string{
	"cascade":        "dependents always go with their owner, and the plan shows them",
	"context":        "to choose a cluster of your kubeconfig, put --from contexts --cluster NAME before --",
	"wait":           "delete always waits, and --wait DURATION before -- says for how long",
	"field-selector": "use --where with a CEL condition, such as 'object.status.phase == \"Failed\"'",
	"grace-period":   "every object gets its own grace period",
	"now":            "every object gets its own grace period",
	"k":              "pipe the output of kustomize build to -f -",
	"kustomize":      "pipe the output of kustomize build to -f -",
}

// objectWords are the words after the separator, which choose objects as they do for kubectl delete.
type objectWords struct {
	line deleteLine
	// resources are chosen from by filters, and named lists objects. One of the two, or files, is set.
	resources []string
	named     []namedObject
	files     []string

	namespace                     string
	allNamespaces, all, recursive bool
	ignoreNotFound                bool
	selectors, finalizers         []string
	olderThan                     *step.Duration
	where                         string
}

type namedObject struct{ resource, namespace, name string }

func (w *objectWords) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	flags.VarP(parsedValue(&w.namespace, "string", parseNamespace), "namespace", "n", "only the objects in this namespace")
	flags.BoolVarP(&w.allNamespaces, "all-namespaces", "A", false, "the objects in every namespace")
	flags.VarP(repeatedValue(&w.selectors, "selector"), "selector", "l", "only the objects with these labels (repeatable)")
	flags.BoolVar(&w.all, "all", false, "every object of the resources")
	flags.VarP(listValue(&w.files, expandHome), "filename", "f", "the objects in this file or folder; - is stdin (repeatable)")
	flags.BoolVarP(&w.recursive, "recursive", "R", false, "with -f, read the folders in a folder too")
	flags.Var(optionalDurationValue(&w.olderThan), "older-than", "only the objects older than this, such as 14d")
	flags.Var(parsedValue(&w.where, "CEL", parseCondition), "where", "only the objects for which this condition on object holds")
	flags.Var(listValue(&w.finalizers, parseFinalizer), "finalizer", "a finalizer, or a pattern with *, that --force may remove (repeatable)")
	flags.BoolVar(&w.ignoreNotFound, "ignore-not-found", false, "do not fail if no member serves a resource, and do not warn about a missing object")
	return flags
}

func parseNamespace(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("name one namespace, in lower-case letters, digits and -; for several, use -A with --where")
	}
	return text, nil
}

func parseCondition(text string) (string, error) {
	_, err := step.Compile(text)
	return text, err
}

func parseFinalizer(text string) (string, error) { return text, policies.CheckPatterns(text) }

// parse reads the words after the separator. It refuses all that can be seen to be wrong without a file or a cluster.
func (l deleteLine) parse() (*objectWords, error) {
	if l.after.has("help") {
		return nil, pflag.ErrHelp
	}
	for _, p := range l.after {
		if why := unsupportedWords[p.flag]; why != "" {
			return nil, fmt.Errorf("kubectl's %s is not supported, so leave it out: %s", p.args[0], why)
		}
	}
	if err := l.checkSides(); err != nil {
		return nil, err
	}
	if err := l.checkFlags(); err != nil {
		return nil, err
	}
	w := &objectWords{line: l}
	flags := w.flags()
	if err := flags.Parse(l.after.args()); err != nil {
		return nil, usageError(l.cmd, fmt.Errorf("after --: %w", err))
	}
	if _, err := labels.Parse(w.selector()); err != nil {
		return nil, fmt.Errorf("after --: -l is not a label selector such as app=web,tier!=db: %w", err)
	}
	if w.olderThan != nil && w.olderThan.Duration == 0 {
		return nil, l.without("older-than").with("--older-than", "14d").refusef("--older-than must be more than zero, or it would pick every object")
	}
	if err := w.readArguments(flags.Args()); err != nil {
		return nil, err
	}
	if err := w.checkCombination(); err != nil {
		return nil, err
	}
	return w, w.checkNamespace()
}

// checkFlags refuses flags that are unknown, and those where a second use would silently replace the first.
func (l deleteLine) checkFlags() error {
	var known []string
	l.objectFlags.VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	for i, p := range l.after {
		switch {
		case p.flag == separator:
			return l.without(separator).refusef("-- is given twice")
		case !l.isForObjects(p):
			if near := similar(p.flag, known); len(near) == 1 && strings.HasPrefix(p.args[0], "--") {
				l.after = slices.Clone(l.after)
				l.after[i].args = []string{strings.Replace(p.args[0], p.flag, near[0], 1)}
				return l.refusef("after --: unknown flag --%s; did you mean --%s", p.flag, near[0])
			}
			return usageError(l.cmd, fmt.Errorf("after --: unknown flag %q", p.args[0]))
		case slices.Contains([]string{"namespace", "older-than", "where"}, p.flag) && l.after[:i].has(p.flag):
			return l.without(p.flag).with(p.args...).refusef("--%s is given twice after --, and takes one value", p.flag)
		}
	}
	return nil
}

func (w *objectWords) selector() string { return strings.Join(w.selectors, ",") }

func (w *objectWords) readsStdin() bool { return slices.Contains(w.files, "-") }

// readArguments reads RESOURCE[,RESOURCE] [NAME...], or RESOURCE/NAME...
func (w *objectWords) readArguments(args []string) (err error) {
	hasSlash := func(arg string) bool { return strings.Contains(arg, "/") }
	switch {
	case slices.ContainsFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }):
		return errors.New("an argument after -- is empty (is a shell variable unset?): give it, or leave it out")
	case len(w.files) > 0 && len(args) > 0:
		return w.line.naming().refusef("-f names the objects, so %q cannot stand beside it; each file needs its own -f", args[0])
	case len(w.files) > 0:
		return nil
	case len(args) == 0:
		return w.line.naming("RESOURCE", "NAME").refusef("no objects are chosen: name them after --, as for kubectl delete")
	case hasSlash(args[0]):
		return w.readPairs(args)
	}

	if w.resources, err = w.readResources(args); err != nil {
		return err
	}
	for _, name := range args[1:] {
		if strings.Contains(name, ",") {
			spaced := strings.FieldsFunc(strings.Join(args[1:], ","), func(r rune) bool { return r == ',' })
			return w.line.naming(slices.Concat(args[:1], spaced)...).refusef("names are separated by spaces, not commas")
		}
		for _, resource := range w.resources {
			w.named = append(w.named, namedObject{resource: resource, name: name})
		}
	}
	if len(w.named) > 0 {
		w.resources = nil
	}
	return nil
}

func (w *objectWords) readPairs(args []string) error {
	for _, arg := range args {
		resource, name, _ := strings.Cut(arg, "/")
		if names.Check(resource) != nil || strings.EqualFold(resource, "all") || name == "" || strings.Contains(name, "/") {
			return fmt.Errorf("%q is not RESOURCE/NAME: write every object like deploy/web, or one resource and then names, like deploy web api", arg)
		}
		w.named = append(w.named, namedObject{resource: canonicalResource(resource), name: name})
	}
	return nil
}

// readResources reads the list in the first argument.
func (w *objectWords) readResources(args []string) (resources []string, _ error) {
	list := strings.Split(args[0], ",")
	for i, resource := range list {
		if strings.EqualFold(resource, "all") {
			list[i] = categoryAll
			return nil, w.line.naming(slices.Concat([]string{strings.Join(list, ",")}, args[1:])...).
				refusef(`"all" stands for other resources on each member, so list those that you mean`)
		}
		if err := names.Check(resource); err != nil {
			return nil, fmt.Errorf("%q is not a resource: %w, and put commas but no spaces between several", resource, err)
		}
		if resource = canonicalResource(resource); !slices.Contains(resources, resource) {
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

// canonicalResource gives a built-in resource its one name. Any other name is left for each member to resolve.
func canonicalResource(name string) string {
	if builtIn, ok := names.BuiltIn(name); ok {
		return builtIn.String()
	}
	return name
}

// checkCombination refuses words that contradict each other, and those that leave open which objects are meant.
func (w *objectWords) checkCombination() error {
	l, exact := w.line, len(w.resources) == 0
	for _, o := range w.named {
		if step.IsPattern(o.name) {
			condition := "object.metadata.name.matches(" + strconv.Quote(patternToRegexp(o.name)) + ")"
			return l.naming(o.resource).without("where").with("--where", condition).refusef("a name is exact, so %q would match nothing", o.name)
		}
	}
	switch {
	case w.namespace != "" && w.allNamespaces:
		return l.without("all-namespaces").refusef("-n and -A contradict each other, so give one of them")
	case w.all && exact:
		return l.without("all").refusef("--all contradicts the objects that are named, so give one or the other")
	case w.all && len(w.selectors) > 0:
		return l.without("all").refusef("--all contradicts -l, so give one of them")
	case len(w.named) > 0 && len(w.selectors) > 0:
		return l.without("selector").refusef("objects are chosen by name or by -l, not by both")
	case w.allNamespaces && exact:
		return l.without("all-namespaces").with("-n", "NAMESPACE").refusef("an object that is named is in one namespace, so -A cannot find it")
	case !exact && !w.all && len(w.selectors) == 0 && w.olderThan == nil && w.where == "":
		return l.with("-l", "KEY=VALUE").refusef("no objects are chosen: give names, -l, --older-than or --where or, for every one, --all")
	}
	return nil
}

func patternToRegexp(pattern string) string {
	return "^" + strings.NewReplacer("*", ".*", ".", "[.]").Replace(pattern) + "$"
}

// checkNamespace refuses a namespace that is missing, or that would not narrow the selection as it seems to.
func (w *objectWords) checkNamespace() error {
	resources := slices.Clone(w.resources)
	for _, o := range w.named {
		resources = append(resources, o.resource)
	}
	for _, resource := range resources {
		switch scope := names.ScopeOf(resource); {
		case scope == names.Namespaced && w.namespace == "" && !w.allNamespaces:
			return w.missingNamespace(resource + " are namespaced")
		case scope == names.ClusterScoped && w.namespace != "" && len(w.named) == 0:
			wider := w.line.naming(resource).without("namespace")
			_, wider.before = wider.before.split("yes")
			return wider.refusef("%s are in no namespace, so -n cannot narrow them; this command chooses among all of them", resource)
		}
	}
	return nil
}

func (w *objectWords) missingNamespace(cause string) error {
	if w.line.before.has(namespaceFlags...) {
		return w.line.withNamespaceMoved().refusef("%s, and a -n or -A before -- is for the inventory; the objects need their own", cause)
	}
	var orAll string
	if len(w.resources) > 0 {
		orAll = ", or -A for every namespace"
	}
	return w.line.with("-n", "NAMESPACE").refusef("%s, and no namespace is assumed: give -n%s", cause, orAll)
}
