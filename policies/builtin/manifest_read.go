package builtin

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Limits on a manifest, all its files together.
const (
	manifestMaxBytes   = 64 << 20
	manifestMaxObjects = 20_000
	manifestMaxField   = 512
)

var manifestKind = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)

// manifestReader takes the identities out of manifest files.
type manifestReader struct {
	objects []identity
	bytes   int64
}

// readManifest reads a file, or the manifest files in a folder and below. It returns at least one object.
func readManifest(root string) ([]identity, error) {
	var r manifestReader
	err := r.readPath(root, true)
	return r.objects, err
}

// ManifestEntry names one object of a manifest.
type ManifestEntry = identity

// ListManifests returns the objects in files and folders, as kubectl's -f finds them: the path - is stdin, and the
// folders in a folder are read only if recursive is set. Each path must hold an object.
func ListManifests(paths []string, recursive bool, stdin io.Reader) ([]ManifestEntry, error) {
	var r manifestReader
	for _, path := range paths {
		var err error
		if path == "-" {
			err = r.readStdin(stdin)
		} else {
			err = r.readPath(path, recursive)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.objects, nil
}

func (r *manifestReader) readStdin(stdin io.Reader) error {
	earlier := len(r.objects)
	if err := r.read(stdin); err != nil {
		return fmt.Errorf("stdin: %w", err)
	}
	if len(r.objects) == earlier {
		return errors.New("stdin holds no object: pipe a manifest in")
	}
	return nil
}

func (r *manifestReader) readPath(root string, recursive bool) error {
	files, err := manifestFiles(root)
	if err != nil {
		return err
	}
	earlier := len(r.objects)
	for _, name := range files {
		if !recursive && name != root && filepath.Dir(name) != filepath.Clean(root) {
			continue
		}
		if err := r.readFile(name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(r.objects) == earlier {
		return fmt.Errorf("%s holds no object: give a manifest, or a folder of .yaml, .yml or .json files", root)
	}
	return nil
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
	return r.read(file)
}

func (r *manifestReader) read(in io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), manifestMaxBytes-r.bytes+1))
	if err != nil {
		return err
	}
	if r.bytes += int64(len(text)); r.bytes > manifestMaxBytes {
		return fmt.Errorf("the manifest is larger than %d MiB: split it", manifestMaxBytes>>20)
	}
	// Files that were joined each bring their own byte-order mark. YAML ends a line at a lone CR too, but kubectl's
	// decoder sees no --- after one, and would drop the other documents.
	return decodeManifest(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(text)), r.add)
}

func (r *manifestReader) add(o *manifestObject) error {
	if len(r.objects) == manifestMaxObjects {
		return fmt.Errorf("the manifest has more than %d objects: split it", manifestMaxObjects)
	}
	if err := o.check(); err != nil {
		return err
	}
	r.objects = append(r.objects, o.identity())
	return nil
}

// check refuses what no cluster could hold. Such an object would pass for one that is gone.
func (o *manifestObject) check() error {
	if max(len(o.APIVersion), len(o.Kind), len(o.Metadata.Namespace), len(o.Metadata.Name)) > manifestMaxField {
		return fmt.Errorf("an apiVersion, kind, namespace or name has at most %d characters", manifestMaxField)
	}
	switch version, err := schema.ParseGroupVersion(o.APIVersion); {
	case version.Group == "kustomize.config.k8s.io":
		return errors.New("this is input to kustomize: give the output of kustomize build")
	case err != nil || version.Version == "" || o.Kind == "":
		return errors.New("an object needs an apiVersion, such as apps/v1, and a kind")
	case version.Group == "" && version.Version != "v1", version.Group != "" && len(validation.IsDNS1123Subdomain(version.Group)) > 0:
		return fmt.Errorf("the apiVersion %q is not GROUP/VERSION", o.APIVersion)
	case !manifestKind.MatchString(o.Kind):
		return fmt.Errorf("%q is not a kind, such as ConfigMap", o.Kind)
	}
	return o.identity().check()
}

func (id identity) check() error {
	switch {
	case strings.TrimSpace(id.Name) == "":
		return fmt.Errorf("this %s has no metadata.name, so it cannot be found", id.Kind)
	case len(content.IsPathSegmentName(id.Name)) > 0 || strings.ContainsAny(id.Name, "*{$"):
		return fmt.Errorf("%q is not the name of an object: if this is a template, render it first", id.Name)
	case id.Namespace != "" && len(validation.IsDNS1123Label(id.Namespace)) > 0:
		return fmt.Errorf("%q is not the name of a namespace: use lower-case letters, digits and -; if this is a template, render it first", id.Namespace)
	}
	// No object of a built-in kind could have some names, and so this one would pass for one that is gone.
	target := step.Target{Resource: guessResource(id).String(), Names: []string{id.Name}}
	if resource := step.ParseResource(target.Resource); step.IsBuiltIn(resource) {
		if errs := new(step.Step{Name: "manifest", Delete: []step.Target{target}}).Validate(nil); len(errs) > 0 {
			return fmt.Errorf("%s %q: %s", id.Kind, id.Name, errs[0].Detail)
		}
	}
	return nil
}
