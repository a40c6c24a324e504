package pages

import (
	"html/template"
	"io"
	"iter"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/cmd/mull/dashboard/document"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
)

const (
	// maxShown is how much of a file can be paged through. A download has all of it.
	maxShown = 4 << 20
	// contentBytes bounds one page of code or of a table.
	contentBytes = 120_000
	lineBytes    = 20_000
	cellBytes    = 500
	maxColumns   = 100
)

// An extent is how much of a file one page shows, and the parameter of the address that picks the page.
type extent struct {
	parameter   string
	lines, rows int
}

func wholePage() extent { return extent{"page", 1000, 200} }

// content is one page of a file. It has one of Picture, Markdown, Table and Lines, or none if it cannot be shown.
type content struct {
	Picture  string
	Markdown template.HTML
	Table    *table
	Lines    []string
	// FirstLine numbers the first of Lines, and Wraps is set if they are prose rather than code.
	FirstLine int
	Wraps     bool
	Pager     pager
	// IsText is set for any text, and Formats if it can be shown both formatted and as it was written.
	IsText, Formats, AsText bool
	// Omissions say what was left out.
	Omissions []string
}

type table struct {
	Head []string
	Rows [][]string
	// Numeric marks the columns that hold only numbers.
	Numeric []bool
	Total   int
}

// IsNumeric reports whether a column is set flush right.
func (t *table) IsNumeric(column int) bool { return column < len(t.Numeric) && t.Numeric[column] }

func (c *content) omit(words string) {
	if !slices.Contains(c.Omissions, words) {
		c.Omissions = append(c.Omissions, words)
	}
}

func (v *request) read(at place, e extent) (c content, err error) {
	var data []byte
	err = v.open(at, func(file *io.SectionReader) (err error) {
		if data, err = io.ReadAll(io.LimitReader(file, sniffBytes)); err != nil || pictureType(data) != "" {
			return err
		}
		if file.Size() > maxShown {
			c.omit("Only its first " + v.Bytes(maxShown) + " can be read here.")
		}
		data, err = io.ReadAll(io.NewSectionReader(file, 0, min(file.Size(), maxShown)))
		return err
	})
	if err != nil || pictureType(data) != "" {
		return content{Picture: at.Raw()}, err
	}
	words, isText := document.Decode(data)
	if !isText {
		return content{}, nil
	}
	words = v.home.Scrub(words)
	kind := strings.ToLower(path.Ext(at.name))
	c.IsText = true
	c.Formats = words != "" && slices.Contains([]string{".md", ".markdown", ".csv", ".tsv", ".tab", ".svg"}, kind)
	c.AsText = c.Formats && v.r.FormValue("as") == "text"
	switch {
	case !c.Formats || c.AsText:
		c.Wraps = slices.Contains([]string{".md", ".markdown", ".txt"}, kind)
		v.readLines(&c, words, e)
	case kind == ".svg":
		c.Picture, c.Omissions = at.Raw(), nil
	case kind == ".csv":
		v.readTable(&c, document.Rows(words, ','), e)
	case kind == ".tsv" || kind == ".tab":
		v.readTable(&c, document.Rows(words, '\t'), e)
	default:
		v.readMarkdown(&c, at, words, e)
	}
	return c, nil
}

const sniffBytes = 512

// pictureType returns the media type of bytes that start a picture which can hold no script, or "".
func pictureType(start []byte) string {
	kind := http.DetectContentType(start)
	if view.IsPlainImage(kind) {
		return kind
	}
	return ""
}

func (v *request) readLines(c *content, words string, e extent) {
	const markup = len("<li></li>")
	lines := pageOf(v, e.parameter, strings.Lines(text.Harmless(words)), e.lines, contentBytes, func(line string) int {
		return markup + min(weigh(line), lineBytes)
	})
	c.FirstLine, c.Pager = lines.Before+1, lines.Pager
	for _, line := range lines.Items {
		line, cut := clip(strings.TrimSuffix(line, "\n"), lineBytes)
		if cut {
			c.omit("Very long lines are shortened.")
		}
		c.Lines = append(c.Lines, line)
	}
}

func (v *request) readMarkdown(c *content, at place, words string, e extent) {
	if path.Base(at.name) == projectFile {
		words = strings.ReplaceAll(words, "\n", "  \n") // each of its lines is a field
	}
	if at.root == "mind" && at.name == thinkers.Persona {
		words = strings.ReplaceAll(words, "{{name}}", v.Name)
	}
	parts := paged(v, e.parameter, document.Parts(text.Harmless(words)), 1)
	c.Pager = parts.Pager
	c.Markdown = document.Markdown(parts.Items[0], func(name string, picture bool) string {
		target, exists := v.resolve(at.parent(), name)
		switch {
		case !exists:
			return ""
		case picture:
			return target.Raw()
		}
		return target.Address()
	})
}

func (v *request) readTable(c *content, rows iter.Seq[[]string], e extent) {
	t := new(table)
	body := func(yield func([]string) bool) {
		for row := range rows {
			if t.Head == nil {
				t.Head = c.fit(row)
			} else if !yield(row) {
				return
			}
		}
	}
	shown := pageOf(v, e.parameter, body, e.rows, contentBytes, func(row []string) (size int) {
		for _, cell := range row[:min(len(row), maxColumns)] {
			size += len(`<td class="number"></td>`) + min(weigh(text.Harmless(cell)), cellBytes)
		}
		return size
	})
	width := len(t.Head)
	for _, row := range shown.Items {
		t.Rows = append(t.Rows, c.fit(row))
		width = max(width, min(len(row), maxColumns))
	}
	for column := range width {
		t.Numeric = append(t.Numeric, isNumeric(t.Rows, column))
	}
	t.Total = shown.Before + len(shown.Items) + shown.More
	c.Table, c.Pager = t, shown.Pager
}

// fit returns as much of a row as is shown.
func (c *content) fit(row []string) (cells []string) {
	if len(row) > maxColumns {
		c.omit("Only the first " + text.Count(maxColumns, "column") + " are shown.")
	}
	for _, cell := range row[:min(len(row), maxColumns)] {
		cell, cut := clip(text.Harmless(cell), cellBytes)
		if cut {
			c.omit("Long cells are shortened.")
		}
		cells = append(cells, cell)
	}
	return cells
}

var numberCell = text.Pattern(`^\s*[-+−(]?\p{Sc}?\s?\d[\d.,' ]*(%|\p{Sc}|\))?\s*$`)

func isNumeric(rows [][]string, column int) (found bool) {
	for _, row := range rows {
		if column >= len(row) || row[column] == "" {
			continue
		}
		if !numberCell().MatchString(row[column]) {
			return false
		}
		found = true
	}
	return found
}
