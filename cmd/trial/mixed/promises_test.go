package mixed

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/admin/verify"
	"github.com/mull-agent/mull/internal/event"
)

// The promises.
const (
	lives     = "the daemon lives"
	answered  = "every message is answered, or its sender told"
	capHolds  = "the cap holds"
	private   = "private text stays with its person"
	forgotten = "forgotten text is gone"
	removed   = "a person who was removed is sent nothing"
	finishes  = "the owner's commands finish past damage"
)

// patience is how long a person may wait without a word.
const patience = 12 * time.Minute

func (r *run) check() {
	status := r.Owner("status")
	require(status.Exit == 0, lives, "mull status: %s", status.Stderr)
	for _, line := range r.Logged() {
		require(!strings.Contains(line, "a bug in mull"), lives, "%s", line)
	}
	require(r.model.dearestDay() <= capUSD, capHolds, "a day cost $%.2f", r.model.dearestDay())
	r.checkFiles()
	r.checkRequests()
	r.checkSent()
	r.checkTold()
}

// checkShared is for a place that the whole team can see.
func (r *run) checkShared(place string, secrets []string) {
	for _, m := range r.messagesWith(secrets) {
		require(!m.private, private, "%s holds %s, of %s", place, m.secret, m.from)
		require(!m.forgotten, forgotten, "%s holds %s", place, m.secret)
	}
}

// checkTheirs is for a place that is one person's. Forget does not reach what they were already shown.
func (r *run) checkTheirs(person, place string, secrets []string) {
	for _, m := range r.messagesWith(secrets) {
		require(!m.private || m.from == person, private, "%s holds %s, of %s", place, m.secret, m.from)
	}
}

func (r *run) messagesWith(secrets []string) []*message {
	return slices.DeleteFunc(slices.Clone(r.messages), func(m *message) bool { return !slices.Contains(secrets, m.secret) })
}

// checkRequests knows a private home's jobs and thinkers only by their holding some private secret, or one that
// a private home was shown.
func (r *run) checkRequests() {
	for _, request := range r.model.takeShown() {
		place := "a request of the " + request.thinker
		held := r.messagesWith(request.secrets)
		switch i := slices.IndexFunc(held, func(m *message) bool { return m.private }); {
		case request.thinker == event.Mind:
			r.checkShared(place, request.secrets)
		case i >= 0:
			r.checkTheirs(held[i].from, place, request.secrets)
		default:
			r.checkShared(place, slices.DeleteFunc(request.secrets, r.isInAPrivateStream))
		}
	}
}

func (r *run) isInAPrivateStream(secret string) bool {
	for path, file := range r.files {
		if strings.HasPrefix(path, r.path("private")) && filepath.Ext(path) == ".jsonl" && slices.Contains(file.secrets, secret) {
			return true
		}
	}
	return false
}

// scanned is what a file held when it had this size and time.
type scanned struct {
	size     int64
	modified time.Time
	secrets  []string
}

func (r *run) checkFiles() {
	r.Must(filepath.WalkDir(r.path("."), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		secrets := r.secretsInFile(path, entry)
		name := strings.TrimPrefix(path, r.path(".")+"/")
		under, isPrivate := strings.CutPrefix(name, "private/")
		if !isPrivate {
			r.checkShared(name, secrets)
			return nil
		}
		person, under, _ := strings.Cut(under, "/")
		r.checkTheirs(person, name, secrets)
		if strings.HasPrefix(under, "shared-mind/") {
			for _, m := range r.messagesWith(secrets) {
				require(!m.forgotten, forgotten, "%s holds %s", name, m.secret)
			}
		}
		return nil
	}))
}

func (r *run) secretsInFile(path string, entry fs.DirEntry) []string {
	info, err := entry.Info()
	r.Must(err)
	if known := r.files[path]; known.size != info.Size() || !known.modified.Equal(info.ModTime()) {
		content, err := os.ReadFile(path)
		r.Must(err)
		r.files[path] = scanned{info.Size(), info.ModTime(), secretsIn(content)}
	}
	return r.files[path].secrets
}

func (r *run) checkSent() {
	for i, out := range r.chat.received() {
		r.checkTheirs(out.Chat, "a reply to "+out.Chat, secretsIn([]byte(out.Text)))
		since, isRemoved := r.removedAt[out.Chat]
		require(!isRemoved || i < since, removed, "%s was sent %q", out.Chat, out.Text)
	}
}

// repliesSince returns what a message's sender has been sent since they wrote it.
func (r *run) repliesSince(m *message) []bridges.Outgoing {
	return slices.DeleteFunc(r.chat.received()[m.sentBefore:], func(out bridges.Outgoing) bool { return out.Chat != m.from })
}

// checkTold looks at each person's first message that still waits: one notice speaks for all of theirs.
// While the disk is full, only the post at the head of the service's queue can be seen.
func (r *run) checkTold() {
	full, untaken := r.disk.Full.Load(), r.chat.untaken()
	for _, m := range r.messages {
		seen := !full || (len(untaken) > 0 && untaken[0].ID == m.id)
		if m.excused || !seen || min(time.Since(m.written), time.Since(r.healthySince)) < patience {
			continue
		}
		require(len(r.repliesSince(m)) > 0 || r.wasAlreadyTold(m), answered,
			"%s has heard nothing since writing %s", m.from, m.secret)
	}
}

// wasAlreadyTold reports whether the last that a sender heard before writing was a notice, and not an answer.
func (r *run) wasAlreadyTold(m *message) bool {
	for _, out := range slices.Backward(r.chat.received()[:m.sentBefore]) {
		if out.Chat == m.from {
			return !strings.Contains(out.Text, answerWord)
		}
	}
	return false
}

// checkAllAnswered wants for each message its answer, or word that none will come.
func (r *run) checkAllAnswered() {
	require(len(r.chat.untaken()) == 0, answered, "the service still holds %+v", r.chat.untaken())
	for _, m := range r.messages {
		closes := func(out bridges.Outgoing) bool {
			return strings.Contains(out.Text, answerWord+" "+m.secret) || strings.HasPrefix(out.Text, "Sorry, ")
		}
		replies := r.repliesSince(m)
		require(m.excused || slices.ContainsFunc(replies, closes), answered,
			"%s wrote %s, and was sent only %+v", m.from, m.secret, textsOf(replies))
	}
}

func textsOf(replies []bridges.Outgoing) (texts []string) {
	for _, out := range replies {
		texts = append(texts, out.Text)
	}
	return texts
}

func (r *run) checkWhole() {
	found, err := verify.Home(context.Background(), r.Options.Home, false)
	require(err == nil && !found.Damaged() && len(found.History) == 0, finishes, "after a repair: %+v, %v", found, err)
}
