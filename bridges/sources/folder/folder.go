// Package folder is the source that tells which files appeared, changed or went,
// or for a git repository which commits and branches are new.
//
// It compares what is there with what was, so nothing is missed while mull is
// stopped. It reads no file's contents and follows no link.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/internal/watch"
)

const (
	maxFiles   = 50_000
	namedFiles = 40
	// quiet is the pause that ends a burst of changes.
	quiet = 1500 * time.Millisecond
	// bursts is the key of the mark that counts the bursts. No file can have this name.
	bursts = "/"
)

type source struct {
	config.Source
	env sources.Env
}

// New returns the source for a table with a folder.
func New(c config.Source, env sources.Env) sources.Source { return source{c, env} }

// skipped names what editors, downloads and package managers leave about.
func skipped(name string) bool {
	name = path.Base(name)
	hidden := name != "." && strings.HasPrefix(name, ".")
	backup := strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~")
	temporary := slices.Contains([]string{".swp", ".tmp", ".part", ".crdownload"}, path.Ext(name))
	return hidden || backup || temporary || name == "node_modules"
}

func (s source) Watch(ctx context.Context, changed func()) {
	dir, err := s.env.Home.Apart(s.Folder)
	for err != nil {
		changed() // Pull says what is wrong
		if !clock.Wait(ctx, clock.System{}, s.Every.Duration, nil) {
			return
		}
		dir, err = s.env.Home.Apart(s.Folder)
	}
	opts := watch.Options{Skip: skipped, Quiet: quiet}
	if repository := gitDir(dir); repository != "" {
		dir = repository
		opts.Skip = isNoRef
	}
	watch.New(dir, opts).Run(ctx, func([]string) { changed() })
}

func (s source) Pull(ctx context.Context, r sources.Request) sources.Result {
	dir, err := s.env.Home.Apart(s.Folder)
	if err != nil {
		return sources.Unreadable(err)
	}
	if gitDir(dir) != "" {
		return s.pullGit(ctx, dir, r)
	}
	if _, counted := r.Marks[bursts]; !counted {
		r.First, r.Marks = true, nil
	}
	result := scan(ctx, dir, r.Marks)
	if result.Marks == nil {
		return result
	}
	count, _ := strconv.Atoi(r.Marks[bursts]) // none is 0
	if item, changed := burst(r, result.Marks); changed {
		count++
		item.ID = sources.Digest(strconv.Itoa(count), item.Text)
		item.URL = "file://" + dir
		result.Items = []sources.Item{item}
	}
	result.Marks[bursts] = strconv.Itoa(count)
	return result
}

// scan marks each file with its size and time. What cannot be read keeps its old mark, so that it is not
// reported as gone.
func scan(ctx context.Context, dir string, old sources.Marks) sources.Result {
	result := sources.Result{State: sources.Complete, Marks: sources.Marks{}}
	err := filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if file == dir {
			if err == nil && !entry.IsDir() {
				err = fmt.Errorf("%s is not a folder", dir)
			}
			return err
		}
		name := strings.ToValidUTF8(file[len(dir)+1:], "\uFFFD")
		var info fs.FileInfo
		switch {
		case skipped(name) && entry.IsDir():
			return fs.SkipDir
		case skipped(name):
			return nil
		case len(result.Marks) >= maxFiles:
			return fmt.Errorf("it holds more than %d files; choose a smaller folder", maxFiles)
		case err == nil && !entry.IsDir():
			info, err = entry.Info()
		}
		if info != nil {
			result.Marks[name] = fmt.Sprintf("%x-%x", info.Size(), info.ModTime().UnixNano())
		} else if err != nil && !errors.Is(err, os.ErrNotExist) {
			result.State, result.Problem = sources.Partial, err.Error()
			for was, mark := range old {
				if was == name || strings.HasPrefix(was, name+"/") {
					result.Marks[was] = mark
				}
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return sources.Unreadable(err)
	}
	return result
}

// burst is one item for all that differs between two scans.
func burst(r sources.Request, now sources.Marks) (item sources.Item, changed bool) {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if was, known := r.Marks[name]; !known {
			lines = append(lines, "new: "+text.Line(name, 200))
		} else if was != now[name] {
			lines = append(lines, "changed: "+text.Line(name, 200))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Marks)) {
		if _, still := now[name]; !still && name != bursts {
			lines = append(lines, "gone: "+text.Line(name, 200))
		}
	}
	if len(lines) == 0 {
		return item, false
	}
	item.Title = fmt.Sprintf("%s, and %s", lines[0], text.Count(len(lines)-1, "other change"))
	if r.First {
		item.Title = "The folder holds " + text.Count(len(lines), "file")
	} else if len(lines) == 1 {
		item.Title = ""
	}
	if more := len(lines) - namedFiles; more > 0 {
		lines = append(lines[:namedFiles], fmt.Sprintf("and %d more", more))
	}
	item.Text = strings.Join(lines, "\n")
	return item, true
}
