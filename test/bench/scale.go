package main

import (
	"fmt"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// linear is how much dearer each item may be in a job ten times the size, for the growth to count as linear.
const linear = 1.25

func scaleMembers(l *lab) {
	server := l.newBTPServer(0)
	l.scale(l.size(500, 2), 150, func(members int) cost {
		links, f := server.endpoints(members)
		return l.compare(l.inspection(links), l.fleetsweep(f, result.Clean, btpCleanup...).named(fmt.Sprintf("fleetsweep, %d members", members)))[0]
	})
}

func scaleObjects(l *lab) {
	server := l.newMember()
	f := l.newFleet(server.Distant(roundTrip))
	l.scale(l.size(5000, 4), 200, func(objects int) cost {
		return l.compare(server.removal(objects), l.fleetsweep(f, result.Deleted, btpCleanup...).named(fmt.Sprintf("fleetsweep, %d objects", objects)))[0]
	})
}

func (l *lab) scale(size int, peakMiB float64, measure func(size int) cost) {
	small, large := measure(size), measure(10*size)
	l.atMost("the time for each, large / small", ratio(large.wall, 10*small.wall), linear)
	l.atMost("the large run's peak in MiB", float64(large.peakBytes)/mebibyte, peakMiB)
}
