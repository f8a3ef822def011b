package result

// Cause is the machine-readable reason for a member's or an object's outcome. A policy may add its own.
type Cause string

// Why an object is left.
const (
	CauseKeepMark        Cause = "keep-mark"
	CauseSystemNamespace Cause = "system-namespace"
	CauseOwnAccess       Cause = "own-access"
	CausePolicy          Cause = "policy"
	CauseGuard           Cause = "guard"
	CauseGuardError      Cause = "guard-error"
	CauseUnplanned       Cause = "unplanned"
	CauseCascade         Cause = "cascade-kept"
	CauseInUse           Cause = "needed-by-kept"
	CauseBackend         Cause = "backend-in-use"
	CauseCRDInstances    Cause = "crd-has-instances"
)

// Why an object does not go.
const (
	CauseFinalizer         Cause = "finalizer"
	CauseTerminating       Cause = "terminating"
	CauseWebhookDenied     Cause = "webhook-denied"
	CauseWebhookDead       Cause = "webhook-dead"
	CauseWebhookFailing    Cause = "webhook-failing"
	CauseAPIService        Cause = "apiservice-unavailable"
	CauseConversion        Cause = "conversion-webhook"
	CauseNamespaceContents Cause = "namespace-contents"
	CauseClaimInUse        Cause = "claim-in-use"
	CauseDependent         Cause = "dependent"
	CauseRecreated         Cause = "recreated"
	CauseConflict          Cause = "conflict"
	CauseForbidden         Cause = "forbidden"
)

// Why a member is not reached.
const (
	CauseNoCredentials      Cause = "credentials-missing"
	CauseBadCredentials     Cause = "credentials-invalid"
	CauseUnsafeCredentials  Cause = "credentials-unsafe"
	CauseRefusedCredentials Cause = "credentials-refused"
	CauseNoConnection       Cause = "connection-failed"
	CauseNoAnswer           Cause = "no-answer"
	CauseUntrustedServer    Cause = "certificate-untrusted"
)

// Why a member is passed over or stopped.
const (
	CauseProtected      Cause = "protected"
	CauseHub            Cause = "hub"
	CauseNotEligible    Cause = "not-eligible"
	CauseNotSelected    Cause = "not-selected"
	CauseNotApproved    Cause = "not-approved"
	CauseNotice         Cause = "notice"
	CauseWrongCluster   Cause = "wrong-cluster"
	CauseNoClusterID    Cause = "cluster-id-unreadable"
	CauseMaxObjects     Cause = "max-objects"
	CauseMaxFailures    Cause = "max-failures"
	CauseWaveFailed     Cause = "wave-failed"
	CauseInterrupted    Cause = "interrupted"
	CauseTimeout        Cause = "timeout"
	CauseJournal        Cause = "journal"
	CauseInventory      Cause = "inventory-unreadable"
	CauseHubUnreachable Cause = "hub-unreachable"
	CauseBypassInPlace  Cause = "bypass-in-place"
	CauseError          Cause = "error"
)
