package kube

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/rs/zerolog"
)

// Recover turns a panic into an error. Defer it in each goroutine that works for a member: a defect must not end the
// process while that member, or another, has a webhook bypassed.
func Recover(ctx context.Context, err *error) {
	if defect := recover(); defect != nil {
		zerolog.Ctx(ctx).Error().Bytes("stack", debug.Stack()).Msgf("panic: %v", defect)
		*err = fmt.Errorf("internal error, please report it with the log: %v", defect)
	}
}
