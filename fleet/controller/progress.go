package controller

import (
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// progressInterval is how often the status of a running Sweep is brought up to date.
const progressInterval = 2 * time.Second

// progress counts the members of a run as they end, and logs those that did not finish.
type progress struct {
	log *zerolog.Logger

	mu     sync.Mutex
	counts v1.Progress
}

func (p *progress) update(member result.Progress) {
	if member.State == result.Settled && !member.Result.Outcome.Finished() {
		p.log.Warn().Str("member", member.Cluster).Str("outcome", string(member.Result.Outcome)).
			Str("reason", string(member.Result.Reason)).Msg(inSweepTerms(member.Result.Message))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch member.State {
	case result.Queued:
		p.counts.Remaining++
	case result.Settled:
		p.counts.Remaining--
		if member.Result.Outcome.Finished() {
			p.counts.Finished++
		} else {
			p.counts.Unfinished++
		}
		if wasForced(member.Result) {
			p.counts.Forced++
		}
	}
}

func (p *progress) read() v1.Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts
}
