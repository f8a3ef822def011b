package render

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/fleetsweep/fleetsweep/internal/parallel"
)

// printer is a buffered writer that keeps its first error for the flush.
type printer struct{ *bufio.Writer }

func buffered(w io.Writer, write func(*printer) error) error {
	out := &printer{bufio.NewWriterSize(w, 1<<16)}
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

func (p *printer) text(parts ...string) {
	for _, part := range parts {
		_, _ = p.WriteString(part)
	}
}

func (p *printer) lines(lines ...string) {
	for _, line := range lines {
		p.text(line, "\n")
	}
}

// paragraph writes lines after a blank one, if there are any.
func (p *printer) paragraph(lines []string) {
	if len(lines) > 0 {
		p.lines("")
	}
	p.lines(lines...)
}

// rendered is a part of the output that was made ahead of its turn.
type rendered struct {
	text []byte
	err  error
}

func (p *printer) print(part rendered) error {
	_, _ = p.Write(part.text)
	return part.err
}

// printEach writes items in order. write is called concurrently.
func (p *printer) printEach[T any](items []T, write func(*printer, T) error) error {
	for _, part := range parallel.Map(items, func(item T) rendered {
		var text bytes.Buffer
		out := &printer{bufio.NewWriter(&text)}
		err := errors.Join(write(out, item), out.Flush())
		return rendered{text.Bytes(), err}
	}) {
		if err := p.print(part); err != nil {
			return err
		}
	}
	return nil
}
