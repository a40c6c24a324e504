package pages

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/loop/projects"
)

// projectFile says what a project is for, and where it stands.
const projectFile = "project.md"

func projectAddress(name string) string { return "/mind/projects/" + url.PathEscape(name) }

// shownProject is a project with no key in its words.
type shownProject struct {
	projects.Project
	Address string
}

// Status is where it stands, in a word or a few. What the owner ruled comes before what the agent wrote.
func (p shownProject) Status() string { return cmp.Or(p.Ruling, p.State, "active") }

func (v *request) allProjects() (shown []shownProject, err error) {
	all, err := v.home.Projects.List()
	for _, p := range all {
		if v.home.Scrub(p.Name) != p.Name {
			continue // its address would give the key away; the list of the mind's files still has it
		}
		for _, field := range []*string{&p.Aim, &p.State, &p.Next, &p.For, &p.Done, &p.Delivered} {
			*field = v.home.Scrub(*field)
		}
		shown = append(shown, shownProject{p, projectAddress(p.Name)})
	}
	return shown, err
}

func (v *request) projects() (any, error) {
	all, err := v.allProjects()
	return paged(v, "page", all, maxListed), err
}

func (v *request) projectInPath() (shownProject, error) {
	all, err := v.allProjects()
	i := slices.IndexFunc(all, func(p shownProject) bool { return p.Name == v.r.PathValue("name") })
	if i < 0 {
		return shownProject{}, cmp.Or(err, gone("project"))
	}
	return all[i], err
}

type projectPage struct {
	shownProject
	Folder place
	// Result is its latest result, if it has one, and Content the start of that.
	Result   *entry
	Content  content
	Entries  listing[entry]
	Previews []shownPreview
}

func (v *request) project() (any, error) {
	project, err := v.projectInPath()
	if err != nil {
		return nil, err
	}
	v.Title = v.label(project.Name)
	p := projectPage{shownProject: project, Folder: v.mind().join("projects").join(project.Name)}
	p.Previews = slices.DeleteFunc(v.openPreviews(), func(shown shownPreview) bool {
		return !files.Within(shown.Of, p.Folder.inSandbox())
	})
	var listErr, resultErr error
	p.Entries, listErr = v.list(p.Folder)
	if p.Result, resultErr = v.latestResult(p.Folder, project.Delivered); p.Result != nil {
		p.Content, err = v.read(p.Result.place, extent{parameter: "part", lines: 40, rows: 20})
	}
	return p, errors.Join(listErr, resultErr, err)
}

// latestResult picks the file that best shows what has come of a project. That is the newest that its
// "delivered" line names, or else its newest report, or else its newest picture or table, or else any file.
func (v *request) latestResult(folder place, delivered string) (*entry, error) {
	var latest *entry
	endsName := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("`'\"()[],;", r) }
	for _, word := range strings.FieldsFunc(delivered, endsName) {
		for _, dir := range []place{folder, v.mind(), v.desk()} {
			at, exists := v.resolve(dir, strings.TrimRight(word, ".:"))
			if !exists {
				continue
			}
			if e := v.describe(at); e.Odd == "" && !e.IsDir && (latest == nil || e.Modified.After(latest.Modified)) {
				latest = &e
			}
			break
		}
	}
	if latest != nil {
		return latest, nil
	}
	all, err := v.newestFiles(folder)
	all = slices.DeleteFunc(all, func(e entry) bool { return e.Label == projectFile })
	if len(all) == 0 {
		return nil, err
	}
	for _, kinds := range []string{".md .markdown", ".png .jpg .jpeg .gif .webp .svg .csv .tsv .html .pdf .txt"} {
		isOne := func(e entry) bool { return slices.Contains(strings.Fields(kinds), strings.ToLower(path.Ext(e.name))) }
		if i := slices.IndexFunc(all, isOne); i >= 0 {
			return &all[i], err
		}
	}
	return &all[0], err
}
