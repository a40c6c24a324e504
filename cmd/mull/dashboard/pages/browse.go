package pages

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools/history"
)

const (
	// entriesListed and listingBytes bound one page of a folder.
	entriesListed = 100
	listingBytes  = 60_000
	// maxWalked is how many names are looked at in a search for the newest files.
	maxWalked = 2000
	// maxCrumbs is how many of the folders above a file are linked to.
	maxCrumbs = 6
)

// entry is a file or a folder in a list.
type entry struct {
	place
	Label    string
	IsDir    bool
	Size     int64
	Modified time.Time
	// Odd says why it cannot be opened, if it cannot.
	Odd string
}

type filePage struct {
	entry
	// Crumbs are the folders above it.
	Crumbs []option
	// A folder has Entries, and a file has Content.
	Entries listing[entry]
	Content content
	// Recent are the desk's newest files, on its first page.
	Recent []entry
	// Site is the folder, if it holds an index.html that can be opened as a preview.
	Site *place
	// Fault is what is wrong with a file that shapes the agent.
	Fault string
}

func (v *request) deskFile() (any, error) {
	p, err := v.browse(v.desk())
	if err == nil && p.name == "." && p.Entries.Pager.Page == 1 {
		p.Recent, err = v.newestFiles(p.place)
		p.Recent = first(p.Recent, few+1).Items
	}
	return p, err
}

func (v *request) mindFile() (any, error) {
	p, err := v.browse(v.mind())
	v.underMind(p.name)
	if err == nil && !p.IsDir {
		p.Fault, err = v.faultOf(p.name)
	}
	return p, err
}

// underMind puts a file of the mind under the tab from which people come to it.
func (v *request) underMind(name string) {
	switch top, _, _ := strings.Cut(name, "/"); top {
	case thinkers.Persona:
		v.under(personaTab)
	case "projects":
		v.under(projectsTab)
	case "tools", "skills", "thinkers":
		v.under(abilitiesTab)
	}
}

func (v *request) browse(top place) (p filePage, err error) {
	at, err := v.inPath(top)
	if err != nil {
		return p, err
	}
	if !at.folder.Has(at.name) {
		return p, errNoFile
	}
	p.entry, p.Crumbs = v.describe(at), v.crumbs(at)
	if at.name != "." {
		v.Title = p.Label
	}
	site := at
	switch {
	case p.Odd != "":
		return p, notFoundError{errors.New("that is " + p.Odd + ", so it cannot be opened")}
	case p.IsDir:
		p.Entries, err = v.list(at)
	default:
		p.Content, err = v.read(at, wholePage())
		site = at.parent()
	}
	if (p.IsDir || path.Base(at.name) == "index.html") && at.folder.Has(site.join("index.html").name) {
		p.Site = &site
	}
	return p, err
}

func (v *request) label(name string) string { return text.Line(v.home.Scrub(name), 255) }

func (v *request) crumbs(at place) (crumbs []option) {
	for at.name != "." {
		at = at.parent()
		crumb := option{at.Address(), v.label(path.Base(at.name))}
		if at.name == "." {
			crumb.Name = capitalised(at.root)
		} else if at.root == "mind" && path.Dir(at.name) == "projects" {
			crumb.Value = projectAddress(path.Base(at.name))
		}
		if len(crumbs) < maxCrumbs || at.name == "." {
			crumbs = slices.Insert(crumbs, 0, crumb)
		}
	}
	return crumbs
}

func (v *request) describe(at place) entry {
	e := entry{place: at, Label: v.label(path.Base(at.name))}
	info, err := at.stat()
	switch {
	case !fs.ValidPath(at.name) || v.home.Scrub(at.name) != at.name:
		e.Odd = "a name that cannot go in a link"
	case errors.Is(err, fs.ErrPermission):
		e.Odd = "something that mull may not read"
	case err != nil:
		e.Odd = "a link that is broken or leads outside the " + at.root
	case !info.IsDir() && !info.Mode().IsRegular():
		e.Odd = "a pipe, a socket or a device"
	default:
		e.IsDir, e.Size, e.Modified = info.IsDir(), info.Size(), info.ModTime()
	}
	return e
}

// list returns one page of a folder: its folders, then its files, and last what is hidden.
func (v *request) list(dir place) (l listing[entry], err error) {
	all, err := dir.folder.Entries(dir.name)
	rank := func(e fs.DirEntry) int {
		switch {
		case strings.HasPrefix(e.Name(), "."):
			return 2
		case e.IsDir():
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b fs.DirEntry) int { return rank(a) - rank(b) })
	const markup = 200
	address := len(dir.Address())
	shown := pageOf(v, "page", slices.Values(all), entriesListed, listingBytes, func(e fs.DirEntry) int {
		return markup + address + 3*len(e.Name()) + weigh(e.Name())
	})
	l.Pager = shown.Pager
	l.Pager.Cut = len(all) == files.MaxEntries
	for _, e := range shown.Items {
		l.Items = append(l.Items, v.describe(dir.join(e.Name())))
	}
	return l, err
}

// newestFiles returns the files under a folder, the newest first. It looks at the nearest ones first, and leaves
// out what the agent did not make: what people sent it, repositories that it cloned, and the files of its tools.
func (v *request) newestFiles(top place) (found []entry, err error) {
	err = top.folder.Do(func(root *os.Root) error {
		left := maxWalked
		for queue := []place{top}; len(queue) > 0 && left > 0; queue = queue[1:] {
			names, unreadable := files.EntriesIn(root, queue[0].name)
			isRepository := slices.ContainsFunc(names, func(e fs.DirEntry) bool { return e.Name() == ".git" })
			if unreadable != nil || (isRepository && queue[0] != top) {
				continue // the folder's own page says what is wrong with it
			}
			names = names[:min(len(names), left)]
			left -= len(names)
			for _, name := range names {
				at := queue[0].join(name.Name())
				if strings.HasPrefix(name.Name(), ".") || history.Ignored(at.name) || at.name == "inbox" {
					continue
				}
				if name.IsDir() {
					queue = append(queue, at)
				} else if e, ok := v.regularFile(root, top, at); ok {
					found = append(found, e)
				}
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b entry) int {
		return cmp.Or(b.Modified.Compare(a.Modified), strings.Compare(a.name, b.name))
	})
	return found, err
}

// regularFile describes a file by its path from top, if it is one that can be opened.
func (v *request) regularFile(root *os.Root, top, at place) (_ entry, ok bool) {
	info, err := root.Lstat(at.name)
	if err != nil || !info.Mode().IsRegular() || !fs.ValidPath(at.name) || v.home.Scrub(at.name) != at.name {
		return entry{}, false
	}
	label := v.label(strings.TrimPrefix(at.name, top.name+"/"))
	return entry{place: at, Label: label, Size: info.Size(), Modified: info.ModTime()}, true
}
