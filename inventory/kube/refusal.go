package kube

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsChanged reports whether a write failed only because its object had changed, or gone, since it was read.
func IsChanged(err error) bool {
	return !isAdmission(err) && (apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, errChanged))
}

var errChanged = errors.New("the object has changed")

// FailedCall returns the error with which the server refuses a write when its call to a webhook fails.
func FailedCall(webhook string) error {
	return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: it has no backend", webhook))
}
