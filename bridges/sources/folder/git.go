package folder

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/host"
)

const (
	firstCommits = 10
	maxCommits   = 2000
)

// gitDir returns the git data of the repository whose top is dir, or "".
func gitDir(dir string) string {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	switch {
	case has(".git"):
		return filepath.Join(dir, ".git")
	case has("HEAD") && has("objects") && has("refs"):
		return dir
	}
	return ""
}

// isNoRef reports whether a path in git's data has no bearing on its branches.
func isNoRef(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return !slices.Contains([]string{"refs", "packed-refs", "reftable"}, top)
}

// git runs only plumbing, which starts no hook, pager or filter that a repository names.
func git(ctx context.Context, dir, input string, args ...string) (string, error) {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	out, err := host.Program{
		Args: append([]string{"git", "-C", dir, "-c", "core.fsmonitor=false"}, args...),
		// A partial clone fetches what it lacks, by any program that its config names. Only the
		// environment overrules that.
		Env:   append(env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="),
		Input: input,
	}.Run(ctx)
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}

// pullGit marks each branch with its tip, and reports what the old tips do not reach.
func (s source) pullGit(ctx context.Context, dir string, r sources.Request) sources.Result {
	if _, wasPlain := r.Marks[bursts]; wasPlain {
		r.First, r.Marks = true, nil
	}
	tips, err := readTips(ctx, dir)
	if err != nil {
		return sources.Unreadable(err)
	}
	log, err := readLog(ctx, dir, r, tips)
	if err != nil {
		return sources.Unreadable(err)
	}
	result := sources.Result{State: sources.Complete, Marks: tips, Items: s.commits(dir, log, tips)}
	if len(result.Items) == maxCommits {
		result.State = sources.Partial
		result.Problem = fmt.Sprintf("only the newest %d new commits were read", maxCommits)
	}
	if !r.First {
		result.Items = append(branches(dir, r.Marks, tips), result.Items...)
	}
	return result
}

func readTips(ctx context.Context, dir string) (sources.Marks, error) {
	refs, err := git(ctx, dir, "", "for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads",
		"refs/remotes")
	tips := sources.Marks{}
	for line := range strings.Lines(refs) {
		if f := strings.Fields(line); len(f) == 2 { // with three it is an alias, such as origin/HEAD
			name := strings.TrimPrefix(strings.TrimPrefix(f[1], "refs/heads/"), "refs/remotes/")
			tips[strings.ToValidUTF8(name, "\uFFFD")] = f[0]
		}
	}
	return tips, err
}

// readLog lists the commits that tips reach and the earlier ones do not, oldest first.
func readLog(ctx context.Context, dir string, r sources.Request, tips sources.Marks) (string, error) {
	var revisions []string
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		if r.Marks[name] != tips[name] {
			revisions = append(revisions, tips[name])
		}
	}
	if len(revisions) == 0 {
		return "", nil
	}
	for _, tip := range r.Marks {
		revisions = append(revisions, "^"+tip)
	}
	limit := maxCommits
	if r.First {
		limit = firstCommits
	}
	return git(ctx, dir, strings.Join(revisions, "\n")+"\n",
		"rev-list", "--ignore-missing", "--stdin", "--reverse", "--encoding=UTF-8",
		"--max-count="+strconv.Itoa(limit), "--format=%x00%H%n%ct%n%an%n%ae%n%s%n%b%x00")
}

func (s source) commits(dir, log string, tips sources.Marks) (items []sources.Item) {
	tipOf := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		tipOf[tips[name]] = append(tipOf[tips[name]], name)
	}
	for i, record := range strings.Split(log, "\x00") {
		f := strings.SplitN(record, "\n", 6)
		if i%2 == 0 || len(f) < 6 {
			continue
		}
		hash, name, address := f[0], f[2], f[3]
		item := sources.Item{
			ID: hash, Version: hash, Title: f[4], Text: strings.TrimSpace(f[5]), URL: "commit:" + dir + ":" + hash,
			From: fmt.Sprintf("%s <%s>", name, address), FromMe: sources.IsMe(s.Me, name, address),
		}
		if names := tipOf[hash]; len(names) > 0 {
			item.Text = strings.TrimSpace(item.Text + "\n\nOn " + strings.Join(names, ", "))
		}
		if seconds, err := strconv.ParseInt(f[1], 10, 64); err == nil {
			item.Time = time.Unix(seconds, 0)
		}
		items = append(items, item)
	}
	return items
}

func branches(dir string, was, now sources.Marks) (items []sources.Item) {
	missing := func(from, in sources.Marks, title string) {
		for _, name := range slices.Sorted(maps.Keys(from)) {
			if in[name] == "" {
				items = append(items, sources.Item{
					ID: "branch " + name, Title: title + name, URL: "commit:" + dir + ":" + from[name],
				})
			}
		}
	}
	missing(now, was, "New branch ")
	missing(was, now, "Deleted branch ")
	return items
}
