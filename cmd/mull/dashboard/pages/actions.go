package pages

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/tools/history"
)

// An action is a form that the owner sends. Afterwards they are back on a page that says it is done.
type action struct {
	// name is what the address of that page carries, so that no address can put words of its own on one.
	name, pattern, back, done string
	do                        func(*visit) error
}

func allActions() []action {
	const work, people = "/control/work", "/control/people"
	return []action{
		{"decide", "/control/decisions/{id}", "/control/approvals", "Your answer is recorded.", withID((*visit).decide)},
		{"revoke", "/control/rules/{id}/revoke", "/control/approvals", "Revoked. Writes of that kind need your approval again.",
			withID(func(v *visit, id int64) error { return v.k.Rules.Revoke(id) })},
		{"pause", "/control/pause", "/control", "Paused. Messages are kept until you resume.", func(v *visit) error { return v.k.Budget.SetPaused(true) }},
		{"resume", "/control/resume", "/control", "Resumed.", func(v *visit) error { return v.k.Budget.SetPaused(false) }},
		{"cap", "/control/cap", "/control", "The cap is changed until midnight.", (*visit).setCap},
		{"stop", "/control/jobs/{id}/stop", work, "The job has ended.", (*visit).stopJob},
		{"close", "/control/tasks/{id}/close", work, "The task is closed.", withID(func(v *visit, id int64) error {
			_, err := v.k.CloseTask(v.ctx, kernel.TheOwner(), id, 0, "")
			return err
		})},
		{"drop", "/control/tasks/{id}/drop", work, "The task is dropped, and whoever asked for it is told why.", withID(func(v *visit, id int64) error {
			_, err := v.k.Tasks.Drop(event.Owner, id, v.r.PostFormValue("reason"))
			return err
		})},
		{"unschedule", "/control/schedules/{id}/remove", work, "The schedule is removed.",
			withID(func(v *visit, id int64) error { return v.k.Schedules.Remove(event.Owner, id) })},
		{"admit", "/control/people/admit", people, "They are a member now.", func(v *visit) error {
			_, err := v.k.People.Admit(v.r.PostFormValue("who"), "")
			return err
		}},
		{"remove", "/control/people/remove", people, "They are no longer heard.", func(v *visit) error { return v.k.People.Remove(v.r.PostFormValue("who")) }},
		{"thinker", "/mind/thinkers/switch", "/mind/abilities", "The thinker is switched.", func(v *visit) error {
			return v.k.Thinkers.Switch(v.r.PostFormValue("name"), v.r.PostFormValue("to") == "on")
		}},
		{"project", "/mind/projects/rule", "/mind/projects", "The project is changed.", (*visit).ruleProject},
		{"suggest", "/mind/projects/suggest", "/mind/projects", "Suggested.", func(v *visit) error { return v.k.Projects.Suggest(v.r.PostFormValue("idea")) }},
		{"revert", "/mind/changes/{id}/revert", "/mind/changes", "Reverted. That is a change too, which can be reverted in turn.", (*visit).revert},
	}
}

func confirmation(name string) string {
	for _, a := range allActions() {
		if a.name == name {
			return a.done
		}
	}
	return ""
}

func (a action) serve(v *visit) error {
	v.Section, v.Tabs = sectionOf(a.back)
	if err := a.do(v); err != nil {
		return err
	}
	if v.r.PostFormValue("from") == "today" {
		a.back = "/"
	}
	http.Redirect(v.w, v.r, a.back+"?done="+a.name, http.StatusSeeOther)
	return nil
}

func withID(do func(v *visit, id int64) error) func(*visit) error {
	return func(v *visit) error {
		id, err := v.id("id")
		if err != nil {
			return err
		}
		return do(v, id)
	}
}

func (v *visit) decide(id int64) error {
	choice, err := strconv.Atoi(v.r.PostFormValue("choice"))
	if err != nil || choice < 0 {
		return errors.New("no answer was chosen; use one of the decision's buttons")
	}
	_, err = v.k.Decisions.Decide(id, event.Owner, choice, strings.TrimSpace(v.r.PostFormValue("reason")))
	return err
}

func (v *visit) setCap() error { return v.k.Budget.SetToday(v.r.PostFormValue("usd")) }

func (v *visit) stopJob() error {
	job, err := v.k.Loop.History().Get(v.ctx, v.r.PathValue("id"))
	if err == nil {
		err = v.k.Loop.StopJob(job.ID)
	}
	if err == nil {
		_, err = v.k.Loop.History().Wait(v.ctx, job.ID)
	}
	return err
}

func (v *visit) ruleProject() error {
	verdict := v.r.PostFormValue("verdict")
	if !slices.Contains([]string{projects.Paused, projects.Dropped, projects.Resumed}, verdict) {
		return errors.New("a project can be paused, dropped or resumed; use one of its buttons")
	}
	return v.k.RuleProject(v.r.PostFormValue("name"), verdict, "")
}

func (v *visit) revert() error {
	c, err := v.k.Revert(v.ctx, kernel.TheOwner(), history.Target{ID: v.r.PathValue("id")}, false)
	if err == nil && c.ID == "" {
		return errors.New("there was nothing to undo: the files are already as they were before that change")
	}
	return err
}
