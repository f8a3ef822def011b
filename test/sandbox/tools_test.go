package sandbox

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyMissingToolsAreBuiltAndProgressIsShown(t *testing.T) {
	var progress strings.Builder
	b := &toolBuild{module: t.TempDir(), dir: filepath.Join(t.TempDir(), "tools"), progress: &progress}
	for name, text := range map[string]string{
		"go.mod":         "module example.com/tools\n\ngo 1.27\n",
		"server/main.go": "package main\n\nfunc main() { println(`" + rand.Text() + "`) }\n",
		"broken/main.go": "package main\n\nfunc main() { misspelt() }\n",
	} {
		path := filepath.Join(b.module, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	store, broken := tool{"store", "./server", "server"}, tool{"broken", "./broken", "broken"}

	require.NoError(t, b.provide([]tool{store}))
	assert.FileExists(t, filepath.Join(b.dir, "store"))
	assert.Contains(t, progress.String(), "package 1 of ")

	progress.Reset()
	require.Error(t, b.provide([]tool{store, broken}))
	assert.Contains(t, progress.String(), "Building broken into")
	assert.Contains(t, progress.String(), "undefined: misspelt")
	assert.Equal(t, []tool{broken}, b.missing([]tool{store, broken}))
}
