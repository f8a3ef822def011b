package main

import (
	"fmt"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func ttlObjects(l *lab) {
	member := l.pool.Lease(l, 1)[0]
	f := l.newFleet(member.Distant(roundTrip))
	create := func(expires string) {
		var objects []*sandbox.Object
		for i := range l.size(200, 4) {
			object := sandbox.NewObject("v1", "ConfigMap", fmt.Sprintf("team-%d", i%20), fmt.Sprintf("until-%s-%d", expires, i))
			objects = append(objects, sandbox.With(object, expires, "metadata", "labels", "fleetsweep.io/expires"))
		}
		member.Create(objects...)
	}
	const past, expired = "2020-01-01", "fleetsweep.io/expires=2020-01-01"
	create("2999-01-01")

	l.compare(job{prepare: func() { create(past) }, verify: func() { l.mustHaveNone(member, expired, "configmaps") }},
		l.fleetsweep(f, result.Deleted, "ttl-objects"),
		l.peer(f, "floor", "-resources=configmaps.v1.", "-selector="+expired).named("floor, told what has expired"),
	)
	l.compare(job{},
		l.fleetsweep(f, result.Clean, "ttl-objects").named("fleetsweep, with nothing expired"),
		l.peer(f, "scan").named("one scan of every kind"),
	)
}
