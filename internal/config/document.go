package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A document is a TOML file's values, and where each was written. A path is
// like "model#0.price.input": repeated tables are numbered.
type document struct {
	file    string
	values  map[string]any
	lines   map[string]int
	headers []header
	// ends has the offset just after the key of each key = value.
	ends map[string]int
}

// A header is a [table] or [[table]] line.
type header struct {
	name string
	line int
}

func readDocument(file, source string) (*document, error) {
	d := &document{file: file, lines: map[string]int{}, ends: map[string]int{}}
	data := []byte(source)
	if err := toml.Unmarshal(data, &d.values); err != nil {
		return nil, syntaxError(file, source, err)
	}
	var parser unstable.Parser
	parser.Reset(data)
	marker := lineMarker{document: d, data: data, line: 1, repeats: map[string]int{}}
	for current := ""; parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			marker.value(marker.key(current, node), node.Value())
		} else {
			current = marker.key("", node)
			d.headers = append(d.headers, header{dotted(current), marker.line})
		}
	}
	if err := parser.Error(); err != nil {
		return nil, syntaxError(file, source, err)
	}
	return d, nil
}

// A lineMarker visits keys in the file's order and records their lines.
type lineMarker struct {
	*document
	data         []byte
	offset, line int
	repeats      map[string]int
}

func (m *lineMarker) key(path string, node *unstable.Node) string {
	for parts := node.Key(); parts.Next(); {
		offset := int(parts.Node().Raw.Offset)
		m.line += bytes.Count(m.data[min(m.offset, offset):offset], []byte("\n"))
		m.offset = offset
		path = join(path, string(parts.Node().Data))
		m.mark(path)
		if node.Kind == unstable.KeyValue && parts.IsLast() {
			m.ends[path] = offset + int(parts.Node().Raw.Length)
		}
		if node.Kind == unstable.ArrayTable && parts.IsLast() {
			m.repeats[path]++
		}
		if n := m.repeats[path]; n > 0 {
			path = item(path, n-1)
			m.mark(path)
		}
	}
	return path
}

func (m *lineMarker) value(path string, node *unstable.Node) {
	for i, children := 0, node.Children(); children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			m.value(m.key(path, child), child.Value())
		} else {
			m.value(item(path, i), child)
		}
	}
}

func (m *lineMarker) mark(path string) {
	if m.lines[path] == 0 {
		m.lines[path] = m.line
	}
}

// lineOf is the line of path, or else of the nearest thing around it.
func (d *document) lineOf(path string) int {
	for path != "" && d.lines[path] == 0 {
		path = path[:max(strings.LastIndexAny(path, ".#"), 0)]
	}
	return d.lines[path]
}

func join(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

func item(path string, i int) string { return fmt.Sprintf("%s#%d", path, i) }

// dotted is a path as the owner would write it.
func dotted(path string) string {
	parts := strings.Split(path, ".")
	for i := range parts {
		parts[i], _, _ = strings.Cut(parts[i], "#")
	}
	return strings.Join(parts, ".")
}

// syntaxError explains a file that is not TOML, without quoting any value.
func syntaxError(file, source string, err error) *Error {
	e := &Error{
		File:    file,
		Problem: strings.TrimPrefix(err.Error(), "toml: "),
		Remedy:  `write key = "text", key = 12 or [table], one to a line, and put text and durations in quotes`,
	}
	var decode *toml.DecodeError
	if !errors.As(err, &decode) {
		return e
	}
	e.Line, _ = decode.Position()
	lines := strings.Split(source, "\n")
	number := max(e.Line, 1)
	line := lines[min(number, len(lines))-1]
	if key, _, ok := strings.Cut(line, "="); ok && isVariable(strings.TrimSpace(key)) {
		e.Key = strings.TrimSpace(key)
	}
	switch {
	case strings.Contains(e.Problem, "already"):
		e.Remedy = "keep only one of the two"
	case strings.ContainsAny(line, "“”‘’"):
		e.Problem, e.Remedy = "curly quotes", `use straight ones: "`
	case strings.ContainsAny(line, "\u00a0\u200b\ufeff"):
		e.Problem, e.Remedy = "a no-break space or an invisible character", "type the line again with plain spaces"
	case strings.Contains(e.Problem, "escape"):
		e.Remedy = "put text that holds a backslash in 'single quotes'"
	}
	return e
}
