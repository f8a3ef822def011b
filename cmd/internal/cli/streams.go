package cli

import (
	"errors"
	"io"
	"syscall"
)

// Streams are a process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// ignoreClosedPipe drops what is written to a pipe once its reader, such as head, has left. A command then goes on,
// and exits as it would have.
func ignoreClosedPipe(w io.Writer) io.Writer {
	if isTerminal(w) {
		return w
	}
	return pipe{w}
}

type pipe struct{ io.Writer }

func (p pipe) Write(data []byte) (int, error) {
	n, err := p.Writer.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		return len(data), nil
	}
	return n, err
}
