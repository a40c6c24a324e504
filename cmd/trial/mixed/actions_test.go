package mixed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/admin/verify"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/tools/reload"
)

// action is a kind of step. weight is how often it is drawn.
type action struct {
	name   string
	weight int
	do     func(*run, step)
}

func actions() []action {
	return []action{
		{"WHO asks: ERRAND", 18, func(r *run, s step) { r.write(s, "") }},
		{"WHO asks in private: ERRAND", 3, goPrivate},
		{"WHO leaves private", 3, leavePrivate},
		{"WHO writes /stop", 1, stop},
		{"time passes", 3, func(r *run, s step) { r.Pass(time.Duration(1+s.pick%15) * time.Minute) }},
		{"the owner forgets a message", 4, withRoom(forget)},
		{"the owner exports", 1, withRoom(export)},
		{"the owner reverts", 2, withRoom(revert)},
		{"the owner approves", 1, withRoom(approve)},
		{"the owner removes WHO, or admits them again", 1, withRoom(removeOrAdmit)},
		{"the owner repairs", 1, repair},
		{"mull is killed", 2, withRoom(kill)},
		{"the sandbox is lost", 1, func(r *run, _ step) { r.Must(r.App.Box.Stop()) }},
		{"the disk fills", 1, func(r *run, _ step) { r.disk.Full.Store(true) }},
		{"the disk is cleared", 3, clearDisk},
		{"the model fails", 1, func(r *run, s step) { r.model.fail(failures()[s.pick%len(failures())]) }},
		{"the model recovers", 3, func(r *run, _ step) { r.model.fail(modeltest.Reply{}) }},
		{"the history is damaged", 1, damageHistory},
		{"a folder is removed", 1, removeFolder},
		{"the shared stream is damaged", 1, withRoom(damageShared)},
		{"the private stream of WHO is damaged", 2, withRoom(damagePrivate)},
	}
}

// withRoom leaves a step out while the disk is full.
func withRoom(do func(*run, step)) func(*run, step) {
	return func(r *run, s step) {
		if !r.disk.Full.Load() {
			do(r, s)
		}
	}
}

// post returns the next post of a step's person, or false if they have been removed.
func (r *run) post(s step, text string) (bridges.Post, bool) {
	from := people[s.who]
	_, removed := r.removedAt[from]
	return bridges.Post{
		ID: fmt.Sprint(time.Now().Unix()), Chat: from, Sender: bridges.Sender{ID: from}, Direct: true,
		Time: time.Now(), Text: text,
	}, !removed
}

func (r *run) command(s step, text string) {
	if post, ok := r.post(s, text); ok {
		r.chat.write(post)
	}
}

// write sends a message with a new secret. prefix, if any, asks for privacy.
func (r *run) write(s step, prefix string) {
	from, secret, errand := people[s.who], newSecret(len(r.messages)), errandOf(s).name
	post, ok := r.post(s, fmt.Sprintf("%s%s %s %s", prefix, secret, errand, from))
	if !ok {
		return
	}
	if errand == "read" {
		post.Files = []inbox.Attachment{{Name: "secret.txt", Fetch: inbox.Held([]byte("it holds " + secret + "\n"))}}
	}
	r.inPrivate[from] = r.inPrivate[from] || prefix != ""
	r.messages = append(r.messages, &message{
		id: post.ID, from: from, secret: secret, written: post.Time,
		sentBefore: len(r.chat.received()), private: r.inPrivate[from],
	})
	r.chat.write(post)
}

func goPrivate(r *run, s step) {
	forms := []string{"/private ", "/private: ", "!private, ", "`!private` ", "/Private\n"}
	r.write(s, forms[s.pick%len(forms)])
}

func leavePrivate(r *run, s step) {
	if _, removed := r.removedAt[people[s.who]]; !removed {
		r.inPrivate[people[s.who]] = false
	}
	r.command(s, "/private off")
}

// stop also closes the messages that the mind was working on: its sender's, or for the owner anyone's.
func stop(r *run, s step) {
	r.command(s, "/stop")
	for _, person := range people {
		if people[s.who] == person || people[s.who] == event.Owner {
			r.excuse(person)
		}
	}
}

// forget takes one of the latest shared messages, whose work may well be under way.
func forget(r *run, s step) {
	shared := slices.DeleteFunc(slices.Clone(r.messages), func(m *message) bool { return m.private })
	if len(shared) == 0 {
		return
	}
	m := shared[len(shared)-1-s.pick%min(len(shared), 3)]
	seq, err := r.Inbox.Stored(context.Background(), "chat:"+m.id)
	if r.Must(err); seq == 0 || r.isLost(seq) {
		return
	}
	r.succeed("mem", "forget", fmt.Sprint("event:", seq), "--reason", "asked")
	r.checkRequests() // those made until now were free to hold it
	m.forgotten, m.excused = true, true
}

