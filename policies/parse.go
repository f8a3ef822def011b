package policies

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	lineBreak   = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// FileError is a fault at one line of a policy file.
type FileError struct {
	File string
	Line int
	Err  error
}

func (e *FileError) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }

func (e *FileError) Unwrap() error { return e.Err }

// parsed is the YAML of one policy file.
type parsed struct {
	name  string
	root  *yaml.Node
	lines [][]rune
}

func parse(name, text string) (*parsed, error) {
	p := &parsed{name: name}
	for _, line := range lineBreak.Split(text, -1) {
		p.lines = append(p.lines, []rune(line))
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && p.root == nil:
			return nil, &FileError{name, 1, errors.New("the file holds no policy")}
		case errors.Is(err, io.EOF):
			return p, nil
		case err != nil:
			return nil, p.syntaxError(err)
		case isNull(document.Content[0]):
		case p.root != nil:
			return nil, &FileError{name, document.Line, errors.New("a file holds one policy: move this one to a file of its own, and include it")}
		default:
			p.root = document.Content[0]
		}
	}
}

func (p *parsed) syntaxError(err error) error {
	line, message := 1, err.Error()
	if found := syntaxError.FindStringSubmatch(message); found != nil {
		message = message[len(found[0]):]
		line, _ = strconv.Atoi(found[1])
		line = max(line, 1)
	}
	// For some faults, the parser names the line before.
	near := string(slices.Concat(p.lines[min(line-1, len(p.lines)):min(line+1, len(p.lines))]...))
	switch {
	case strings.Contains(near, "\t"):
		message += "; indent with spaces, not tabs"
	case strings.Contains(near, "\u00a0"):
		message += "; replace the no-break space with a plain one"
	case strings.Contains(near, "```"):
		message += "; take out the Markdown fence"
	case strings.Contains(near, "${"):
		message += `; between [] or {}, write a parameter in quotes: ["${name}"]`
	}
	return &FileError{p.name, line, errors.New("not valid YAML, at this line or soon after: " + message)}
}

// tagged reports whether a node has a YAML tag. The parser drops a lone "!", which in `where: ! a` would
// turn the condition round, so that one is looked for in the text.
func (p *parsed) tagged(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return true
	}
	if n.Kind != yaml.ScalarNode || n.Line < 1 || n.Line > len(p.lines) {
		return false
	}
	line, column := p.lines[n.Line-1], n.Column-1
	if n.Anchor != "" {
		column += len("&" + n.Anchor)
	}
	for column < len(line) && (line[column] == ' ' || line[column] == '\t') {
		column++
	}
	return column < len(line) && line[column] == '!'
}

func (p *parsed) errorf(n *yaml.Node, path *field.Path, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if path != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return &FileError{p.name, n.Line, err}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// follow returns the node that an alias stands for, or else n.
func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
