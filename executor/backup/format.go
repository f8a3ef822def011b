package backup

import (
	"archive/tar"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Suffix ends the name of every archive.
const Suffix = ".backup"

const (
	formatVersion = 1
	headerName    = "fleetsweep-backup.json"
	// partSize is how many bytes of records are collected before they are written as a part.
	partSize = 1 << 20
	// maxPartSize bounds a part that is read, unpacked. It is far above partSize plus the largest object.
	maxPartSize = 64 << 20
)

// Path returns where a run's archive goes: beside its report, and with the end of the run's ID in its name.
func Path(reportPath, run string) string {
	return strings.TrimSuffix(reportPath, filepath.Ext(reportPath)) + "." + run[strings.LastIndex(run, "-")+1:] + Suffix
}

// Record is one object, as it was just before a write.
type Record struct {
	// On is empty for an object on the member.
	On       step.Side `json:"on,omitempty"`
	Group    string    `json:"group"`
	Version  string    `json:"version"`
	Resource string    `json:"resource"`
	Kind     string    `json:"kind"`
	// Edit is nil if the write deletes the object, or takes it along.
	Edit   *Edit          `json:"edit,omitzero"`
	Object jsontext.Value `json:"object"`
}

// NewRecord returns the record of an object that was read whole.
func NewRecord(side step.Side, o *kube.Object, edit *Edit) *Record {
	r := &Record{Group: o.Resource.Group, Version: o.Resource.Version, Resource: o.Resource.Name, Kind: o.Resource.Kind, Edit: edit, Object: o.Body()}
	if side == step.Hub {
		r.On = side
	}
	return r
}

func (r *Record) resource() kube.Resource {
	return kube.Resource{Group: r.Group, Version: r.Version, Name: r.Resource, Kind: r.Kind}
}

// Edit is a write that changes an object. It is empty for an object that only loses an owner.
type Edit struct {
	// Finalizers are removed.
	Finalizers []string `json:"finalizers,omitempty"`
	// Labels and Annotations are set.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Enable names the fields of the spec that are set to true.
	Enable []string `json:"enable,omitempty"`
}

// header is the only entry that is not encrypted.
type header struct {
	Version int       `json:"version"`
	Run     string    `json:"run"`
	Expires time.Time `json:"expires"`
}

func readHeader(entries *tar.Reader) (h header, _ error) {
	entry, err := entries.Next()
	if err != nil {
		return h, err
	}
	if entry.Name != headerName {
		return h, errors.New("it does not start with " + headerName)
	}
	if err := json.UnmarshalRead(io.LimitReader(entries, partSize), &h); err != nil {
		return h, err
	}
	if h.Version != formatVersion {
		return h, fmt.Errorf("it has format %d, which needs another release of fleetsweep", h.Version)
	}
	return h, nil
}

// folderOf returns the folder, within an archive, of a member's parts.
func folderOf(member string) string { return "cluster=" + url.PathEscape(member) }
