package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Limits on a manifest, all its files together.
const (
	manifestMaxBytes   = 64 << 20
	manifestMaxObjects = 20_000
	// manifestMaxField bounds each part of an identity, since aliases can repeat one long text for every object.
	manifestMaxField = 512
)

var manifestKind = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// manifestReader takes the identities out of manifest files.
type manifestReader struct {
	objects []identity
	// bytes and documents count towards the limits. A List is a document, since aliases can repeat it for free.
	bytes     int64
	documents int
}

// readManifest reads a file, or the manifest files in a folder and below. It returns at least one object.
func readManifest(root string) ([]identity, error) {
	files, err := manifestFiles(root)
	if err != nil {
		return nil, err
	}
	var r manifestReader
	for _, name := range files {
		if err := r.readFile(name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(r.objects) == 0 {
		return nil, fmt.Errorf("%s holds no object: give a manifest, or a folder of .yaml, .yml or .json files", root)
	}
	return r.objects, nil
}

func isManifestFile(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func manifestFiles(root string) (files []string, _ error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && isManifestFile(name):
			files = append(files, filepath.Join(root, name))
		}
		return nil
	})
	return files, err
}

func (r *manifestReader) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, manifestMaxBytes-r.bytes+1))
	if err != nil {
		return err
	}
	if r.bytes += int64(len(text)); r.bytes > manifestMaxBytes {
		return fmt.Errorf("the manifest is larger than %d MiB: split it", manifestMaxBytes>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if node := document.Content[0]; node.Tag != "!!null" {
			if err := r.add(node, manifestDocument{}); err != nil {
				return err
			}
		}
	}
}

type manifestDocument struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name      string `yaml:"name"`
		Namespace string `yaml:"namespace"`
	} `yaml:"metadata"`
	Items yaml.Node `yaml:"items"`
}

// add reads an object or a List over the defaults in d: the items of a typed List need not say what they are.
func (r *manifestReader) add(node *yaml.Node, d manifestDocument) error {
	if r.documents++; r.documents > manifestMaxObjects {
		return fmt.Errorf("the manifest has more than %d objects: split it", manifestMaxObjects)
	}
	if node.ShortTag() != "!!map" {
		return fmt.Errorf("line %d: this is not a Kubernetes object", node.Line)
	}
	if err := node.Decode(&d); err != nil {
		return err
	}
	if itemKind, isList := strings.CutSuffix(d.Kind, "List"); isList && (itemKind == "" || d.Items.Kind != 0 && d.Metadata.Name == "") {
		var items []yaml.Node
		if err := d.Items.Decode(&items); err != nil {
			return fmt.Errorf("line %d: the items of a List must be a list", d.Items.Line)
		}
		for i := range items {
			if err := r.add(&items[i], manifestDocument{APIVersion: d.APIVersion, Kind: itemKind}); err != nil {
				return err
			}
		}
		return nil
	}
	id, err := d.identity()
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	r.objects = append(r.objects, id)
	return nil
}

func (d *manifestDocument) identity() (identity, error) {
	if max(len(d.APIVersion), len(d.Kind), len(d.Metadata.Namespace), len(d.Metadata.Name)) > manifestMaxField {
		return identity{}, fmt.Errorf("an apiVersion, kind, namespace or name has at most %d characters", manifestMaxField)
	}
	version, err := schema.ParseGroupVersion(d.APIVersion)
	id := identity{Group: version.Group, Kind: d.Kind, Namespace: d.Metadata.Namespace, Name: d.Metadata.Name}
	switch {
	case version.Group == "kustomize.config.k8s.io":
		return id, errors.New("this is input to kustomize: give the output of kustomize build")
	case err != nil || version.Version == "" || d.Kind == "":
		return id, errors.New("an object needs an apiVersion, such as apps/v1, and a kind")
	// A kind that no cluster could serve would pass for one whose CRD is gone.
	case version.Group == "" && version.Version != "v1", version.Group != "" && len(validation.IsDNS1123Subdomain(version.Group)) > 0:
		return id, fmt.Errorf("the apiVersion %q is not GROUP/VERSION", d.APIVersion)
	case !manifestKind.MatchString(d.Kind):
		return id, fmt.Errorf("%q is not a kind, such as ConfigMap", d.Kind)
	}
	return id, id.check()
}

func (id identity) check() error {
	switch {
	case strings.TrimSpace(id.Name) == "":
		return fmt.Errorf("this %s has no metadata.name, so it cannot be found", id.Kind)
	case len(content.IsPathSegmentName(id.Name)) > 0 || strings.ContainsAny(id.Name, "*{$"):
		return fmt.Errorf("%q is not the name of an object: if this is a template, render it first", id.Name)
	case id.Namespace != "" && len(validation.IsDNS1123Label(id.Namespace)) > 0:
		return fmt.Errorf("%q is not the name of a namespace: if this is a template, render it first", id.Namespace)
	}
	return nil
}
