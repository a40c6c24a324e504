package pages

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/forget"
	"github.com/mull-agent/mull/sandbox/gate/rules"
	"github.com/mull-agent/mull/tools/preview"
)

// A question is asked before an action that cannot be undone. The button on a list is only a link to it.
type question struct {
	// Subject is the thing itself, and Effects say what will happen.
	Subject string
	Effects []string
	Button  string
	// Reason, if set, labels a field that must be filled in.
	Reason string
	// Action is where the form goes, if not to the question's own address, and Hidden is what it sends along.
	Action string
	Hidden url.Values
	// Back is where to go instead.
	Back string
}

// allQuestions lists the pages that ask first.
func allQuestions() []page {
	ask := func(pattern, title, tab string, read func(*request) (question, error)) page {
		return page{pattern, "question", title, tab, func(v *request) (any, error) {
			q, err := read(v)
			q.Subject, _ = clip(text.Harmless(v.home.Scrub(q.Subject)), rowBytes)
			q.Back = cmp.Or(q.Back, tab)
			v.fill(url.Values{"reason": nil})
			return q, err
		}}
	}
	return []page{
		ask("/control/jobs/{id}/stop", "Stop this job?", workTab, (*request).askStopJob),
		ask("/control/tasks/{id}/close", "Is this task done?", workTab, (*request).askCloseTask),
		ask("/control/tasks/{id}/drop", "Drop this task?", workTab, (*request).askDropTask),
		ask("/control/orders/{id}/end", "End this standing order?", workTab, (*request).askEndOrder),
		ask("/control/schedules/{id}/remove", "Remove this schedule?", workTab, (*request).askRemoveSchedule),
		ask("/control/rules/{id}/revoke", "Revoke this rule?", approvalsTab, (*request).askRevokeRule),
		ask("/control/held/{id}/drop", "Drop this message?", approvalsTab, (*request).askDropHeld),
		ask("/control/people/remove", "Remove this person?", peopleTab, (*request).askRemovePerson),
		ask("/control/devices/{id}/revoke", "Revoke this device?", peopleTab, (*request).askRevokeDevice),
		ask("/control/previews/{id}/end", "End this preview?", previewsTab, (*request).askEndPreview),
		ask("/mind/projects/{name}/pause", "Pause this project?", projectsTab, (*request).askPauseProject),
		ask("/mind/projects/{name}/drop", "Drop this project?", projectsTab, (*request).askDropProject),
		ask("/mind/forget/{id...}", "Erase this memory?", memoriesTab, (*request).askForget),
	}
}

// named returns the item of a list that the address names by its id.
func named[T any](v *request, what string, list func() ([]T, error), id func(T) int64) (found T, err error) {
	wanted, idErr := v.id("id")
	all, err := list()
	if err = errors.Join(idErr, err); err != nil {
		return found, err
	}
	if i := slices.IndexFunc(all, func(item T) bool { return id(item) == wanted }); i >= 0 {
		return all[i], nil
	}
	return found, gone(what)
}

func gone(what string) error { return notFoundError{fmt.Errorf("that %s is not there any more", what)} }

func (v *request) askStopJob() (question, error) {
	job, err := v.home.Jobs.Find(v.ctx, v.r.PathValue("id"))
	if err != nil || job.State != jobs.Running {
		return question{}, notFoundError{errors.New("that job is not running any more")}
	}
	return question{Subject: job.Text, Button: "Stop the job", Effects: []string{
		"It stops at once, with any jobs that it started, and cannot be resumed. The files that it has written stay.",
	}}, nil
}

func (v *request) askCloseTask() (question, error) {
	t, err := v.taskInPath()
	effect := v.Name + " will do no more for it. A closed task cannot be opened again."
	return question{Subject: t.DoneWhen, Button: "Yes, it is done", Effects: []string{effect}}, err
}

func (v *request) askDropTask() (question, error) {
	t, err := v.taskInPath()
	effect := v.Name + " will do no more for it. Whoever asked for it is told why."
	return question{
		Subject: t.DoneWhen, Button: "Drop the task", Effects: []string{effect}, Reason: "Why it is dropped",
	}, err
}

func (v *request) askEndOrder() (question, error) {
	t, err := v.taskInPath()
	effect := v.Name + " will do no more for it, and the schedules that serve it end too."
	return question{Subject: t.DoneWhen, Button: "End the order", Effects: []string{effect}}, err
}

func (v *request) askRemoveSchedule() (question, error) {
	s, err := v.scheduleInPath()
	if err != nil {
		return question{}, err
	}
	effect := fmt.Sprintf("It is set to happen %s. Once it is removed, it will not.", s.Describe(v.Zone))
	return question{Subject: s.Text, Button: "Remove the schedule", Effects: []string{effect}}, nil
}

func (v *request) askRevokeRule() (question, error) {
	rule, err := named(v, "rule", v.home.Gate.Rules.List, func(r rules.Rule) int64 { return r.ID })
	effect := "Each request of this kind will wait for your approval again."
	return question{Subject: rule.Pattern, Button: "Revoke the rule", Effects: []string{effect}}, err
}

