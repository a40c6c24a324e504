package services

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/services/push"
)

const (
	inspectTimeout = time.Minute
	maxInspected   = 10 // refs of one push
	// So many of a ref's commits are listed, and so many files of each sort.
	listedCommits, listedFiles = 10, 8
	listedWidth                = 150
)

// update is the move of one ref.
type update struct{ from, to, ref string }

func (u update) deletes() bool { return strings.Trim(u.to, "0") == "" }
func (u update) creates() bool { return strings.Trim(u.from, "0") == "" }

// openPush reads a push's updates and its pack. With an error, the updates are still returned.
func (s *Services) openPush(c call) (updates []update, p *push.Push, err error) {
	lines, rest, _ := packets(c.body)
	for _, line := range lines {
		line, _, _ = strings.Cut(line, "\x00")
		if fields := strings.Fields(line); len(fields) == 3 {
			updates = append(updates, update{fields[0], fields[1], fields[2]})
		}
	}
	if len(updates) == 0 {
		return nil, nil, errors.New("its refs cannot be read")
	}
	if hasOptions(c.body[:len(c.body)-len(rest)]) {
		_, rest, _ = packets(rest)
	}
	p, err = push.Open(rest, remote{s.reads, c.service, strings.TrimSuffix(c.path, pushProgram)})
	return updates, p, err
}

// inspect works out what a push does, and says what it could not.
func (s *Services) inspect(ctx context.Context, c call) (account drafts.Account) {
	ctx, stop := context.WithTimeout(ctx, inspectTimeout)
	defer stop()
	updates, p, unreadable := s.openPush(c)
	var actions []string
	for _, u := range updates[:min(len(updates), maxInspected)] {
		name := drafts.Code(strings.TrimPrefix(u.ref, "refs/heads/"))
		if u.deletes() {
			actions = append(actions, "DELETE "+name)
			continue
		}
		effect, err := push.Effect{}, unreadable
		if err == nil {
			effect, err = p.Effect(ctx, u.from, u.to)
		}
		actions = append(actions, actionOf(name, u, effect, err))
		account.Changes = append(account.Changes, changesOf(u, effect, err)...)
	}
	if more := len(updates) - maxInspected; more > 0 {
		actions = append(actions, fmt.Sprintf("move %s that were NOT worked out", text.Count(more, "more ref")))
	}
	if len(actions) == 0 {
		actions = []string{"make a push that could NOT be read"}
	}
	repository := strings.TrimSuffix(strings.Trim(strings.TrimSuffix(c.path, pushProgram), "/"), ".git")
	account.Action = strings.Join(actions, " and ") + " of " + drafts.Code(repository)
	return account
}

func actionOf(name string, u update, e push.Effect, err error) string {
	var remarks []string
	if n := len(e.Deleted); n > 0 {
		remarks = append(remarks, "DELETING "+text.Count(n, "file"))
	}
	if n := len(e.Added) + len(e.Changed); n > 0 {
		remarks = append(remarks, "changing "+text.Count(n, "file"))
	}
	if e.Unlisted && !e.Advances {
		remarks = append(remarks, "perhaps by FORCE")
	}
	if err != nil {
		remarks = append(remarks, "whose effect could NOT be worked out")
	}
	action := "push"
	if len(e.Subjects) > 0 {
		action += " " + text.Count(len(e.Subjects), "commit")
	}
	if len(remarks) > 0 {
		action += " (" + strings.Join(remarks, ", ") + ")"
	}
	if u.creates() {
		return action + " to the new " + name
	}
	return action + " to " + name
}

func changesOf(u update, e push.Effect, err error) []string {
	lines := slices.Concat(
		[]string{"", text.Line(u.ref, longestRef) + ":"},
		listed("commit", e.Subjects, listedCommits),
		listed("DELETES", e.Deleted, listedFiles), listed("changes", e.Changed, listedFiles),
		listed("adds", e.Added, listedFiles),
	)
	if e.Unlisted {
		lines = append(lines, "  commits that the server has already may join or leave it too; they are NOT listed")
	}
	switch {
	case err != nil:
		lines = append(lines, "  its files could NOT be worked out: "+text.Line(err.Error(), 300))
	case len(e.Added)+len(e.Changed)+len(e.Deleted) == 0:
		lines = append(lines, "  no file changes")
	}
	return lines
}

func listed(label string, all []string, most int) (lines []string) {
	for _, item := range all[:min(len(all), most)] {
		lines = append(lines, "  "+label+" "+text.Line(drafts.Visible(item), listedWidth))
	}
	if more := len(all) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("  … and %d more", more))
	}
	return lines
}

// Diff returns the commits of a draft's push, and what it changes line by line.
func (s *Services) Diff(ctx context.Context, r drafts.Request, body []byte) (string, error) {
	c, known := s.callOf(r, body)
	if !r.IsPush() || !known {
		return "", errors.New("only a push to a service that is still configured has a diff; use --body")
	}
	ctx, stop := context.WithTimeout(ctx, inspectTimeout)
	defer stop()
	updates, p, err := s.openPush(c)
	if err != nil {
		return "", fmt.Errorf("the push cannot be read: %w", err)
	}
	var out strings.Builder
	for _, u := range updates {
		if u.deletes() {
			fmt.Fprintf(&out, "%s is deleted.\n", u.ref)
			continue
		}
		effect, err := p.Effect(ctx, u.from, u.to)
		fmt.Fprintf(&out, "%s:\n", u.ref)
		for _, line := range listed("commit", effect.Subjects, maxCommits) {
			fmt.Fprintln(&out, line)
		}
		if err != nil {
			fmt.Fprintf(&out, "  its files could NOT be worked out: %v\n", err)
		}
		out.WriteString(p.Diff(ctx, effect))
	}
	return s.k.Scrub(out.String()), nil
}
