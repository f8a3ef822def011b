package render

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// writeYAML writes a value as the YAML form of its JSON, with the keys in the same order.
//
// sigs.k8s.io/yaml does not serve here: it sorts the keys, fails on control characters, and prints bidi controls as
// they are.
func writeYAML[T any](out *printer, value T) error {
	node, err := yamlOf(value)
	if err != nil {
		return err
	}
	return out.yaml(node)
}

// writeYAMLList writes a head and then its list, one item at a time, in the place of the head's field of that name.
func writeYAMLList[H, T any](out *printer, head H, field string, items iter.Seq[T]) error {
	node, err := yamlOf(head)
	if err != nil {
		return err
	}
	if last := len(node.Content) - 2; node.Content[last].Value == field {
		node.Content = node.Content[:last]
	}
	if err := out.yaml(node); err != nil {
		return err
	}
	out.text(field, ":")
	before, after := "\n", " []\n"
	for item := range items {
		out.text(before)
		before, after = "", ""
		if err := writeYAML(out, []T{item}); err != nil {
			return err
		}
	}
	out.text(after)
	return nil
}

func (p *printer) yaml(node *yaml.Node) error {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(node), encoder.Close())
	// What is still hidden is within double quotes, where YAML has Go's escapes.
	for _, r := range text.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			_, _ = p.WriteRune(r)
		} else {
			p.text(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return err
}

func yamlOf[T any](value T) (*yaml.Node, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return readNode(jsontext.NewDecoder(bytes.NewBuffer(encoded), jsontext.AllowDuplicateNames(true)))
}

var (
	// yamlWord needs no quotes, unless it is a yamlKeyword in some version of YAML.
	yamlWord    = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	yamlKeyword = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func readNode(decoder *jsontext.Decoder) (*yaml.Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch token.Kind() {
	case '[':
	case '{':
		node.Kind = yaml.MappingNode
	default:
		node.Kind, node.Value = yaml.ScalarNode, token.String()
		if token.Kind() == '"' && (!yamlWord.MatchString(node.Value) || yamlKeyword.MatchString(node.Value)) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node, nil
	}
	for decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = decoder.ReadToken()
	return node, err
}
