package main

import (
	"errors"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// writeArchive writes an OCI image layout as one tar file.
func writeArchive(path string, index v1.ImageIndex, tag name.Tag) error {
	folder, err := os.MkdirTemp("", "fleetsweep-image")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	images, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"org.opencontainers.image.ref.name": tag.TagStr(), "io.containerd.image.name": tag.String()}
	if err := images.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(writeTar(file, func(a *archive) { a.addAll(".", os.DirFS(folder)) }), file.Close())
}
