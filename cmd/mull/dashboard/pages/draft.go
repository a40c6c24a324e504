package pages

import (
	"errors"
	"fmt"
	"html/template"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// draftHint matches the advice, meant for a chat, on how to read all of a draft. What the
// agent wrote cannot match, since that is in fences, where a backtick makes no <code>.
var draftHint = text.Pattern(`, write <code>!draft (\d+)</code>\.`)

// linkDrafts puts a link in place of that advice.
func linkDrafts(words template.HTML) template.HTML {
	const link = `, <a href="/control/drafts/$1">open the request</a>.`
	return template.HTML(draftHint().ReplaceAllString(string(words), link))
}

type draftPage struct {
	drafts.Draft
	Content content
}

func (v *request) draftInPath() (d drafts.Draft, whole string, err error) {
	id, err := v.id("id")
	if err != nil {
		return d, "", err
	}
	d, err = v.home.Gate.Drafts.Get(id)
	if errors.Is(err, drafts.ErrNotFound) {
		return d, "", notFoundError{errors.New("there is no such request")}
	}
	if err != nil {
		return d, "", err
	}
	whole, err = v.home.Gate.Content(v.ctx, d)
	return d, v.home.Scrub(whole), err
}

func (v *request) draft() (any, error) {
	d, whole, err := v.draftInPath()
	p := draftPage{d, content{IsText: true, Wraps: true}}
	v.readLines(&p.Content, drafts.Visible(whole), wholePage())
	return p, err
}

func (v *request) draftText() error {
	d, whole, err := v.draftInPath()
	if err == nil {
		v.sendText(fmt.Sprintf("request-%d.txt", d.ID), whole)
	}
	return err
}
