package kube

import "time"

// skewTolerance is how far a Date header can be off on a server whose clock is right: it is cut to the second, and
// then it travels.
const skewTolerance = 5 * time.Second

// Skew returns how far the server's clock is ahead of this machine's. It is zero for a difference that is too small
// to measure, and before the first answer.
func (r *Reader) Skew() time.Duration {
	now := time.Now()
	if skew := now.Sub(r.cluster.LocalTime(now)); skew.Abs() > skewTolerance {
		return skew
	}
	return 0
}

// Earliest returns now by this machine's clock or by the server's, whichever is earlier. Use it to decide whether a
// date has passed, so that a wrong clock deletes nothing early.
func (r *Reader) Earliest(now time.Time) time.Time { return now.Add(min(r.Skew(), 0)) }
