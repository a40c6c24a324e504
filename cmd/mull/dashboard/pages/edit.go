package pages

import (
	"bytes"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/reload"
)

// editBytes is the most text that the editor opens, once it is escaped.
const editBytes = 200_000

const byteOrderMark = "\uFEFF"

type editPage struct {
	place
	// Version stands for the file as this page knows it. Saving is refused if it is no longer so.
	Version string
	New     bool
	// Conflict is set if the file changed while the owner typed. Lines then show what saving would do to it.
	Conflict bool
	Lines    []diffLine
	Cut      bool
}

func (v *request) editor() (any, error) {
	at, err := v.inPath(v.mind())
	if err != nil {
		return nil, err
	}
	v.Title = "Edit " + v.label(at.name)
	v.underMind(at.name)
	p := editPage{place: at}
	data, err := at.folder.Read(at.name, reload.MaxSaved)
	switch {
	case errors.Is(err, fs.ErrNotExist) && v.refused(): // it was deleted meanwhile, and saving brings it back
	case errors.Is(err, files.ErrTooLarge):
		return nil, errTooLongToEdit
	case err != nil:
		return nil, errNoFile
	default:
		p.Version = reload.Version(data)
	}
	words, err := v.editable(data)
	if err != nil {
		return nil, err
	}
	v.fill(url.Values{"text": {words}})
	if p.Conflict = v.refused() && v.field("version") != p.Version; p.Conflict {
		patch := diff.Diff("a/"+at.name, []byte(words), "b/"+at.name, []byte(v.typed("text")))
		p.Lines, p.Cut = splitDiff(text.Harmless(string(patch)))
	}
	return p, nil
}

var errTooLongToEdit = notFoundError{errors.New("that file is too long to edit here; ask for the change in the chat")}

var errNotUTF8 = notFoundError{errors.New(
	"that file is not text in UTF-8, and saving it here would change its encoding; ask for the change in the chat")}

// editable returns a file's text, unless saving it from a form would damage it.
func (v *request) editable(data []byte) (string, error) {
	words := text.Decode(data)
	switch {
	case !utf8.Valid(data):
		return "", errNotUTF8
	case strings.ContainsAny(words, "\x00\r"):
		return "", notFoundError{errors.New("that file is not plain text, so it cannot be edited here")}
	case weigh(words) > editBytes:
		return "", errTooLongToEdit
	case v.home.Scrub(words) != words:
		return "", notFoundError{errors.New("that file holds one of your keys, which no page shows")}
	}
	return words, nil
}

// CanEdit reports whether a file is worth offering to the editor.
func (p filePage) CanEdit() bool { return p.root == "mind" && p.Content.IsText && p.Size <= editBytes }

func (v *request) newFileForm() (any, error) {
	folder := strings.TrimPrefix(path.Clean("/"+v.r.URL.Query().Get("in")), "/")
	if folder != "" {
		folder += "/"
	}
	v.underMind(folder)
	v.fill(url.Values{"name": {text.Line(folder, 500)}, "text": nil})
	return editPage{place: v.mind(), New: true}, nil
}

func (v *request) saveFile() error {
	at, err := v.inPath(v.mind())
	if err != nil {
		return err
	}
	was, err := at.folder.Read(at.name, reload.MaxSaved)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !utf8.Valid(was) {
		return errNotUTF8
	}
	v.next = at.Address()
	return v.home.Reloader.Save(v.ctx, at.name, v.field("version"), inStyleOf(was, v.typed("text")))
}

func (v *request) createFile() error {
	name := v.field("name")
	v.next = v.mind().join(name).Address()
	err := v.home.Reloader.Save(v.ctx, name, "", inStyleOf([]byte("\n"), v.typed("text")))
	if errors.Is(err, reload.ErrChanged) {
		return errors.New("there is already a file of that name; choose another")
	}
	return err
}

// inStyleOf gives a text the line endings and the byte order mark of the
// file that it replaces, so that the history shows only what the owner changed.
func inStyleOf(was []byte, words string) []byte {
	if bytes.HasSuffix(was, []byte("\n")) && words != "" && !strings.HasSuffix(words, "\n") {
		words += "\n"
	}
	if strings.HasPrefix(words, "#!") {
		return []byte(words) // a script would not run with CRLF or a byte order mark
	}
	if lines := bytes.Count(was, []byte("\n")); lines > 0 && bytes.Count(was, []byte("\r\n")) == lines {
		words = strings.ReplaceAll(words, "\n", "\r\n")
	}
	if bytes.HasPrefix(was, []byte(byteOrderMark)) {
		words = byteOrderMark + words
	}
	return []byte(words)
}

// faultOf says what keeps a file of the mind from being in force, or "".
func (v *request) faultOf(name string) (fault string, err error) {
	parts := strings.Split(name, "/")
	var entries []tools.Entry
	var problem error
	switch {
	case name == thinkers.Persona || name == thinkers.JobPrompt:
		_, problem = v.home.Thinkers.Library.File(name)
	case parts[0] == "thinkers" && len(parts) > 2:
		_, problem = v.home.Thinkers.Library.Get(parts[1])
	case parts[0] == "tools" && len(parts) == 2:
		entries, err = tools.List(v.home.Mind)
	case parts[0] == "skills" && len(parts) > 2:
		entries, err = v.home.Skills.List()
	}
	if problem != nil {
		return v.explain(problem) + " The last version that worked, if there is one, stays in use.", nil
	}
	if name == thinkers.Persona || files.Within(name, "thinkers/mind") {
		if cannotThink := v.home.Check(); cannotThink != nil {
			return v.Name + " cannot think as things are. " + v.explain(cannotThink), nil
		}
	}
	if i := slices.IndexFunc(entries, func(e tools.Entry) bool { return e.Name == parts[1] }); i >= 0 {
		fault = v.Trouble(v.home.Scrub(entries[i].Problem))
	}
	return fault, err
}
