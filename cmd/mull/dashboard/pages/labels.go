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
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/budget"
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
		r.Note = "to " + v.Who(cmp.Or(e.To, serviceOf(e.Conversation)))
	case event.Notice:
		r.Note = "to " + v.Who(cmp.Or(e.To, serviceOf(e.Conversation)))
		if hint := strings.LastIndex(e.Text, "\n\n"); hint >= 0 && decision.In(e) != 0 {
			r.Text = e.Text[:hint] // its last paragraph says how to answer in a chat
		}
	case decision.Asked:
		r.Kind = "notice"
		r.Note = "for " + v.Who(e.To)
	case event.Thought, event.Command, event.Error:
	case event.Output:
		if e.Exit != nil && *e.Exit != 0 {
			r.Kind = "failed"
			r.Note = fmt.Sprint("failed, with code ", *e.Exit)
		}
	case event.Observation:
		r.Label = "noticed"
		if _, name, named := strings.Cut(e.Origin, ":"); named {
			r.Note = "from " + v.Who(name)
		} else if subject := subjectOf(e); subject != "" {
			r.Label, r.Note, r.IsNote = "note to "+v.Name, "About "+subject, true
		}
	default:
		r.Kind = "record"
		v.labelRecord(&r)
	}
	return r
}

// subjectOf says what one of mull's notes to the agent is about, or "" for any other observation.
func subjectOf(e event.Event) string {
	return map[string]string{
		"gate": "a request to a service", "memory": "a change to its memories", "recall": "something that it remembers",
		"history": "a change to its files", "files": "its tools and skills", "held": "a message that was held back",
		"task": "a task", "forget": "erasing a memory",
	}[e.Origin]
}

// labelRecord words what mull noted for itself.
func (v *request) labelRecord(r *row) {
	switch e := r.Event; e.Type {
	case event.Pass:
		r.Label = "no answer"
		r.Text = cmp.Or(e.Text, "It chose not to answer.")
	case jobs.Started:
		r.Label = "job started"
	case jobs.Ended:
		r.Label = "job " + string(event.Unpack[jobs.Ending](e.Data).State)
	case tasks.Changed:
		t := tasks.From(e)
		r.Label = "task " + string(t.State)
		if t.Standing {
			inWords := strings.NewReplacer("open", "given", "dropped", "ended")
			r.Label = "standing order " + inWords.Replace(string(t.State))
		}
		r.Note = "for " + v.Who(t.Requester)
	case memory.Added, memory.Linked, memory.Worked:
		r.Label = recordWords(e.Type).label
		r.Memory = event.Unpack[memory.Ref](e.Data).ID
	case drafts.Receipted:
		r.Label = "request " + v.Plain(event.Unpack[drafts.Receipt](e.Data).Outcome)
	case decision.Decided:
		r.Note = "by " + v.Who(e.Actor)
		r.Text = v.verdict(e)
	case inbox.Account:
		r.Label = "people"
		r.Text = v.standing(event.Unpack[bridges.AccountData](e.Data))
	case inbox.ChatCommand:
		r.Note = "from " + v.Who(e.From)
	case private.Switched:
		r.Note = "for " + v.Who(e.From)
		r.Text = "A private conversation was opened or left."
	case web.Paired:
		r.Text = e.Text + " can now use the web app."
	case web.Revoked:
		r.Text = text.Count(len(e.Re), "device") + " can no longer use the web app."
	case budget.Raised:
		r.Text = "The budget was set to " + view.USD(event.Unpack[budget.Entry](e.Data).USD) + " for the day."
	case budget.Spent:
		entry := event.Unpack[budget.Entry](e.Data)
		r.Text = fmt.Sprintf("A call to %s cost %s.", entry.Model, view.USD(entry.USD))
	default:
		words := recordWords(e.Type)
		r.Label = cmp.Or(words.label, r.Label)
		r.Text = cmp.Or(e.Text, words.sentence, facts(e))
	}
}

