package chaos

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// archives reads the backups in a home folder by their documented format, and with none of the product's code.
type archives struct {
	t    sandbox.T
	home string
	// read has the parts that have been read, and saved their objects.
	read  []string
	saved []metav1.ObjectMeta
}

// have reports whether an object is on disk now. With exactly, it has to be that very version.
func (a *archives) have(o *sandbox.Object, exactly bool) bool {
	found := func() bool {
		return slices.ContainsFunc(a.saved, func(saved metav1.ObjectMeta) bool {
			return saved.UID == o.GetUID() && (!exactly || saved.ResourceVersion == o.GetResourceVersion())
		})
	}
	if found() {
		return true
	}
	paths, err := filepath.Glob(filepath.Join(a.home, "*.backup"))
	sandbox.Must(a.t, err)
	for _, path := range paths {
		a.readArchive(path)
	}
	return found()
}

// readArchive stops at a part that is still being written, or that a kill has cut short.
func (a *archives) readArchive(path string) {
	data, err := os.ReadFile(path)
	sandbox.Must(a.t, err)
	for entries := tar.NewReader(bytes.NewReader(data)); ; {
		entry, err := entries.Next()
		if err != nil {
			return
		}
		name := path + "/" + entry.Name
		if !strings.HasSuffix(name, ".age") || slices.Contains(a.read, name) {
			continue
		}
		if sealed, err := io.ReadAll(entries); err == nil {
			a.read = append(a.read, name)
			a.readPart(sealed)
		}
	}
}

func (a *archives) readPart(sealed []byte) {
	key, err := os.ReadFile(filepath.Join(a.home, ".config", "fleetsweep", "backup.key"))
	sandbox.Must(a.t, err)
	identities, err := age.ParseIdentities(bytes.NewReader(key))
	sandbox.Must(a.t, err)
	compressed, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	sandbox.Must(a.t, err)
	lines, err := gzip.NewReader(compressed)
	sandbox.Must(a.t, err)
	for records := json.NewDecoder(lines); records.More(); {
		var record struct{ Object metav1.PartialObjectMetadata }
		sandbox.Must(a.t, records.Decode(&record))
		a.saved = append(a.saved, record.Object.ObjectMeta)
	}
}
