// Image builds fleetsweep's OCI image from binaries that are already built. It needs no container engine and no base
// image, and the same inputs give the same bytes. `make image` runs it.
//
// It is a module of its own, to keep its dependencies out of the product's.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal("image: ", err)
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("image [flags] OS/ARCH=BINARY...", flag.ExitOnError)
	reference := flags.String("name", "", "the image's REPOSITORY:TAG")
	zones := flags.String("zoneinfo", "", "the file lib/time/zoneinfo.zip of a Go installation")
	output := flags.String("o", "", "the OCI archive to write")
	push := flags.Bool("push", false, "also push the image, with the credentials of docker login or podman login")
	_ = flags.Parse(args) // It exits on an error.
	if *zones == "" || *output == "" || flags.NArg() == 0 {
		return errors.New("give -name, -zoneinfo, -o and at least one OS/ARCH=BINARY")
	}
	tag, err := name.NewTag(*reference)
	if err != nil {
		return fmt.Errorf("-name: %w", err)
	}
	if *push && !namesRegistry(*reference) {
		return fmt.Errorf("%s names no registry to push to: write it as REGISTRY/PATH:TAG", *reference)
	}

	index, err := buildIndex(flags.Args(), *zones, tag.TagStr())
	if err != nil {
		return err
	}
	if err := writeArchive(*output, index, tag); err != nil {
		return err
	}
	if *push {
		if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return err
		}
	}
	digest, err := index.Digest()
	log.Printf("%s@%s", *reference, digest)
	return err
}

// namesRegistry is false for a short name, which would stand for somebody else's repository in a public registry.
func namesRegistry(reference string) bool {
	_, err := name.NewTag(reference, name.StrictValidation)
	return err == nil
}
