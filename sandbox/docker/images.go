package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"

	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/internal/system"
)

const (
	defaultImage = "buildpack-deps:stable-scm"
	hostImage    = "host"
	pullSilence  = 2 * time.Minute // a pull that reports nothing for this long has failed
)

// A base is an image before any packages are added.
type base struct {
	name, id string
	mounts   []sandbox.Mount // the machine's programs, for the image "host"
}

func (b *backend) baseImage(ctx context.Context, e *engine, l sandbox.Launch) (base, error) {
	name := l.Spec.Config.Image
	auto := name == "auto"
	if auto {
		name = defaultImage
	}
	if name == hostImage {
		return e.hostBase(ctx, l.Spec)
	}
	found, err := e.ImageInspect(ctx, name)
	if cerrdefs.IsNotFound(err) {
		if auto && b.pullFailed.Load() {
			return e.hostBase(ctx, l.Spec)
		}
		err = e.pull(ctx, name)
		if err == nil {
			found, err = e.ImageInspect(ctx, name)
		} else if auto && runtime.GOOS == "linux" && ctx.Err() == nil {
			b.pullFailed.Store(true)
			l.Warn(fmt.Sprintf(`Could not pull %s, so the sandbox uses image "host": `+
				`this machine's own programs, read-only. The cause: %v`, name, err))
			return e.hostBase(ctx, l.Spec)
		}
	}
	if err != nil {
		return base{}, fmt.Errorf("cannot get the image %s (%w); check [sandbox] image, or try `docker pull %[1]s`",
			name, err)
	}
	return base{name: name, id: found.ID}, nil
}

func (e *engine) pull(ctx context.Context, name string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(pullSilence, func() { cancel(errors.New("the registry stopped answering")) })
	defer silence.Stop()
	progress, err := e.ImagePull(ctx, name, image.PullOptions{})
	if err == nil {
		err = follow(progress, func() { silence.Reset(pullSilence) })
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// follow reads a progress stream to its end. A failure arrives inside it, under status 200.
func follow(progress io.ReadCloser, moved func()) (err error) {
	defer func() { err = errors.Join(err, progress.Close()) }()
	decoder := json.NewDecoder(progress)
	for {
		var message struct{ ErrorDetail *struct{ Message string } }
		err := decoder.Decode(&message)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if message.ErrorDetail != nil {
			return errors.New(message.ErrorDetail.Message)
		}
		moved()
	}
}

// hostBase is an empty root on which the machine's programs are mounted. It
// holds nothing of any home, so all homes share it.
func (e *engine) hostBase(ctx context.Context, spec sandbox.Spec) (base, error) {
	if runtime.GOOS != "linux" {
		return base{}, errors.New(`image "host" works only on Linux; set [sandbox] image = "auto"`)
	}
	mounts, links, err := system.Programs(spec.Home)
	if err != nil {
		return base{}, err
	}
	root, err := emptyRoot(links)
	if err != nil {
		return base{}, err
	}
	tag := fmt.Sprintf("mull-host:%.6x", sha256.Sum256(root))
	_, err = e.ImageInspect(ctx, tag)
	if cerrdefs.IsNotFound(err) {
		err = e.importImage(ctx, tag, root)
	}
	if err != nil {
		return base{}, fmt.Errorf(`cannot make the image "host" (%w); check that Docker has disk space`, err)
	}
	return base{name: hostImage, id: tag, mounts: mounts}, nil
}

func (e *engine) importImage(ctx context.Context, tag string, archive []byte) error {
	source := image.ImportSource{Source: bytes.NewReader(archive), SourceName: "-"}
	progress, err := e.ImageImport(ctx, source, tag, image.ImportOptions{})
	if err != nil {
		return err
	}
	return follow(progress, func() {})
}

func emptyRoot(links []system.Link) ([]byte, error) {
	headers := []*tar.Header{
		{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777},
		{Typeflag: tar.TypeDir, Name: "var/", Mode: 0o755},
		{Typeflag: tar.TypeDir, Name: "var/tmp/", Mode: 0o1777},
	}
	for _, link := range links {
		name := strings.TrimPrefix(link.Path, "/")
		headers = append(headers, &tar.Header{
			Typeflag: tar.TypeSymlink, Name: name, Linkname: link.Target, Mode: 0o777,
		})
	}
	var root bytes.Buffer
	w := tar.NewWriter(&root)
	for _, header := range headers {
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return root.Bytes(), err
}
