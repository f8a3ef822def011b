package inventory

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// files is a folder with a kubeconfig for each member. A member is named as its file is, extension included,
// so that its name does not depend on what else is in the folder.
type files string

func openFiles(settings Settings) (_ Source, where string, _ error) {
	return files(settings.folder()), "kubeconfig files in " + settings.folder(), nil
}

func (dir files) List(ctx context.Context) ([]Member, error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		// Stat follows links, which is what a mounted Secret is made of. A dangling one is a broken entry.
		info, err := os.Stat(filepath.Join(string(dir), entry.Name()))
		if !strings.HasPrefix(entry.Name(), ".") && (err != nil || info.Mode().IsRegular()) {
			names = append(names, entry.Name())
		}
	}
	return named{names: names}.List(ctx)
}

func (dir files) Load(_ context.Context, m Member) (Entry, error) {
	path := filepath.Join(string(dir), m.Name)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || filepath.Base(path) != m.Name {
		return Entry{}, ErrGone
	}
	local, err := kube.LoadLocal(path)
	if err != nil {
		return localEntry(m.Name, nil, err), nil
	}
	config, _, err := local.RESTConfig("")
	return localEntry(m.Name, config, err), nil
}
