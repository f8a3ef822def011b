package diagnose

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Explain turns an error into an outcome, a cause, and one sentence with the next step.
func Explain(err error) *result.Stop {
	if stop, ok := errors.AsType[*result.Stop](err); ok {
		return stop
	}
	explain := func(outcome result.Outcome, cause result.Cause, advice string) *result.Stop {
		return &result.Stop{Outcome: outcome, Cause: cause, Message: Clip(err.Error()) + advice}
	}
	request, _ := errors.AsType[*kube.Error](err)
	_, unavailable := errors.AsType[*kube.APIServiceError](err)
	_, conversion := errors.AsType[*kube.ConversionError](err)
	switch {
	// The hub is the only cluster that has a name. Its fault must not read as the member's.
	case request != nil && request.Cluster != "" && (kube.IsConnectionFailure(err) || apierrors.IsUnauthorized(err)):
		return explain(result.Failed, result.CauseHubUnreachable, "; check that "+request.Cluster+" is up and accepts your credentials, and retry")
	case errors.Is(err, kube.ErrNoCredentials):
		return explain(result.Unreachable, result.CauseNoCredentials, "")
	case errors.Is(err, kube.ErrBadCredentials):
		return explain(result.Unreachable, result.CauseBadCredentials, "")
	case errors.Is(err, kube.ErrUnsafeCredentials):
		return explain(result.Unreachable, result.CauseUnsafeCredentials, "")
	case errors.Is(err, kube.ErrOtherCluster):
		return explain(result.Blocked, result.CauseWrongCluster, "; point them back, or start a new run")
	case unavailable:
		return explain(result.Failed, result.CauseAPIService, "; bring its backend back, or delete the APIService")
	case conversion:
		return explain(result.Failed, result.CauseConversion, "; bring that webhook back, or serve the storage version")
	case apierrors.IsUnauthorized(err):
		return result.Stopf(result.Unreachable, result.CauseRefusedCredentials, "the server refuses the credentials (401); renew them, and retry")
	case request != nil && kube.IsDenied(err):
		return result.Stopf(result.Failed, result.CauseForbidden, "no permission to %s; grant it, and retry", request.Request())
	case kube.IsUntrusted(err):
		return explain(result.Unreachable, result.CauseUntrustedServer, "; correct the address or the CA in the credentials")
	case kube.IsTimeout(err):
		return explain(result.Unreachable, result.CauseNoAnswer, "; check that the cluster is up, and retry")
	case kube.IsConnectionFailure(err):
		return explain(result.Unreachable, result.CauseNoConnection, "; check that the cluster is up, and retry")
	case request != nil && kube.IsServerFault(err):
		return explain(result.Failed, result.CauseError, "; check the API server, and retry")
	default:
		return explain(result.Failed, result.CauseError, "")
	}
}
