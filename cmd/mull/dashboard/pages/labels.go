package pages

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// labelled says what an event is, in words.
func (v *request) labelled(e event.Event) row {
	r := row{Event: e, Kind: e.Type, Label: strings.ReplaceAll(e.Type, "-", " ")}
	switch e.Type {
	case event.Message:
		r.Label = v.Who(e.From)
	case event.Say:
		r.Label = v.Name
		r.Note = "to " + v.Who(cmp.Or(e.To, e.Conversation))
	case event.Notice:
		r.Note = "to " + v.Who(cmp.Or(e.To, e.Conversation))
	case decision.Asked:
		r.Kind = "notice"
		r.Note = "for " + v.Who(e.To)
	case event.Thought, event.Command, event.Error:
	case event.Output:
		if e.Exit != nil && *e.Exit != 0 {
			r.Kind = "failed"
			r.Note = fmt.Sprint("exit ", *e.Exit)
		}
	case event.Observation:
		r.Label = "observed"
		r.Note = strings.Replace(e.Origin, ":", " ", 1)
	default:
		r.Kind = "record"
		v.labelRecord(&r)
	}
	return r
}

// labelRecord words what the kernel noted for itself.
func (v *request) labelRecord(r *row) {
	switch e := r.Event; e.Type {
	case event.Pass:
		r.Text = cmp.Or(e.Text, "It chose not to answer.")
	case jobs.Started:
		r.Label = "job started"
	case jobs.Ended:
		r.Label = "job " + string(event.Unpack[jobs.Ending](e.Data).State)
	case tasks.Changed:
		t := tasks.From(e)
		r.Label = "task " + string(t.State)
		r.Note = "for " + v.Who(t.Requester)
	case memory.Added, memory.Linked, memory.Worked:
		r.Memory = event.Unpack[memory.Ref](e.Data).ID
	case drafts.Receipted:
		r.Label = "write " + string(event.Unpack[drafts.Receipt](e.Data).Outcome)
	case decision.Decided:
		r.Note = "by " + v.Who(e.Actor)
		r.Text = v.verdict(e)
	case inbox.Account:
		r.Text = v.standing(event.Unpack[bridges.AccountData](e.Data))
	case inbox.ChatCommand:
		r.Note = "from " + v.Who(e.From)
	case private.Switched:
		r.Note = "for " + v.Who(e.From)
		r.Text = cmp.Or(facts(e), "A private conversation was opened.")
	case web.Paired:
		r.Text = e.Text + " can now use the web app."
	case web.Revoked:
		r.Text = text.Count(len(e.Re), "device") + " can no longer use the web app."
	default:
		r.Text = cmp.Or(e.Text, facts(e))
	}
}

// verdict gives the choice that settled a decision, what was asked, and any reason.
func (v *request) verdict(e event.Event) string {
	choice := event.Unpack[decision.Data](e.Data).Choice
	if choice == nil || len(e.Re) == 0 {
		return facts(e)
	}
	asked, err := v.home.Stream.Get(e.Re[0])
	if err != nil {
		return err.Error()
	}
	chosen := "No answer in time"
	if labels := decision.From(asked).Labels(); *choice >= 0 && *choice < len(labels) {
		chosen = labels[*choice]
	}
	return strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", chosen, gist(asked.Text), e.Text))
}

func (v *request) standing(a bridges.AccountData) string {
	switch a.Role {
	case bridges.Stranger:
		return a.ID + ", a stranger, wrote and was not heard."
	case bridges.Removed:
		return a.ID + " is no longer heard."
	}
	return a.ID + " now speaks as " + v.Who(a.Handle) + "."
}

// facts lists the fields of an event's Data, for a type that has no words of its own.
func facts(e event.Event) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(e.Data, &fields) != nil {
		return string(e.Data)
	}
	var list []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		list = append(list, strings.ReplaceAll(name, "_", " ")+": "+strings.Trim(string(fields[name]), `"`))
	}
	return strings.Join(list, " · ")
}
