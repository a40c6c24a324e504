package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/picture"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxPictures is the most that one message shows.
	maxPictures = 20
	// smallestSide is as far as a picture is scaled down to make room for others.
	smallestSide = 512
)

func isPicture(f event.File) bool {
	unsniffed := []string{".heic", ".heif", ".avif", ".tif", ".tiff"}
	return strings.HasPrefix(f.Type, "image/") || slices.Contains(unsniffed, strings.ToLower(path.Ext(f.Name)))
}

// pictures returns a message's pictures, scaled to share a quarter of the prompt, and the list
// of all its files. In the list, a picture that is not shown says why, and how to see it.
func (b *Builder) pictures(files []event.File) (shown []*model.Image, list string) {
	room := b.settings.Tokens / 4
	left := len(slices.DeleteFunc(slices.Clone(files), func(f event.File) bool { return !isPicture(f) }))
	for _, f := range files {
		if !isPicture(f) {
			list += fileLine(f, "")
			continue
		}
		if !b.settings.Vision {
			list += fileLine(f, "; a picture, not shown, since your model cannot see; a program can read its text")
			continue
		}
		look := "`mull look " + text.Line(cmp.Or(f.Path, f.Name), 300) + "`"
		side := max(picture.SideFor(room/left), smallestSide)
		left--
		p, err := b.fitPicture(f, side)
		switch {
		case err != nil:
			list += fileLine(f, fmt.Sprintf("; a picture, not shown: %v; `mull look` can show a mended copy", err))
			continue
		case p.Tokens() > room || len(shown) == maxPictures:
			list += fileLine(f, "; a picture, not shown for lack of room; "+look+" shows it")
			continue
		case p.Scaled && side < picture.MaxSide:
			list += fileLine(f, "; shown small; "+look+" shows it larger")
		default:
			list += fileLine(f, "")
		}
		shown = append(shown, &model.Image{MediaType: p.MediaType, Data: p.Data})
		room -= p.Tokens()
	}
	return shown, list
}

func (b *Builder) fitPicture(f event.File, side int) (picture.Picture, error) {
	blob, err := b.k.Stream.OpenBlob(f.Blob)
	if err != nil {
		return picture.Picture{}, err
	}
	p, err := picture.Fit(blob, side)
	return p, errors.Join(err, blob.Close())
}
