package step

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MaxUnpackedBytes bounds a packed document.
const MaxUnpackedBytes = 64 << 20

// Creation is an object that a step creates. A Job or a Pod has to succeed before the next one is created.
type Creation struct {
	// Resource is the plural, with its group. Version and Kind are those of the manifest.
	Resource  string `json:"resource"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// From says where its manifest is. A step never holds one, since steps go into reports.
	From Source `json:"from"`
	// Replace deletes an object of that name first. Without it, a Job or a Pod of that name blocks, and any other object
	// is used as it is.
	Replace bool `json:"replace,omitempty"`
	// DeleteOnSuccess deletes it, if it has succeeded, when the step ends.
	DeleteOnSuccess bool `json:"deleteOnSuccess,omitempty"`
	// DeleteOnFailure deletes it if it fails.
	DeleteOnFailure bool `json:"deleteOnFailure,omitempty"`
}

// Target selects the object.
func (c *Creation) Target() Target {
	return Target{Resource: c.Resource, Version: c.Version, Kind: c.Kind, Objects: []ObjectRef{{Namespace: c.Namespace, Name: c.Name}}}
}

// Source points at a manifest in a packed document, which a Secret or a ConfigMap holds.
type Source struct {
	// Resource is secrets or configmaps.
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
	// Digest is that of the whole document, so that only what was planned is created.
	Digest string `json:"digest"`
	// Path is the JSONPath of the manifest's text in the document.
	Path string `json:"path"`
}

// ErrSourceChanged says that a document is not the one that a step was made from.
var ErrSourceChanged = errors.New("it has changed since the plan")

// Manifest returns the text that the source points at, given the data of its Secret or ConfigMap as the API serves it.
func (s *Source) Manifest(data map[string]string) (string, error) {
	if Digest(data[s.Key]) != s.Digest {
		return "", ErrSourceChanged
	}
	document, err := Unpack(data[s.Key], s.Resource == "secrets")
	if err != nil {
		return "", err
	}
	var content Content
	if utiljson.Unmarshal(document, &content) != nil {
		return "", errors.New("it is not JSON")
	}
	return Record(map[string]string{s.Key: s.Path}, content)[s.Key], nil
}

// Digest returns the digest of a packed document.
func Digest(packed string) string {
	sum := sha256.Sum256([]byte(packed))
	return hex.EncodeToString(sum[:])
}

// Unpack reads a document that is in base64, and may be compressed with gzip. A Secret adds a base64 of its own.
// No error quotes the document.
func Unpack(packed string, inSecret bool) ([]byte, error) {
	document, err := base64.StdEncoding.DecodeString(packed)
	if err == nil && inSecret {
		document, err = base64.StdEncoding.AppendDecode(nil, document)
	}
	if err != nil || !bytes.HasPrefix(document, []byte{0x1f, 0x8b}) {
		return document, err
	}
	compressed, err := gzip.NewReader(bytes.NewReader(document))
	if err != nil {
		return nil, err
	}
	if document, err = io.ReadAll(io.LimitReader(compressed, MaxUnpackedBytes+1)); len(document) > MaxUnpackedBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxUnpackedBytes>>20)
	}
	return document, err
}

func (v *validator) creation(c *Creation, path *field.Path) {
	v.target(new(c.Target()), path)
	oneOf(v, c.From.Resource, path.Child("from", "resource"), "secrets", "configmaps")
	if _, err := parsePath(c.From.Path); err != nil {
		v.add(field.Invalid(path.Child("from", "path"), c.From.Path, err.Error()))
	}
}
