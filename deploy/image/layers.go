package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// nonRoot is the ID of the image's user and group, as in the chart.
	nonRoot     = 65532
	home        = "home/nonroot"
	programPath = "usr/local/bin/fleetsweep"
)

// epoch is the time of every file, so that a build can be reproduced.
var epoch = time.Unix(0, 0).UTC()

// baseLayer has what is the same on every platform: a user, CA certificates and time zones.
func baseLayer(zoneinfo string) (v1.Layer, error) {
	zones, err := zip.OpenReader(zoneinfo)
	if err != nil {
		return nil, err
	}
	defer zones.Close()
	return newLayer(func(a *archive) {
		a.add(tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}, nil)
		a.add(tar.Header{Typeflag: tar.TypeDir, Name: home, Mode: 0o700, Uid: nonRoot, Gid: nonRoot}, nil)
		a.addFile("etc/passwd", fmt.Appendf(nil, "root:x:0:0::/root:/sbin/nologin\nnonroot:x:%d:%[1]d::/%s:/sbin/nologin\n", nonRoot, home))
		a.addFile("etc/group", fmt.Appendf(nil, "root:x:0:\nnonroot:x:%d:\n", nonRoot))
		a.addFile("etc/ssl/certs/ca-certificates.crt", certificates())
		a.addAll("usr/share/zoneinfo", zones)
	})
}

// certificates returns Mozilla's roots. A PEM file cannot say that a root is trusted only in part, so those are left out.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

func programLayer(binary string) (v1.Layer, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	return newLayer(func(a *archive) { a.add(tar.Header{Name: programPath, Mode: 0o755}, content) })
}

func newLayer(fill func(*archive)) (v1.Layer, error) {
	var content bytes.Buffer
	if err := writeTar(&content, fill); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// archive writes a tar file, with each file's parent folders before it. It keeps its errors for the end.
type archive struct {
	out   *tar.Writer
	added map[string]bool
	err   error
}

func writeTar(w io.Writer, fill func(*archive)) error {
	a := &archive{out: tar.NewWriter(w), added: map[string]bool{".": true}}
	fill(a)
	return errors.Join(a.err, a.out.Close())
}

func (a *archive) add(header tar.Header, content []byte) {
	if parent := path.Dir(header.Name); !a.added[parent] {
		a.add(tar.Header{Typeflag: tar.TypeDir, Name: parent, Mode: 0o755}, nil)
	}
	a.added[header.Name], header.Size, header.ModTime = true, int64(len(content)), epoch
	if a.err == nil {
		a.err = a.out.WriteHeader(&header)
	}
	if a.err == nil {
		_, a.err = a.out.Write(content)
	}
}

func (a *archive) addFile(name string, content []byte) {
	a.add(tar.Header{Name: name, Mode: 0o644}, content)
}

func (a *archive) addAll(folder string, files fs.FS) {
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		a.addFile(path.Join(folder, name), content)
		return err
	})
	a.err = errors.Join(a.err, err)
}
