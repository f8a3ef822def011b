package render

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// maxPlainKey is how long a key may be, with its quotes, before YAML needs a question mark to tell that it is one.
const maxPlainKey = 1024

// yamlOf returns the YAML form of a value's JSON, with the keys in the same order.
//
// The YAML libraries do not serve here. They take several times as long on a large report, and print bidi controls as they
// are. sigs.k8s.io/yaml also sorts the keys, and fails on control characters.
func yamlOf[T any](value T) rendered {
	encoded, err := json.Marshal(value)
	if err != nil {
		return rendered{err: err}
	}
	y := yamlWriter{text: make([]byte, 0, len(encoded)*5/4), json: jsontext.NewDecoder(bytes.NewBuffer(encoded), jsontext.AllowDuplicateNames(true))}
	err = y.value(0, "")
	return rendered{y.text, err}
}

// yamlItem returns a value as one item of a list.
func yamlItem[T any](value T) rendered { return yamlOf([]T{value}) }

// writeYAMLList writes a head and then its list of yamlItems. If the head has the list's field, that is last, and nil.
func writeYAMLList[T any](out *printer, head T, field string, items iter.Seq[rendered]) error {
	start := yamlOf(head)
	start.text = bytes.TrimSuffix(start.text, []byte(field+": null\n"))
	if err := out.print(start); err != nil {
		return err
	}
	out.text(field, ":")
	before, after := "\n", " []\n"
	for item := range items {
		out.text(before)
		before, after = "", ""
		if err := out.print(item); err != nil {
			return err
		}
	}
	out.text(after)
	return nil
}

// yamlWriter restates JSON in YAML's block style.
type yamlWriter struct {
	json *jsontext.Decoder
	text []byte
}

// value writes the next value. gap is the space that follows a key, and empty where the value starts a line or an item.
func (y *yamlWriter) value(depth int, gap string) error {
	token, err := y.json.ReadToken()
	if err != nil {
		return err
	}
	kind := token.Kind()
	if kind != '{' && kind != '[' {
		y.text = append(appendYAMLScalar(append(y.text, gap...), token), '\n')
		return nil
	}
	if kind == '[' && gap != "" {
		depth-- // the dashes of a list stand under its key
	}
	var count int
	for ; y.json.PeekKind() != '}' && y.json.PeekKind() != ']'; count++ {
		if count == 0 && gap != "" {
			y.text = append(y.text, '\n')
		}
		if count > 0 || gap != "" {
			y.indent(depth)
		}
		if err := y.entry(depth, kind == '{'); err != nil {
			return err
		}
	}
	if token, err = y.json.ReadToken(); count == 0 {
		y.text = append(append(y.text, gap...), byte(kind), byte(token.Kind()), '\n')
	}
	return err
}

func (y *yamlWriter) entry(depth int, keyed bool) error {
	if !keyed {
		y.text = append(y.text, "- "...)
		return y.value(depth+1, "")
	}
	key, err := y.json.ReadToken()
	if err != nil {
		return err
	}
	start := len(y.text)
	if y.text = appendYAMLScalar(y.text, key); len(y.text)-start >= maxPlainKey {
		y.text = append(slices.Insert(y.text, start, '?', ' '), '\n')
		y.indent(depth)
	}
	y.text = append(y.text, ':')
	return y.value(depth+1, " ")
}

func (y *yamlWriter) indent(depth int) {
	for range depth {
		y.text = append(y.text, "  "...)
	}
}

func appendYAMLScalar(text []byte, token jsontext.Token) []byte {
	s := token.String()
	if token.Kind() != '"' || isYAMLWord(s) {
		return append(text, s...)
	}
	return strconv.AppendQuoteToGraphic(text, s) // all of Go's escapes are YAML's too
}

// isYAMLWord reports whether every version of YAML reads s, without quotes, as that string.
func isYAMLWord(s string) bool {
	for i := range len(s) {
		c := s[i]
		letter, other := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z', '0' <= c && c <= '9' || c == '-' || c == '.' || c == '/' || c == '_'
		if !letter && (i == 0 || !other) {
			return false
		}
	}
	return len(s) > len("false") || !slices.Contains([]string{"", "y", "n", "yes", "no", "on", "off", "true", "false", "null"}, strings.ToLower(s))
}