// wording names a type of record, and has a sentence for one that holds no text.
type wording struct{ label, sentence string }

// recordWords is keyed by the names that docs/formats.md lists, since many types are private to their packages.
func recordWords(eventType string) wording {
	return map[string]wording{
		"call":             {"model asked", "Money was set aside for a call to the model."},
		"pause":            {"paused", "You paused it."},
		"resume":           {"resumed", "You let it carry on."},
		"chapter":          {"housekeeping", "A stretch of events is ready to be summarised."},
		"leave":            {"housekeeping", "Older events are now kept in mind as a summary."},
		"aside":            {"housekeeping", "An event that the model could not take was set aside."},
		"redo":             {"housekeeping", "Summaries that were erased will be written again."},
		"distilled":        {"housekeeping", "It looked through recent events for things to remember."},
		"connected":        {"housekeeping", "It was told which services it can use."},
		"disk":             {"housekeeping", "The space that it takes on disk was measured."},
		"job-placed":       {"job moved", "The job was given to another machine."},
		"tell":             {"told to a job", ""},
		"attach":           {"direct line", "Someone began talking straight to a job."},
		"detach":           {"direct line", "Someone stopped talking straight to a job."},
		"task-nudge":       {"task stalled", "It was reminded of a task."},
		"schedule":         {"scheduled", ""},
		"schedule-next":    {"schedule due", "A schedule moved on to its next time."},
		"schedule-end":     {"schedule ended", "A schedule was removed or replaced."},
		"project":          {"project", "You paused, dropped or resumed a project."},
		"held":             {"held back", ""},
		"held-dropped":     {"not sent", "A message that was held back was dropped."},
		"held-reminded":    {"may be sent", "A message that was held back may now go."},
		"thinker":          {"thinker", "A thinker ran, or was switched on or off."},
		"memory":           {"remembered", ""},
		"memory-told":      {"you wrote down", ""},
		"memory-link":      {"memory revised", ""},
		"memory-worked":    {"how-to worked", ""},
		"forgotten":        {"memory erased", "No reason was kept."},
		"forget-finished":  {"erasing finished", "Every copy that could be reached is gone."},
		"question":         {"question", "It had a choice to make."},
		"vote":             {"answer", "Someone answered its question."},
		"learning":         {"preferences", "What it has learned of someone's choices was changed."},
		"channel":          {"channel", "It joined or left a channel."},
		"read":             {"caught up", "It has read a chat up to here."},
		"part":             {"album", "One more post of an album arrived."},
		"profile":          {"people", "Someone's name or time zone was noted."},
		"revise":           {"correction", "A message that it had sent is to be deleted."},
		"progress-line":    {"progress", "A line of progress was posted or removed."},
		"sent":             {"delivery", "A message was delivered, or given up on."},
		"settled":          {"restored", "Everything before this counts as delivered."},
		"draft":            {"request drafted", "It prepared a request to a service."},
		"sending":          {"request sent", "An approved request went out."},
		"rule":             {"trust", "Its record with one kind of request was updated."},
		"source-health":    {"source checked", "Something that it watches was checked."},
		"source-marks":     {"source checked", "It noted how far it has read."},
		"source-dismissed": {"dismissed", "Someone is done with an item."},
		"brief":            {"brief", "A brief was put together."},
		"brief-time":       {"brief", "The time of someone's brief was changed."},
		"brief-interests":  {"brief", "What someone's brief covers was changed."},
		"brief-less":       {"brief", "Someone asked for less of something in their brief."},
		"lost":             {"damaged", "This event could not be read."},
		"repaired":         {"repaired", "Damage to the stream was repaired."},
	}[eventType]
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
		return "A stranger wrote on " + serviceOf(a.ID) + ", and was not heard."
	case bridges.Removed:
		return a.Handle + " is no longer heard on " + serviceOf(a.ID) + "."
	}
	return "An account on " + serviceOf(a.ID) + " now belongs to " + v.Who(a.Handle) + "."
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
