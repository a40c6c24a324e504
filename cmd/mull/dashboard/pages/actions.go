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

// An action is a form that the owner sends. Afterwards they are sent to a page that confirms it.
// If it is refused, the page that holds the form is shown again, with the reason and with what they typed.
type action struct {
	// name goes in the address of that page in place of the words, so that a link cannot choose what a page says.
	name, pattern string
	// next is that page, unless do sets another. If it is "", do has answered.
	next string
	do   func(*request) error
	done string
}

func allActions() []action { return slices.Concat(controlActions(), workActions(), mindActions()) }

func controlActions() []action {
	return []action{
		{"decide", "/control/decisions/{id}", approvalsTab, withID((*request).decide),
			"Your answer is recorded."},
		{"revoke", "/control/rules/{id}/revoke", approvalsTab, withID((*request).revokeRule),
			"Revoked. Requests of that kind need your approval again."},
		{"release", "/control/held/{id}/send", approvalsTab, withID((*request).sendHeld),
			"The message is on its way."},
		{"discard", "/control/held/{id}/drop", approvalsTab, withID((*request).dropHeld),
			"The message will not be sent."},
		{"pause", "/control/pause", spendTab, (*request).pause,
			"Paused. Messages are kept until you resume."},
		{"resume", "/control/resume", spendTab, (*request).resume,
			"Resumed."},
		{"cap", "/control/cap", spendTab, (*request).setCap,
			"The budget is changed until midnight."},
		{"budget", "/control/settings/budget", settingsTab, (*request).setBudget,
			"The daily budget is saved."},
		{"model", "/control/settings/model", settingsTab, (*request).pickModel,
			"Saved. That model is asked first from now on."},
		{"admit", "/control/people/admit", peopleTab, (*request).admitPerson,
			"They are a member now."},
		{"remove", "/control/people/remove", peopleTab, (*request).removePerson,
			"They are removed, and their messages are ignored."},
		{"check", "/control/sources/check", peopleTab, (*request).checkSource,
			"Checked. The result is below."},
		{"pair", "/control/devices/pair", "", (*request).pair, ""},
		{"unpair", "/control/devices/{id}/revoke", peopleTab, withID((*request).revokeDevice),
			"Revoked. That device is signed out."},
	}
}

func workActions() []action {
	return []action{
		{"stop", "/control/jobs/{id}/stop", workTab, (*request).stopJob,
			"The job has ended."},
		{"close", "/control/tasks/{id}/close", workTab, withID((*request).closeTask),
			"The task is closed."},
		{"drop", "/control/tasks/{id}/drop", workTab, withID((*request).dropTask),
			"The task is dropped, and whoever asked for it is told why."},
		{"order", "/control/orders/new", workTab, (*request).addOrder,
			"The standing order is given."},
		{"reword", "/control/orders/{id}", workTab, withID((*request).rewordOrder),
			"The standing order is changed."},
		{"end", "/control/orders/{id}/end", workTab, withID((*request).endOrder),
			"The standing order has ended."},
		{"schedule", "/control/schedules/new", workTab, (*request).addSchedule,
			"The schedule is set."},
		{"reschedule", "/control/schedules/{id}", workTab, withID((*request).changeSchedule),
			"The schedule is changed."},
		{"unschedule", "/control/schedules/{id}/remove", workTab, withID((*request).removeSchedule),
			"The schedule is removed."},
		{"preview", "/control/previews/new", previewsTab, (*request).startPreview, ""},
		{"unpreview", "/control/previews/{id}/end", previewsTab, (*request).endPreview,
			"The preview has ended."},
	}
}

func mindActions() []action {
	return []action{
		{"remember", "/mind/remember", memoriesTab, (*request).remember,
			"It will remember that."},
		{"correct", "/mind/correct/{id...}", memoriesTab, (*request).correctMemory,
			"Corrected. This memory replaces the old one."},
		{"forget", "/mind/forget/{id...}", memoriesTab, (*request).forget,
			"The memory is erased."},
		{"save", "/mind/edit/{path...}", filesTab, (*request).saveFile,
			"Saved. You can undo this under Changes."},
		{"create", "/mind/new", filesTab, (*request).createFile,
			"Saved. You can undo this under Changes."},
		{"thinker", "/mind/thinkers/switch", abilitiesTab, (*request).switchThinker,
			"The thinker is switched."},
		{"project", "/mind/projects/rule", projectsTab, (*request).ruleProject,
			"The project is changed."},
		{"suggest", "/mind/projects/suggest", projectsTab, (*request).suggestProject,
			"Suggested. It will consider that when it has time."},
		{"revert", "/mind/changes/{id}/revert", changesTab, (*request).revert,
			"Undone. That is a change too, so you can undo it in turn."},
	}
}

func confirmation(name string) string {
	if name == "" {
		return ""
	}
	for _, a := range allActions() {
		if a.name == name {
			return a.done
		}
	}
	return ""
}

func (a action) serve(v *request) error {
	v.under(a.next)
	v.next = a.next
	if err := v.readForm(); err != nil {
		return err
	}
	if err := a.do(v); err != nil {
		return a.refuse(v, err)
	}
	if v.r.PostFormValue("from") == "today" {
		v.next = "/"
	}
	if v.next != "" {
		http.Redirect(v.w, v.r, v.next+"?done="+a.name, http.StatusSeeOther)
	}
	return nil
}

// refuse shows the action's form again. It returns the refusal if there is no such page, or none any more.
func (a action) refuse(v *request, refusal error) error {
	pattern := a.pattern
	if strings.HasPrefix(pattern, settingsTab) {
		pattern = settingsTab
	}
	v.refusal, v.Problem = refusal, v.explain(refusal)
	for _, p := range append(allPages(), allQuestions()...) {
		if p.pattern == pattern && v.show(p) == nil {
			return nil
		}
	}
	return refusal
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
	_, err = v.home.Decisions.Decide(id, event.Owner, choice, v.field("reason"))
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
	if v.field("reason") == "" {
		return errors.New("say why, since whoever asked for the task is told")
	}
	_, err := v.home.Tasks.Drop(event.Owner, id, v.field("reason"))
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

func (v *request) sendHeld(id int64) error { return v.home.Unprompted.Send(kernel.TheOwner(), id) }

func (v *request) dropHeld(id int64) error { return v.home.Unprompted.Drop(kernel.TheOwner(), id) }

func (v *request) checkSource() error {
	_, err := v.home.Directory.Pull(v.ctx, v.field("name"))
	return err
}

func (v *request) suggestProject() error {
	if v.field("idea") == "" {
		return errors.New("write the idea first")
	}
	return v.home.Projects.Suggest(v.field("idea"))
}

func (v *request) ruleProject() error {
	verdict := v.r.PostFormValue("verdict")
	if !slices.Contains([]string{projects.Paused, projects.Dropped, projects.Resumed}, verdict) {
		return errors.New("a project can be paused, dropped or resumed; use one of its buttons")
	}
	v.next = projectAddress(v.r.PostFormValue("name"))
	return v.home.Projects.Rule(v.r.PostFormValue("name"), verdict, "")
}

func (v *request) revert() error {
	c, err := v.home.Reloader.Revert(v.ctx, kernel.TheOwner(), history.Target{ID: v.r.PathValue("id")}, false)
	if err == nil && c.ID == "" {
		return errors.New("there was nothing to undo: the files are already as they were before that change")
	}
	return err
}
