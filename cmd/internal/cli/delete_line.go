package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
)

const separator = "--"

// phrase is one argument, or a flag with its value, as typed.
type phrase struct {
	// flag is the long name, or the unknown name that was typed. It is empty for an argument.
	flag string
	args []string
}

type phrases []phrase

func (ps phrases) has(flags ...string) bool {
	return slices.ContainsFunc(ps, func(p phrase) bool { return slices.Contains(flags, p.flag) })
}

// split returns the phrases with one of the flags, and the others.
func (ps phrases) split(flags ...string) (matching, others phrases) {
	for _, p := range ps {
		if slices.Contains(flags, p.flag) {
			matching = append(matching, p)
		} else {
			others = append(others, p)
		}
	}
	return matching, others
}

func (ps phrases) args() (args []string) {
	for _, p := range ps {
		args = append(args, p.args...)
	}
	return args
}

// deleteLine is a delete command as it was typed. It is kept so that an error can show the corrected command.
type deleteLine struct {
	cmd         *cobra.Command
	objectFlags *pflag.FlagSet
	separated   bool
	// before and after are the two sides of the separator.
	before, after phrases
}

func newDeleteLine(cmd *cobra.Command, args []string) deleteLine {
	l := deleteLine{cmd: cmd, objectFlags: new(objectWords).flags()}
	var after []string
	if i := slices.Index(args, separator); i >= 0 {
		l.separated, args, after = true, args[:i], args[i+1:]
	}
	l.before, l.after = readPhrases(args, cmd.Flags(), l.objectFlags), readPhrases(after, l.objectFlags, cmd.Flags())
	return l
}

// readPhrases groups arguments as pflag would, with the flags of one set and else of the other.
func readPhrases(args []string, own, other *pflag.FlagSet) (read phrases) {
	for len(args) > 0 {
		var flag *pflag.Flag
		name, hasValue := "", false
		if long, isLong := strings.CutPrefix(args[0], "--"); isLong {
			name, _, hasValue = strings.Cut(long, "=")
			name, flag = cmp.Or(name, separator), cmp.Or(own.Lookup(name), other.Lookup(name))
		} else if short, isShort := strings.CutPrefix(args[0], "-"); isShort && short != "" {
			// In -Al, the flag that counts is the one that takes a value.
			for ; short != "" && short[0] != '=' && (name == "" || flag != nil && flag.NoOptDefVal != ""); short = short[1:] {
				name, flag = short[:1], cmp.Or(own.ShorthandLookup(short[:1]), other.ShorthandLookup(short[:1]))
			}
			name, hasValue = cmp.Or(name, args[0]), short != ""
		}
		length := 1
		if flag != nil {
			if name = flag.Name; flag.NoOptDefVal == "" && !hasValue {
				length = min(2, len(args))
			}
		}
		read, args = append(read, phrase{name, args[:length]}), args[length:]
	}
	return read
}

func (l deleteLine) String() string {
	return l.cmd.CommandPath() + " " + render.ShellWords(slices.Concat(l.before.args(), []string{separator}, l.after.args())...)
}

// refusef returns an error that names a cause, and has this line as the corrected command.
func (l deleteLine) refusef(format string, args ...any) error {
	return fmt.Errorf("%s:\n%s", fmt.Sprintf(format, args...), l)
}

// with returns the line with more words at its end.
func (l deleteLine) with(args ...string) deleteLine {
	l.after = slices.Concat(l.after, phrases{{args: args}})
	return l
}

// without returns the line without these flags after the separator.
func (l deleteLine) without(flags ...string) deleteLine {
	_, l.after = l.after.split(flags...)
	return l
}

// naming returns the line with other arguments after the separator.
func (l deleteLine) naming(args ...string) deleteLine {
	l.after = slices.Concat(phrases{{args: args}}, l.without("").after)
	return l
}

func (l deleteLine) isForObjects(p phrase) bool {
	return p.flag == "" || l.objectFlags.Lookup(p.flag) != nil
}

func (l deleteLine) isForCommand(p phrase) bool { return l.cmd.Flags().Lookup(p.flag) != nil }

// checkSides refuses a line that has words on the wrong side of the separator, or no separator.
func (l deleteLine) checkSides() error {
	objectOnly := func(p phrase) bool { return l.isForObjects(p) && !l.isForCommand(p) }
	commandOnly := func(p phrase) bool { return l.isForCommand(p) && !l.isForObjects(p) }
	early, late := slices.IndexFunc(l.before, objectOnly), slices.IndexFunc(l.after, commandOnly)
	if early < 0 && late < 0 {
		return nil
	}

	// A flag that both sides have is for the objects from the first word that can only be theirs.
	fixed := l
	fixed.before, fixed.after = nil, nil
	for i, p := range l.before {
		if early >= 0 && i >= early && l.isForObjects(p) {
			fixed.after = append(fixed.after, p)
		} else {
			fixed.before = append(fixed.before, p)
		}
	}
	for _, p := range l.after {
		switch {
		case !commandOnly(p):
			fixed.after = append(fixed.after, p)
		case p.flag == "dry-run": // kubectl's has a value
			fixed.before = append(fixed.before, phrase{p.flag, []string{"--dry-run"}})
		default:
			fixed.before = append(fixed.before, p)
		}
	}
	switch {
	case !l.separated:
		if fixed = fixed.withNamespaceMoved(); !fixed.before.has("all", "selector", "cluster", "clusters-from", "print-policy") {
			fixed.before = slices.Concat(phrases{{"cluster", []string{"--cluster", "MEMBER"}}}, fixed.before)
		}
		return fixed.refusef("-- is missing. Before it, -l, -n and --all choose members; after it, they choose objects")
	case early >= 0:
		return fixed.refusef("%q chooses objects, so it goes after --", l.before[early].args[0])
	default:
		return fixed.refusef("--%s does not choose objects, so it goes before --", l.after[late].flag)
	}
}

var namespaceFlags = []string{"namespace", "all-namespaces"}

// withNamespaceMoved gives the objects a -n or -A that stands before the separator, if they have none of their own.
func (l deleteLine) withNamespaceMoved() deleteLine {
	if !l.after.has(namespaceFlags...) {
		var moved phrases
		moved, l.before = l.before.split(namespaceFlags...)
		l.after = slices.Concat(l.after, moved)
	}
	return l
}
