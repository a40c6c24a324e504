package docker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"

	"github.com/mull-agent/mull/sandbox"
)

// An image with maxLayers layers is built again from its base. Each install adds
// a layer, and Docker allows about 125.
const maxLayers = 60

// packageTag names the image that is a base plus packages, so that a change to
// either shows as a missing image.
func packageTag(spec sandbox.Spec, from base, packages []string) string {
	return fmt.Sprintf("mull-%s:%.6x", spec.ID(), sha256.Sum256([]byte(from.id+" "+strings.Join(packages, " "))))
}

func (b *backend) Install(ctx context.Context, l sandbox.Launch, have []string) (err error) {
	e, err := dial(ctx, b.owner)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	from, err := b.baseImage(ctx, e, l)
	if err != nil {
		return err
	}
	if from.name == hostImage {
		return errors.New(`image "host" is this machine's own programs, read-only, so it cannot take packages; ` +
			`the owner can install them on the machine, or set [sandbox] image to a Debian image`)
	}
	parent := from.id
	previous := packageTag(l.Spec, from, have)
	if found, err := e.ImageInspect(ctx, previous); err == nil {
		if slices.Equal(have, l.Packages) {
			return nil
		}
		if len(found.RootFS.Layers) < maxLayers {
			parent = found.ID
		}
	}
	return e.build(ctx, l, parent, packageTag(l.Spec, from, l.Packages))
}

// withPackages returns the image to run, and rebuilds it if it is missing. A
// sandbox without its packages is better than none, so a failure is a warning.
func (e *engine) withPackages(ctx context.Context, from base, l sandbox.Launch) string {
	if len(l.Packages) == 0 {
		return from.id
	}
	if from.name == hostImage {
		l.Warn(`The added packages are missing, because image "host" cannot take them. ` +
			`Use a Debian image to get them back.`)
		return from.id
	}
	tag := packageTag(l.Spec, from, l.Packages)
	_, err := e.ImageInspect(ctx, tag)
	if cerrdefs.IsNotFound(err) {
		err = e.build(ctx, l, from.id, tag)
	}
	if err != nil {
		if ctx.Err() == nil {
			l.Warn("The added packages are missing until the sandbox next starts: " + err.Error())
		}
		return from.id
	}
	// An image that a container still uses is left for the next start.
	err = e.removeImages(ctx, l.Spec, tag)
	if err != nil && !cerrdefs.IsConflict(err) {
		l.Warn("Could not remove this home's old images: " + err.Error())
	}
	return tag
}

// build installs as root, in a container that sees nothing of the home.
func (e *engine) build(ctx context.Context, l sandbox.Launch, parent, tag string) error {
	config, host := e.settings(l, parent)
	config.User = "0:0"
	notTheGuest := func(m sandbox.Mount) bool { return m.Path != sandbox.GuestPath }
	id, pipe, err := e.runGuest(ctx, l, config, host, slices.DeleteFunc(slices.Clone(l.Mounts), notTheGuest))
	if err != nil {
		return err
	}
	return l.Provision(ctx, pipe, func() error {
		if _, err := e.ContainerCommit(ctx, id, container.CommitOptions{Reference: tag}); err != nil {
			return fmt.Errorf("cannot save the image (%w); check that Docker has disk space", err)
		}
		return nil
	})
}

func (b *backend) Reset(ctx context.Context, l sandbox.Launch) error {
	e, err := dial(ctx, b.owner)
	if err != nil {
		return err
	}
	return errors.Join(e.sweep(ctx, l.Spec), e.removeImages(ctx, l.Spec, ""), e.Close())
}

// removeImages removes a home's own images, all but the one named keep.
func (e *engine) removeImages(ctx context.Context, spec sandbox.Spec, keep string) error {
	found, err := e.ImageList(ctx, image.ListOptions{Filters: ofHome(spec)})
	for _, summary := range found {
		for _, tag := range summary.RepoTags {
			// Podman puts "localhost/" in front.
			ours := strings.Contains(tag, "mull-"+spec.ID()+":")
			kept := keep != "" && strings.HasSuffix(tag, keep)
			if ours && !kept {
				_, failed := e.ImageRemove(ctx, tag, image.RemoveOptions{PruneChildren: true})
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}
