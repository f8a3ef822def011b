package main

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// buildIndex returns an index with an image for each OS/ARCH=BINARY.
func buildIndex(binaries []string, zones, version string) (v1.ImageIndex, error) {
	base, err := baseLayer(zones)
	if err != nil {
		return nil, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, argument := range binaries {
		text, binary, _ := strings.Cut(argument, "=")
		platform, err := v1.ParsePlatform(text)
		if err != nil {
			return nil, err
		}
		if err := checkBinary(binary, platform); err != nil {
			return nil, fmt.Errorf("%s: %w", argument, err)
		}
		image, err := buildImage(base, binary, platform, version)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Platform: platform})
	}
	return index, nil
}

// checkBinary refuses a binary that could not start in the image.
func checkBinary(path string, platform *v1.Platform) error {
	machine, known := machines[platform.Architecture]
	if platform.OS != "linux" || !known {
		return fmt.Errorf("there is no image for %s: use linux/amd64 or linux/arm64", platform)
	}
	binary, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer binary.Close()
	if binary.Machine != machine {
		return fmt.Errorf("the binary is for %s", binary.Machine)
	}
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return fmt.Errorf("the binary needs shared libraries, and the image has none: build %s with CGO_ENABLED=0", path)
	}
	return nil
}

func buildImage(base v1.Layer, binary string, platform *v1.Platform, version string) (v1.Image, error) {
	program, err := programLayer(binary)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + programPath},
			User:       fmt.Sprintf("%d:%[1]d", nonRoot),
			Env:        []string{"PATH=/usr/local/bin:/usr/local/plugins", "HOME=/" + home},
			WorkingDir: "/" + home,
			Labels:     map[string]string{"org.opencontainers.image.title": "fleetsweep", "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, base, program)
}
