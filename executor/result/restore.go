package result

import "maps"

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
	CauseOwnerOmitted   Cause = "owner-omitted"
	CauseOwnerGone      Cause = "owner-gone"
	CauseStorageDeleted Cause = "storage-deleted"
	CauseDeletedSince   Cause = "deleted-since"
)

// CauseBackup stops a member whose objects cannot be saved, or read from their archive.
const CauseBackup Cause = "backup"

// AddBackups counts more parts in the member's archives. Copies of the record stay as they are.
func (c *Cluster) AddBackups(parts map[string]int) {
	if len(parts) == 0 {
		return
	}
	all := maps.Clone(parts)
	for run, n := range c.Backups {
		all[run] = max(all[run], n)
	}
	c.Backups = all
}
