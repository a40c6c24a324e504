package pages

import (
	"errors"
	"html/template"
	"slices"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

// pending is a decision for the owner, in mull's own words.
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
		list.Items = append(list.Items, pending{d, linkDrafts(prose(d.Text, decisionBytes)), cut, fromToday})
	}
	list.More = mine.More
	return list, err
}

type approvalsPage struct {
	Decisions listing[pending]
	Held      listing[unprompted.Waiting]
	Rules     listing[rules.Rule]
	Receipts  []drafts.Receipt
}

func (v *request) approvals() (any, error) {
	const mostDecisions, mostOthers = 10, 15
	waiting, waitingErr := v.pending(mostDecisions, false)
	held, heldErr := v.home.Unprompted.List()
	made, rulesErr := v.home.Gate.Rules.List()
	receipts, err := v.home.Gate.Drafts.Receipts(v.ctx, mostOthers)
	slices.Reverse(receipts)
	p := approvalsPage{waiting, paged(v, "held", held, mostOthers), paged(v, "rules", made, mostOthers), receipts}
	return p, errors.Join(waitingErr, heldErr, rulesErr, err)
}

type peoplePage struct {
	People  listing[bridges.Person]
	Devices listing[web.Device]
	Bridges []bridges.Status
	Sources []sources.Health
}

func (v *request) people() (any, error) {
	status, statusErr := v.home.Status()
	devices, err := v.home.Web.Devices.List()
	slices.Reverse(devices)
	isPrivate := func(h sources.Health) bool { return h.Private != "" }
	return peoplePage{
		People: paged(v, "people", v.home.People.List(), maxListed), Devices: paged(v, "devices", devices, maxListed),
		Bridges: status.Bridges, Sources: slices.DeleteFunc(v.home.Directory.List(kernel.TheOwner()), isPrivate),
	}, errors.Join(statusErr, err)
}

// members lists the people who are heard, as the answers of a field.
func (v *request) members() []option {
	members := []option{{event.Owner, "you"}}
	for _, p := range v.home.People.List() {
		if p.Role == bridges.Member {
			members = append(members, option{p.Handle, p.Handle})
		}
	}
	return members
}
