package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// standIn writes the headers of an executable. The end-to-end tests run an image with the real program.
func standIn(t *testing.T, machine elf.Machine, segment elf.ProgType) string {
	var content bytes.Buffer
	require.NoError(t, binary.Write(&content, binary.LittleEndian, struct {
		elf.Header64
		Segment elf.Prog64
	}{elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1,
	}, elf.Prog64{Type: uint32(segment)}}))
	path := filepath.Join(t.TempDir(), "fleetsweep")
	require.NoError(t, os.WriteFile(path, content.Bytes(), 0o600))
	return path
}

// build returns the archive.
func build(t *testing.T, args ...string) ([]byte, error) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	zones, output := filepath.Join(strings.TrimSpace(string(root)), "lib/time/zoneinfo.zip"), filepath.Join(t.TempDir(), "image.tar")
	if err := run(slices.Concat([]string{"-zoneinfo", zones, "-o", output}, args)); err != nil {
		return nil, err
	}
	return os.ReadFile(output)
}

func TestBothPlatformsArePushedAndTheBuildIsReproducible(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference := server.Listener.Addr().String() + "/tools/fleetsweep:1.2.3"
	args := []string{"-name", reference, "linux/amd64=" + standIn(t, elf.EM_X86_64, elf.PT_LOAD), "linux/arm64=" + standIn(t, elf.EM_AARCH64, elf.PT_LOAD)}

	first, err := build(t, args...)
	require.NoError(t, err)
	second, err := build(t, append([]string{"-push"}, args...)...)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(first, second))

	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	pushed, err := remote.Index(tag)
	require.NoError(t, err)
	require.NoError(t, validate.Index(pushed))
	manifest, err := pushed.IndexManifest()
	require.NoError(t, err)
	require.Len(t, manifest.Manifests, 2)
	assert.Equal(t, "linux/arm64", manifest.Manifests[1].Platform.String())
}

func TestABinaryThatCouldNotStartIsRefused(t *testing.T) {
	for argument, want := range map[string]string{
		"linux/amd64=" + standIn(t, elf.EM_X86_64, elf.PT_INTERP): "needs shared libraries",
		"linux/arm64=" + standIn(t, elf.EM_X86_64, elf.PT_LOAD):   "is for EM_X86_64",
		"darwin/arm64=" + standIn(t, elf.EM_AARCH64, elf.PT_LOAD): "no image for darwin/arm64",
	} {
		_, err := build(t, "-name", "fleetsweep:1", argument)
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyANameWithARegistryCanBePushed(t *testing.T) {
	for reference, want := range map[string]bool{"fleetsweep:1": false, "team/fleetsweep:1": false, "127.0.0.1:5000/fleetsweep:1": true} {
		assert.Equal(t, want, namesRegistry(reference), reference)
	}
}