func (v *request) askDropHeld() (question, error) {
	held, err := named(v, "message", v.home.Unprompted.List, func(w unprompted.Waiting) int64 { return w.ID })
	effect := fmt.Sprintf("It will never be sent to %s, and %s is told not to try again.", v.Who(held.To), v.Name)
	return question{Subject: held.Text, Button: "Drop the message", Effects: []string{effect}}, err
}

func (v *request) askRemovePerson() (question, error) {
	who := v.r.FormValue("who")
	isThem := func(p bridges.Person) bool { return p.Handle == who && p.Role == bridges.Member }
	if !slices.ContainsFunc(v.home.People.List(), isThem) {
		return question{}, gone("member")
	}
	return question{Subject: who, Button: "Remove " + who, Hidden: url.Values{"who": {who}}, Effects: []string{
		v.Name + " will ignore their messages. Their devices are signed out, and their schedules end.",
		"You can admit them again, but that does not bring those back.",
	}}, nil
}

func (v *request) askRevokeDevice() (question, error) {
	device, err := named(v, "device", v.home.Web.Devices.List, func(d web.Device) int64 { return d.ID })
	q := question{
		Subject: fmt.Sprintf("%s, which speaks as %s", device.Name, v.Who(device.Person)), Button: "Revoke the device",
		Effects: []string{"It is signed out at once, and needs a new code to come back."},
	}
	if device.ID == v.Device {
		q.Effects = append(q.Effects, "This is the device that you are using. "+
			"Pair another first, or you will have to go to the computer that runs "+v.Name+" to get back in.")
	}
	return q, err
}

func (v *request) askEndPreview() (question, error) {
	open := v.home.Previews.List()
	i := slices.IndexFunc(open, func(p preview.Preview) bool { return p.ID == v.r.PathValue("id") })
	if i < 0 {
		return question{}, gone("preview")
	}
	effect := "Its link stops working, for everyone who has it. The files stay."
	return question{Subject: v.describePreview(open[i]).Name, Button: "End the preview", Effects: []string{effect}}, nil
}

func (v *request) askPauseProject() (question, error) {
	return v.askRuling(projects.Paused, "Pause the project")
}

func (v *request) askDropProject() (question, error) {
	return v.askRuling(projects.Dropped, "Drop the project")
}

// askRuling asks even before a pause, since the jobs that it stops do not come back.
func (v *request) askRuling(verdict, button string) (question, error) {
	p, err := v.projectInPath()
	return question{
		Subject: strings.TrimSuffix(p.Name+": "+p.Aim, ": "), Button: button, Back: projectAddress(p.Name),
		Action: "/mind/projects/rule", Hidden: url.Values{"name": {p.Name}, "verdict": {verdict}},
		Effects: []string{
			"Its running jobs are stopped, and " + v.Name + " leaves it alone unless you resume it. Its files stay.",
		},
	}, err
}

func (v *request) askForget() (question, error) {
	id := v.r.PathValue("id")
	words, err := v.home.Eraser.Words(id)
	if errors.Is(err, memory.ErrUnknown) {
		return question{}, gone("memory")
	}
	v.takeTime()
	plan, planErr := v.home.Eraser.Preview(v.ctx, forget.Request{ID: id})
	return question{
		Subject: words, Button: "Erase it for good", Effects: erasures(plan), Back: v.memoryAddress(id),
		Reason: "Why are you erasing it? Your answer is kept, so leave the memory’s words out of it.",
	}, errors.Join(err, planErr)
}

// erasures says what forgetting will take, and what it will leave.
func erasures(plan forget.Plan) []string {
	effects := []string{"This cannot be undone. If the memory is only wrong, correct it instead."}
	add := func(show bool, words string) {
		if show {
			effects = append(effects, words)
		}
	}
	list := func(lead string, names []string) {
		const most = 50
		shown := first(names, most)
		words := lead + text.Line(strings.Join(shown.Items, ", "), 5000)
		if shown.More > 0 {
			words += fmt.Sprintf(" and %d more", shown.More)
		}
		add(len(names) > 0, words+".")
	}
	add(plan.Source != 0, "The message or result that it came from is erased too, with any files attached.")
	add(len(plan.Quotations) > 0, "Its words are taken out of "+text.Count(len(plan.Quotations), "other event")+".")
	add(len(plan.Summaries) > 0, "The summaries that cover it are written again.")
	list("These are deleted too: ", othersAmong(plan.Removed, plan.ID))
	list("Its words are also taken out of ", othersAmong(plan.Redacted, plan.ID))
	add(len(plan.History) > 0, "Past versions of the files lose its words too.")
	list("These words stay elsewhere, since they have other uses: ", plan.Kept)
	list("Copies may remain in: ", slices.Concat(plan.Missed, plan.Unsearched, plan.Unreached))
	return effects
}

// othersAmong names files of the home, except that of one memory. Other memories
// are counted, since their files' names say nothing.
func othersAmong(names []string, id string) (others []string) {
	memories := 0
	for _, name := range names {
		inMind, isInMind := strings.CutPrefix(name, "mind/")
		switch other, isMemory := memory.IDOf(inMind); {
		case !isInMind || !isMemory:
			others = append(others, name)
		case other != id:
			memories++
		}
	}
	switch memories {
	case 0:
		return others
	case 1:
		return slices.Insert(others, 0, "one other memory")
	}
	return slices.Insert(others, 0, fmt.Sprint(memories, " other memories"))
}
