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

// An action is a form that the owner sends. Afterwards they are sent back to a page that confirms it.
type action struct {
	// name goes in the address of that page in place of the words, so that a link cannot choose what a page says.
	name, pattern, back string
	do                  func(*request) error
	done                string
}

func allActions() []action {
	const approvals, work, people = "/control/approvals", "/control/work", "/control/people"
	return []action{
		{"decide", "/control/decisions/{id}", approvals, withID((*request).decide),
			"Your answer is recorded."},
		{"revoke", "/control/rules/{id}/revoke", approvals, withID((*request).revokeRule),
			"Revoked. Writes of that kind need your approval again."},
		{"pause", "/control/pause", "/control", (*request).pause,
			"Paused. Messages are kept until you resume."},
		{"resume", "/control/resume", "/control", (*request).resume,
			"Resumed."},
		{"cap", "/control/cap", "/control", (*request).setCap,
			"The cap is changed until midnight."},
		{"stop", "/control/jobs/{id}/stop", work, (*request).stopJob,
			"The job has ended."},
		{"close", "/control/tasks/{id}/close", work, withID((*request).closeTask),
			"The task is closed."},
		{"drop", "/control/tasks/{id}/drop", work, withID((*request).dropTask),
			"The task is dropped, and whoever asked for it is told why."},
		{"unschedule", "/control/schedules/{id}/remove", work, withID((*request).removeSchedule),
			"The schedule is removed."},
		{"admit", "/control/people/admit", people, (*request).admitPerson,
			"They are a member now."},
		{"remove", "/control/people/remove", people, (*request).removePerson,
			"They are no longer heard."},
		{"thinker", "/mind/thinkers/switch", "/mind/abilities", (*request).switchThinker,
			"The thinker is switched."},
		{"project", "/mind/projects/rule", "/mind/projects", (*request).ruleProject,
			"The project is changed."},
		{"suggest", "/mind/projects/suggest", "/mind/projects", (*request).suggestProject,
			"Suggested."},
		{"revert", "/mind/changes/{id}/revert", "/mind/changes", (*request).revert,
			"Reverted. That is a change too, which can be reverted in turn."},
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

func (a action) serve(v *request) error {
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

func withID(do func(v *request, id int64) error) func(*request) error {
	return func(v *request) error {
		id, err := v.id("id")
		if err != nil {
			return err
		}
		return do(v, id)
	}
}

func (v *request) decide(id int64) error {
	choice, err := strconv.Atoi(v.r.PostFormValue("choice"))
	if err != nil || choice < 0 {
		return errors.New("no answer was chosen; use one of the decision's buttons")
	}
	_, err = v.home.Decisions.Decide(id, event.Owner, choice, strings.TrimSpace(v.r.PostFormValue("reason")))
	return err
}

func (v *request) setCap() error { return v.home.Budget.SetToday(v.r.PostFormValue("usd")) }

func (v *request) revokeRule(id int64) error { return v.home.Gate.Rules.Revoke(id) }

func (v *request) pause() error { return v.home.Budget.SetPaused(true) }

func (v *request) resume() error { return v.home.Budget.SetPaused(false) }

func (v *request) stopJob() error {
	job, err := v.home.Jobs.Find(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := v.home.Supervisor.Stop(job.ID); err != nil {
		return err
	}
	_, err = v.home.Jobs.Wait(v.ctx, job.ID)
	return err
}

func (v *request) closeTask(id int64) error {
	_, err := v.home.Tasks.Finish(v.ctx, v.home.Supervisor, kernel.TheOwner(), id, 0, "")
	return err
}

func (v *request) dropTask(id int64) error {
	_, err := v.home.Tasks.Drop(event.Owner, id, v.r.PostFormValue("reason"))
	return err
}

func (v *request) removeSchedule(id int64) error { return v.home.Schedules.Remove(event.Owner, id) }

func (v *request) admitPerson() error {
	_, err := v.home.People.Admit(v.r.PostFormValue("who"), "")
	return err
}

func (v *request) removePerson() error { return v.home.People.Remove(v.r.PostFormValue("who")) }

func (v *request) switchThinker() error {
	return v.home.Thinkers.Switch(v.r.PostFormValue("name"), v.r.PostFormValue("to") == "on")
}

func (v *request) suggestProject() error { return v.home.Projects.Suggest(v.r.PostFormValue("idea")) }

func (v *request) ruleProject() error {
	verdict := v.r.PostFormValue("verdict")
	if !slices.Contains([]string{projects.Paused, projects.Dropped, projects.Resumed}, verdict) {
		return errors.New("a project can be paused, dropped or resumed; use one of its buttons")
	}
	return v.home.Projects.Rule(v.r.PostFormValue("name"), verdict, "")
}

func (v *request) revert() error {
	c, err := v.home.Reloader.Revert(v.ctx, kernel.TheOwner(), history.Target{ID: v.r.PathValue("id")}, false)
	if err == nil && c.ID == "" {
		return errors.New("there was nothing to undo: the files are already as they were before that change")
	}
	return err
}
