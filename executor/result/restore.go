package result

// Restored is the outcome of a member in which a restore brought back all that it was to.
const Restored Outcome = "restored"

// The outcomes of an object in a restore, besides planned, blocked, stuck and pending.
const (
	ObjectRestored ObjectOutcome = "restored" // created again, or its change was reverted
	ObjectExists   ObjectOutcome = "exists"   // it is there, and was left as it is
	ObjectOmitted  ObjectOutcome = "omitted"  // not restored, on purpose
)

// What a restore does to an object. It stands in the place of the object's step.
const (
	StepCreate = "create"
	StepRevert = "revert"
)

// Why an object is omitted from a restore.
const (
	CauseNotIncluded    Cause = "not-included"
	CauseOwnerGone      Cause = "owner-gone"
	CauseStorageDeleted Cause = "storage-deleted"
	CauseDeletedSince   Cause = "deleted-since"
)

// CauseBackup stops a member whose objects cannot be saved, or read from their archive.
const CauseBackup Cause = "backup"
