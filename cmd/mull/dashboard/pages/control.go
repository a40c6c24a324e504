package pages

import (
	"errors"
	"html/template"
	"slices"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

// pending is a decision for the owner, in the kernel's own words.
type pending struct {
	decision.Decision
	Words template.HTML
	// Cut is set if Words are not all of it. It is then not offered for approval here.
	Cut bool
	// FromToday brings the owner back to Today afterwards.
	FromToday bool
}

// decisionBytes is room for a decision's words, and several times what a draft's take.
const decisionBytes = 20_000

func (v *request) pending(n int, fromToday bool) (list listing[pending], err error) {
	all, err := v.home.Decisions.List()
	mine := first(slices.DeleteFunc(all, func(d decision.Decision) bool { return d.To != event.Owner }), n)
	for _, d := range mine.Items {
		_, cut := clip(d.Text, textRoom(decisionBytes))
		list.Items = append(list.Items, pending{d, prose(d.Text, decisionBytes), cut, fromToday})
	}
	list.More = mine.More
	return list, err
}

type approvalsPage struct {
	Decisions listing[pending]
	Rules     listing[rules.Rule]
	Receipts  []drafts.Receipt
}

func (v *request) approvals() (any, error) {
	waiting, waitingErr := v.pending(10, false)
	made, rulesErr := v.home.Gate.Rules.List()
	receipts, err := v.home.Gate.Drafts.Receipts(v.ctx, 15)
	slices.Reverse(receipts)
	return approvalsPage{waiting, first(made, maxListed), receipts}, errors.Join(waitingErr, rulesErr, err)
}

type peoplePage struct {
	People  listing[bridges.Person]
	Bridges []bridges.Status
	Sources []sources.Health
}

func (v *request) people() (any, error) {
	status, err := v.home.Status()
	isPrivate := func(h sources.Health) bool { return h.Private != "" }
	shared := slices.DeleteFunc(v.home.Directory.List(kernel.TheOwner()), isPrivate)
	return peoplePage{first(v.home.People.List(), 4*maxListed), status.Bridges, shared}, err
}
