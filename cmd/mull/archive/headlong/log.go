package headlong

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
)

const (
	logName  = "trajectory.jsonl"
	maxLine  = 32 << 20
	maxDepth = 32
	noLog    = "no " + logName + " that can be read"
)

// loose is a string, or any other JSON as it is written, since models invent steps.
type loose string

func (l *loose) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' || raw[0] == 'n' {
		return json.Unmarshal(raw, (*string)(l))
	}
	*l = loose(raw)
	return nil
}

// step is one line of a trajectory.
type step struct {
	Type, TS, Source, Content, Thought, Cmd, Command, Feedback, Reason loose
	From, To, Filename, Stdout, Stderr, Exit, TLDR                     loose

	ID         loose `json:"step_id"`
	Run        loose `json:"run_id"`
	ReplyTo    loose `json:"reply_to"`
	Base64     loose `json:"content_b64"`
	StdoutRef  loose `json:"stdout_ref"`
	StderrRef  loose `json:"stderr_ref"`
	StderrTail loose `json:"stderr_tail"`
	TimedOut   loose `json:"timed_out"`
	Summary    loose `json:"full_summary"`
}

func (s step) time() time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, string(s.TS)); err == nil && t.Year() >= 2000 {
			return t.UTC()
		}
	}
	return time.Time{}
}

// isRow reports whether rollups count the step.
func (s step) isRow() bool {
	counted := []loose{"thought", "action", "observation", "message", "feedback", "final", "shellm-run", "merge"}
	return s.Source != "seed" && slices.Contains(counted, s.Type)
}

// log is one trajectory, while it is read.
type log struct {
	dir    string
	parent *log
	id     string
	goal   string

	file   *os.File
	reader *bufio.Reader
	line   int
	// next is the step that was read last. at is its time, or that of the one before if it has none.
	next step
	at   time.Time

	branch string
	answer string
	// commands are those that wait for their output, by run.
	commands map[loose]int64
}

func (l *log) place() string { return fmt.Sprintf("%s/%s:%d", l.dir, logName, l.line) }

func (l *log) open(root *os.Root) (err error) {
	if l.file, _, err = files.OpenIn(root, l.dir+"/"+logName); err == nil {
		l.reader = bufio.NewReaderSize(l.file, 64<<10)
		l.line = 0
		l.commands = map[loose]int64{}
	}
	return err
}

func (l *log) close() error {
	file := l.file
	l.file, l.reader = nil, nil
	l.next = step{}
	return file.Close()
}

// advance reads the next step, and calls skip for each line that is not one. At the end it returns io.EOF.
func (l *log) advance(skip func(reason string)) error {
	for {
		line, err := l.readLine()
		if err != nil && (!errors.Is(err, io.EOF) || len(line) == 0) {
			return err
		}
		l.line++
		l.next = step{}
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
		switch {
		case len(line) > maxLine:
			skip("a line of over 32 MiB")
		case len(bytes.TrimSpace(line)) == 0:
		case json.Unmarshal(line, &l.next) == nil:
			l.at = cmp.Or(l.next.time(), l.at)
			return nil
		case err != nil:
			skip("a torn last line")
		default:
			skip("a line that is not a JSON object")
		}
	}
}

func (l *log) readLine() (line []byte, err error) {
	for {
		piece, err := l.reader.ReadSlice('\n')
		if len(line) <= maxLine {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// peek finds a log's id, its start and what it was for.
func (l *log) peek(root *os.Root) error {
	if err := l.open(root); err != nil {
		return err
	}
	var start time.Time
	const enough = 5
	for i := 0; i < enough && l.advance(func(string) {}) == nil; i++ { // the full read meets any error again
		l.id = cmp.Or(l.id, string(l.next.ID))
		start = cmp.Or(start, l.at)
		if l.next.Type == "prompt" || l.next.Type == "shellm-run" {
			l.goal = cmp.Or(l.goal, string(l.next.Content), string(l.next.Command))
		}
	}
	l.at = start
	return l.close()
}

// findLogs finds the trajectories under dir, parents first.
func (im *importer) findLogs(dir string, parent *log) (found []*log) {
	for _, entry := range im.list("trajectories", dir) {
		l := &log{dir: path.Join(dir, entry.Name()), parent: parent}
		switch {
		case !entry.IsDir() || slices.Contains([]string{"blobs", rollupDir, recapDir}, entry.Name()):
		case strings.Count(l.dir, "/") > maxDepth:
			im.Report.Leave("trajectories", l.dir, "nested too deeply")
		case l.peek(im.files) != nil:
			im.Report.Leave("trajectories", l.dir, noLog)
			found = append(found, im.findLogs(l.dir, parent)...)
		default:
			found = append(append(found, l), im.findLogs(l.dir, l)...)
		}
	}
	return found
}

// mainLog picks the log that info.txt names, or if it names none the first.
func (im *importer) mainLog(logs []*log) *log {
	const shortID = 8 // a log's folder starts with this much of its id
	prefix := im.root[:min(len(im.root), shortID)]
	for _, l := range logs {
		if l.parent == nil && (l.id == im.root || strings.HasPrefix(path.Base(l.dir), prefix)) {
			return l
		}
	}
	return nil
}