func export(r *run, _ step) {
	var packed bytes.Buffer
	_, err := r.App.Exporter.Export(context.Background(), &packed, archive.ExportOptions{})
	require(err == nil, finishes, "export: %v", err)
	r.checkShared("an export", secretsIn(packed.Bytes()))
}

func revert(r *run, s step) {
	result := r.Owner("revert", "--to", fmt.Sprint(1+s.pick%10, "m"))
	require(result.Exit == 0 || result.Stderr != "", finishes, "revert failed, and did not say why")
}

func approve(r *run, _ step) {
	if pending, err := r.Decisions.Approvals(); err == nil && len(pending) > 0 {
		r.succeed("approve", fmt.Sprint(pending[0].ID))
	}
}

func removeOrAdmit(r *run, s step) {
	person := people[s.who]
	if person == event.Owner || len(r.chat.untaken()) > 0 {
		return
	}
	if _, removed := r.removedAt[person]; removed {
		r.succeed("people", "admit", "chat:"+person, "--as", person)
		delete(r.removedAt, person)
		return
	}
	r.succeed("people", "remove", person)
	r.removedAt[person] = len(r.chat.received())
	r.excuse(person)
}

// excuse frees from needing an answer the messages that a person has written so far.
func (r *run) excuse(person string) {
	for _, m := range r.messages {
		m.excused = m.excused || m.from == person
	}
}

func clearDisk(r *run, _ step) {
	if r.disk.Full.Swap(false) {
		r.healthySince = time.Now()
	}
}

// kill lets the shared home store nothing on its way out. Every other time, the index is lost too.
func kill(r *run, s step) {
	r.disk.Full.Store(true)
	r.Stop()
	r.disk.Full.Store(false)
	if s.pick%2 == 0 {
		r.Must(index.Remove(r.path("index.db")))
	}
	r.restart()
}

// restart first repairs a damaged shared stream, as the owner would be told to.
func (r *run) restart() {
	if r.streamDamaged {
		repair(r, step{})
		return
	}
	r.Start()
}

// repair does what `mull verify --repair` does.
func repair(r *run, s step) {
	clearDisk(r, s)
	r.Stop()
	_, err := verify.Home(context.Background(), r.Options.Home, true)
	require(err == nil, finishes, "verify --repair: %v", err)
	r.streamDamaged = false
	r.Start().Pass(time.Second)
	r.succeed(reload.MendCommand)
}

func damageHistory(r *run, s step) {
	objects, err := filepath.Glob(r.path("history/objects/??/*"))
	if r.Must(err); len(objects) > 0 {
		object := objects[s.pick%len(objects)]
		r.Must(os.Remove(object))
		r.Must(os.WriteFile(object, nil, 0o600))
	}
}

func removeFolder(r *run, s step) {
	folders := []string{"history", "desk", "mind/memory", "mind"}
	r.Must(os.RemoveAll(r.path(folders[s.pick%len(folders)])))
}

func damageShared(r *run, s step) {
	if r.damage("stream", s.pick) {
		r.streamDamaged = true
		for _, person := range people {
			r.excuse(person)
		}
	}
}

// damagePrivate also takes the index, so that the next start meets the damage.
func damagePrivate(r *run, s step) {
	person := people[s.who]
	if !r.App.Private.HasHome(person) {
		return
	}
	r.Stop()
	if r.damage("private/"+person+"/stream", s.pick) {
		r.Must(index.Remove(r.path("private/" + person + "/index.db")))
		r.excuse(person)
	}
	r.restart()
}

// damage changes one byte of one event, and reports whether it found any. It spares the events that say who
// is a member and what was spent, since mull cannot keep to what those said once they are lost.
func (r *run) damage(dir string, pick int) bool {
	segments, err := filepath.Glob(r.path(dir + "/*.jsonl"))
	if r.Must(err); len(segments) == 0 {
		return false
	}
	content, err := os.ReadFile(segments[0])
	r.Must(err)
	spared := []string{"", inbox.Account, budget.Reserved, budget.Spent}
	var lines [][]byte
	for line := range bytes.Lines(content) {
		if !slices.Contains(spared, event.Unpack[event.Event](line).Type) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return false
	}
	lines[pick%len(lines)][2] ^= 1
	r.Must(os.WriteFile(segments[0], content, 0o600))
	return true
}

// isLost reports whether damage has taken an event, which can then no longer be named to forget.
func (r *run) isLost(seq int64) bool {
	content, err := os.ReadFile(r.path("stream/000000000001.jsonl"))
	r.Must(err)
	for line := range bytes.Lines(content) {
		if e := event.Unpack[event.Event](line); e.Seq == seq {
			return e.Type != event.Message
		}
	}
	return true
}
