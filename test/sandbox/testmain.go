package sandbox

import (
	"flag"
	"strconv"
)

// RunTests is the body of a TestMain whose tests share the pool: it runs them, closes the pool and returns the exit
// code. Such tests mostly wait, so unless -parallel says otherwise as many run at once as the pool has servers.
func (p *Pool) RunTests(m interface{ Run() int }) int {
	defer p.Close()
	if err := flag.Set("test.parallel", strconv.Itoa(p.size)); err != nil { // m.Run parses the command line later.
		panic(err)
	}
	return m.Run()
}
