package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/mull-agent/mull/internal/matter"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// Dir is the memories' folder within the mind.
	Dir = "memory"
	// MaxText is the most that one memory says, in bytes.
	MaxText = 32 << 10
	maxFile = 2 * MaxText
	maxName = 2000 // of a source, a speaker or a thread
)

// Draft is what a memory's file holds.
type Draft struct {
	Text, Source string
	// Kind is Fact and Scope is Everyone unless they are set.
	Kind, Scope   string
	From, Thread  string
	Time, Expires time.Time

	turn int // its place in an import, which orders those of one thread and time
}

type frontMatter struct {
	Kind    string `yaml:"kind"`
	Scope   string `yaml:"scope"`
	Source  string `yaml:"source"`
	Time    string `yaml:"time,omitempty"`
	Expires string `yaml:"expires,omitempty"`
	From    string `yaml:"from,omitempty"`
	Thread  string `yaml:"thread,omitempty"`
	Turn    int    `yaml:"turn,omitempty"`
}

// FromImport reports whether the file says that it was imported.
func (d Draft) FromImport() bool { return d.turn != 0 }

// Path is a memory's file within the mind.
func Path(id string) string { return Dir + "/" + id + ".md" }

// IDOf is the reverse of Path. ok is false for any other file of the mind.
func IDOf(name string) (id string, ok bool) {
	id = strings.TrimSuffix(strings.TrimPrefix(name, Dir+"/"), ".md")
	return id, Path(id) == name
}

// tidy fills in the defaults, and says what is wrong with the rest. It accepts a missing source.
func (d *Draft) tidy() error {
	d.Text = strings.TrimSpace(text.Decode([]byte(d.Text)))
	d.Source = strings.TrimSpace(d.Source)
	d.Kind = cmp.Or(strings.ToLower(d.Kind), Fact)
	d.Scope = cmp.Or(d.Scope, Everyone)
	within, name, _ := strings.Cut(d.Scope, ":")
	switch {
	case d.Text == "":
		return errors.New("it has no text")
	case len(d.Text) > MaxText:
		return fmt.Errorf("its text is over the limit of %d KiB; keep that in a file, and remember where",
			MaxText>>10)
	case max(len(d.Source), len(d.From), len(d.Thread), len(d.Scope)) > maxName:
		return fmt.Errorf("its source, speaker, thread or scope is over the limit of %d bytes", maxName)
	case !IsKind(d.Kind):
		return fmt.Errorf("%q is not a kind; use fact, directive, workflow or reference", text.Line(d.Kind, 40))
	case d.Scope != Everyone && (name == "" || (within != "person" && within != "project")):
		return fmt.Errorf("%q is not a scope; use everyone, person:HANDLE or project:NAME", text.Line(d.Scope, 40))
	}
	return nil
}

func (d Draft) file() ([]byte, error) {
	head := frontMatter{
		Kind: d.Kind, Scope: d.Scope, Source: d.Source, Time: d.Time.Format(time.RFC3339),
		From: d.From, Thread: d.Thread, Turn: d.turn,
	}
	if !d.Expires.IsZero() {
		head.Expires = d.Expires.Format(time.RFC3339)
	}
	encoded, err := yaml.Marshal(head)
	return fmt.Appendf(nil, "---\n%s---\n%s\n", encoded, d.Text), err
}

func parseFile(name string, data []byte, zone *time.Location) (d Draft, err error) {
	m, err := matter.Parse(name, text.Decode(data))
	if err != nil {
		return d, err
	}
	var made, expires string
	for _, field := range []struct {
		key string
		to  any
	}{
		{"kind", &d.Kind}, {"scope", &d.Scope}, {"source", &d.Source}, {"time", &made},
		{"expires", &expires}, {"from", &d.From}, {"thread", &d.Thread}, {"turn", &d.turn},
	} {
		if err := m.Get(field.key, field.to); err != nil {
			return d, err
		}
	}
	if d.Time, err = ParseTime(made, zone); err != nil {
		return d, m.Errorf("time", "%v", err)
	}
	if d.Expires, err = ParseTime(expires, zone); err != nil {
		return d, m.Errorf("expires", "%v", err)
	}
	d.Text = m.Body
	err = d.tidy()
	return d, err
}

// Read returns a memory's file as it is now. Of a broken one it returns all that it holds, as Text.
func (s *Store) Read(id string) (Draft, error) {
	if !fs.ValidPath(id) {
		return Draft{}, unknown(id)
	}
	data, err := s.k.Mind.Read(Path(id), maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Draft{}, unknown(id)
	}
	if err != nil {
		return Draft{}, err
	}
	d, err := parseFile(Path(id), data, s.Zone())
	if err != nil {
		return Draft{Text: text.Decode(data)}, nil
	}
	return d, nil
}

// ErrUnknown means that no memory has an id.
var ErrUnknown = errors.New("there is no such memory")

func unknown(id string) error {
	if seq := EventOf(id); seq > 0 {
		return fmt.Errorf("%w as %q, which is an event; `mull log --range %d-%[3]d` shows it", ErrUnknown, id, seq)
	}
	return fmt.Errorf("%w as %q; `mull mem recall WORDS` shows ids", ErrUnknown, text.Line(id, 80))
}
