package pages

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/tools/preview"
)

// previewLife is how long a preview lasts that the owner opens from a folder.
const previewLife = 2 * time.Hour

// shownPreview is an app or a site that the agent has put up for someone to open.
type shownPreview struct {
	preview.Preview
	Name string
	// Open is its address if the viewer may open it, and Files that of its folder if that can be browsed.
	Open, Files string
}

func (v *request) describePreview(p preview.Preview) shownPreview {
	shown := shownPreview{Preview: p, Name: "An app on port " + p.Of}
	if path.IsAbs(p.Of) {
		shown.Name = v.home.Scrub(path.Base(p.Of))
		if at, ok := v.fromSandbox(p.Of); ok {
			shown.Files = at.Address()
		}
	}
	if p.For == "" || p.For == v.Handle {
		shown.Open = preview.LinkPath + p.ID
	}
	return shown
}

func (v *request) openPreviews() (shown []shownPreview) {
	for _, p := range slices.Backward(v.home.Previews.List()) {
		shown = append(shown, v.describePreview(p))
	}
	return shown
}

func (v *request) previews() (any, error) { return v.openPreviews(), nil }

// startPreview opens a folder that holds a web page, where it is kept apart from the app.
func (v *request) startPreview() (err error) {
	at := v.desk()
	if v.field("in") == v.mind().root {
		at = v.mind()
	}
	if at.name = v.typed("folder"); !fs.ValidPath(at.name) {
		return errors.New("there is no such folder")
	}
	for _, p := range v.openPreviews() {
		if p.Of == at.inSandbox() && p.Open != "" {
			v.next = p.Open
			return nil
		}
	}
	p, err := v.home.Previews.Start(v.ctx, at.inSandbox(), event.Owner, previewLife)
	v.next = preview.LinkPath + p.ID
	return err
}

func (v *request) endPreview() error { return v.home.Previews.Stop(v.r.PathValue("id")) }
