package render

import (
	"encoding/json"
	"iter"
	"strconv"
	"strings"
)

// writeYAML writes a head and then its list, one item at a time. If the head has the list's field, it is nil.
func writeYAML[H, T any](out *printer, head *H, field string, items iter.Seq[T]) error {
	encoded, err := json.Marshal(head)
	if err != nil {
		return err
	}
	y := yamlWriter{out, strings.Replace(string(encoded), `,"`+field+`":null}`, "}", 1)}
	y.value("", true)
	out.text(field, ":")
	end := " []\n"
	for item := range items {
		if encoded, err = json.Marshal(&item); err != nil {
			return err
		}
		if end != "" {
			out.text("\n")
			end = ""
		}
		out.text("- ")
		y.rest = string(encoded)
		y.value("  ", true)
	}
	out.text(end)
	return nil
}

// yamlWriter restates the output of json.Marshal in block style. The YAML libraries build a tree first, which
// is many times slower on a large report.
type yamlWriter struct {
	out  *printer
	rest string
}

// value writes the next value. It is inline where the line is already indented for it, and else follows a key.
func (y *yamlWriter) value(indent string, inline bool) {
	opening := y.rest[0]
	if opening != '{' && opening != '[' || y.rest[1] == '}' || y.rest[1] == ']' {
		if !inline {
			y.out.text(" ")
		}
		y.out.text(y.scalar(), "\n")
		return
	}
	if !inline {
		y.out.text("\n")
	}
	deeper := indent + "  "
	for next := opening; next != '}' && next != ']'; next = y.rest[0] {
		y.rest = y.rest[1:]
		if !inline {
			y.out.text(indent)
		}
		inline = false
		if opening == '[' {
			y.out.text("- ")
		} else {
			y.out.text(y.scalar(), ":")
			y.rest = y.rest[1:]
		}
		y.value(deeper, opening == '[')
	}
	y.rest = y.rest[1:]
}

func (y *yamlWriter) scalar() string {
	end := 2 // of {} or []
	switch y.rest[0] {
	case '{', '[':
	case '"':
		for end = 1; y.rest[end] != '"'; end++ {
			if y.rest[end] == '\\' {
				end++
			}
		}
		end++
	default:
		end = strings.IndexAny(y.rest, ",]}")
	}
	token := y.rest[:end]
	y.rest = y.rest[end:]
	text, err := strconv.Unquote(token)
	switch {
	case err != nil:
		return token // it is no string
	case isYAMLWord(text):
		return text
	default:
		return strconv.Quote(text) // all of Go's escapes are YAML's too
	}
}

// isYAMLWord reports whether every version of YAML reads s, without quotes, as that string.
func isYAMLWord(s string) bool {
	for i := range len(s) {
		letter := s[i]|0x20 >= 'a' && s[i]|0x20 <= 'z'
		if !letter && (i == 0 || strings.IndexByte("0123456789-_./", s[i]) < 0) {
			return false
		}
	}
	if len(s) > len("false") {
		return true
	}
	switch strings.ToLower(s) {
	case "", "y", "n", "yes", "no", "on", "off", "true", "false", "null":
		return false
	default:
		return true
	}
}
