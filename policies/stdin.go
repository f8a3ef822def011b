package policies

import "io"

// stdinName stands for a file's name in messages and reports.
const stdinName = "(stdin)"

// OpenStdin is Open for a policy file that is piped in. Its includes and paths are relative to the working folder.
func (c *Catalog) OpenStdin(in io.Reader, set map[string]string) (Policy, error) {
	return (&loader{catalog: c}).policy(&source{File: stdinName, stream: in}, set)
}
