package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/text"
)

// What the kernel knew of a source when its memory was added.
const (
	Checked    = "checked"
	Unverified = "unverified"
	Imported   = "imported"
	// HostSeen is an HTTPS address whose host was contacted. The gate cannot see which page was asked for.
	HostSeen = "unverified, host seen"
)

// MaxSource is the largest file that can be a source.
const MaxSource = 8 << 20

// Proof is the Detail of an Added event. It counts only while the file names the same source.
type Proof struct {
	Source      string `json:"source"`
	Check       string `json:"check"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Place is where a file or commit was read.
	Place  string `json:"place,omitempty"`
	Digest string `json:"digest"`
}

// World reads sources outside the stream on behalf of one caller.
type World interface {
	// Locate returns the name under which to store a path that the caller wrote, and the place that it is in.
	Locate(path string) (name, place string)
	// File and Commit return ErrElsewhere for a place that this caller cannot reach.
	File(ctx context.Context, place, name string) ([]byte, error)
	Commit(ctx context.Context, place, repo, hash string) (full string, err error)
	// Fetched returns Checked, HostSeen or Unverified.
	Fetched(u *url.URL) string
}

// ErrElsewhere means that a source cannot be read from where the caller is.
var ErrElsewhere = errors.New("it cannot be read from here")

// EventSource is the source that names an event.
func EventSource(seq int64) string { return "event:" + strconv.FormatInt(seq, 10) }

// EventOf returns the event that a source names, or 0.
func EventOf(source string) int64 {
	number, isEvent := strings.CutPrefix(source, "event:")
	if seq, err := strconv.ParseInt(number, 10, 64); isEvent && err == nil {
		return max(seq, 0)
	}
	return 0
}

// source is a parsed source: one of an event, a file and line, a repository and commit, and an address.
type source struct {
	event      int64
	path, hash string
	line       int
	url        *url.URL
}

func parseSource(written string) (source, error) {
	kind, rest, _ := strings.Cut(written, ":")
	at := strings.LastIndexByte(rest, ':')
	path := rest[:max(at, 0)]
	last := rest[at+1:]
	switch kind {
	case "event":
		if seq := EventOf(written); seq > 0 {
			return source{event: seq}, nil
		}
	case "file":
		if line, err := strconv.Atoi(last); err == nil && line > 0 && path != "" {
			return source{path: path, line: line}, nil
		}
	case "commit":
		const shortestHash = 4
		if path != "" && len(last) >= shortestHash && strings.Trim(last, "0123456789abcdefABCDEF") == "" {
			return source{path: path, hash: last}, nil
		}
	case "http", "https":
		if u, err := url.Parse(written); err == nil && u.Host != "" {
			return source{url: u}, nil
		}
	}
	return source{}, fmt.Errorf("%q is not a source; write event:42, file:PATH:LINE, commit:REPO:HASH or a URL",
		text.Line(written, 100))
}

// prove checks that a draft's source exists, and completes the draft from it.
func (s *Store) prove(ctx context.Context, d *Draft, world World) (Proof, error) {
	from, err := parseSource(d.Source)
	if err != nil {
		return Proof{}, err
	}
	proof := Proof{Source: d.Source}
	switch {
	case from.url != nil:
		proof.Check = world.Fetched(from.url)
	case from.event > 0:
		proof, err = s.proveEvent(d, from.event)
	case from.hash != "":
		proof, err = proveCommit(ctx, world, from)
	default:
		proof, err = proveLine(ctx, world, from)
	}
	if err != nil {
		return Proof{}, fmt.Errorf("checking the source %s: %w", d.Source, err)
	}
	d.Source = proof.Source
	return proof, nil
}

func (s *Store) proveEvent(d *Draft, seq int64) (Proof, error) {
	if seq > s.k.Stream.Last() {
		return Proof{}, fmt.Errorf("there is no event %d; `mull log` shows the ids", seq)
	}
	e, err := s.k.Stream.Get(seq)
	switch {
	case err != nil:
		return Proof{}, err
	case e.Text == Erasure || (e.Text == "" && len(e.Files) == 0):
		return Proof{}, errors.New("it says nothing, or was forgotten; name the event that shows it")
	case repeats(e):
		return Proof{}, errors.New("it only repeats a memory; name that memory's own source")
	}
	d.From = e.From
	d.Time = e.Time
	return Proof{Source: EventSource(seq), Check: Checked, Fingerprint: e.Chain}, nil
}

func proveCommit(ctx context.Context, world World, from source) (Proof, error) {
	repo, place := world.Locate(from.path)
	hash, err := world.Commit(ctx, place, repo, from.hash)
	return Proof{Source: "commit:" + repo + ":" + hash, Check: Checked, Fingerprint: hash, Place: place}, err
}

func proveLine(ctx context.Context, world World, from source) (Proof, error) {
	name, place := world.Locate(from.path)
	lines, err := linesOf(ctx, world, place, name)
	if err != nil {
		return Proof{}, err
	}
	if from.line > len(lines) {
		return Proof{}, fmt.Errorf("the file has only %s", text.Count(len(lines), "line"))
	}
	line := strings.TrimSpace(lines[from.line-1])
	written := fmt.Sprintf("file:%s:%d", name, from.line)
	return Proof{Source: written, Check: Checked, Fingerprint: fingerprint(line), Place: place}, nil
}

func linesOf(ctx context.Context, world World, place, path string) ([]string, error) {
	data, err := world.File(ctx, place, path)
	return slices.Collect(strings.Lines(text.Decode(data))), err
}

// recheck flags a memory whose file or commit is no longer as it was. A line that only moved is unchanged.
func recheck(ctx context.Context, m *Memory, world World) {
	from, err := parseSource(m.Source)
	if err != nil || m.Check != Checked || from.path == "" {
		return
	}
	var lines []string
	if from.hash != "" {
		_, err = world.Commit(ctx, m.proof.Place, from.path, from.hash)
	} else {
		lines, err = linesOf(ctx, world, m.proof.Place, from.path)
	}
	same := func(line string) bool { return fingerprint(strings.TrimSpace(line)) == m.proof.Fingerprint }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		m.Flags = append(m.Flags, SourceGone)
	case err != nil:
		m.Flags = append(m.Flags, NotRechecked)
	case from.hash == "" && !slices.ContainsFunc(lines, same):
		m.Flags = append(m.Flags, SourceChanged)
	}
}
