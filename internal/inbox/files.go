package inbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// The limits on the files of one message or say.
const (
	MaxFile  = 20 << 20
	MaxFiles = 10
)

const (
	fetchTries   = 3
	fetchTimeout = time.Minute
)

// errTooLarge refuses a file of more than MaxFile bytes.
var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", MaxFile>>20)

var errSignIn = errors.New("the service sent a sign-in page in its place, so I may not be allowed to download it")

// Attachment is a file that is fetched only if its sender is known.
type Attachment struct {
	Name string
	// Size is what the service claims, or 0.
	Size int64
	// Type is the media type that the service claims, or "".
	Type string
	// Voice marks speech, and Seconds is its length if that is known.
	Voice   bool
	Seconds int
	Fetch   func(ctx context.Context, to io.Writer) error
}

// Held is the Fetch of a file that is already in memory.
func Held(data []byte) func(context.Context, io.Writer) error {
	return func(_ context.Context, to io.Writer) error {
		_, err := to.Write(data)
		return err
	}
}

// Files keeps what people attach: in the stream, and as a copy on the desk.
type Files struct {
	Stream *stream.Stream
	Desk   files.Folder
	// DeskPath is where the sandbox sees the desk.
	DeskPath string
	// Transcribe turns speech into text.
	Transcribe func(ctx context.Context, name string, audio []byte, seconds int) (string, error)
}

// Attach fetches files for a message. What goes wrong with one is added to the
// message's text, and returned for its sender; an error means that nothing can be stored.
func (f Files) Attach(ctx context.Context, m *Incoming, attachments []Attachment) (problems []string, err error) {
	if len(attachments) > MaxFiles {
		attachments = attachments[:MaxFiles]
		problems = []string{fmt.Sprintf("Only the first %d files were taken.", MaxFiles)}
	}
	for _, a := range attachments {
		name := safeName(a.Name)
		data, err := f.fetch(ctx, a)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			problems = append(problems,
				fmt.Sprintf("The file %s was not taken: %s.", name, text.Line(err.Error(), 200)))
			continue
		}
		file, err := f.store(name, data)
		if err != nil {
			return nil, err
		}
		if file.Path, err = f.putOnDesk(name, data); err != nil {
			problems = append(problems,
				fmt.Sprintf("The file %s could not be put on the desk: %s.", name, text.Line(err.Error(), 200)))
		}
		m.Files = append(m.Files, file)
		if a.Voice {
			m.Text += "\n" + f.transcript(ctx, name, data, a.Seconds)
		}
	}
	for _, problem := range problems {
		m.Text += "\n[" + problem + "]"
	}
	m.Text = strings.TrimLeft(m.Text, "\n")
	return problems, nil
}

// putOnDesk returns the path at which the sandbox finds the copy.
func (f Files) putOnDesk(name string, data []byte) (string, error) {
	day := f.Stream.Clock().Now().Format(time.DateOnly)
	place := path.Join("inbox", day, strings.ToLower(rand.Text()[:6])+"-"+name)
	if err := f.Desk.Write(place, bytes.NewReader(data), 0o644); err != nil {
		return "", err
	}
	return path.Join(f.DeskPath, place), nil
}

func (f Files) transcript(ctx context.Context, name string, audio []byte, seconds int) string {
	words, err := f.Transcribe(ctx, name, audio, seconds)
	if err != nil {
		return fmt.Sprintf("[A voice note, not transcribed: %s]", text.Line(err.Error(), 200))
	}
	return "[A voice note, transcribed:] " + words
}

// fetch tries a few times, unless the failure is final.
func (f Files) fetch(ctx context.Context, a Attachment) ([]byte, error) {
	if a.Size > MaxFile {
		return nil, errTooLarge
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	for n := 1; ; n++ {
		var to capped
		err := a.Fetch(ctx, &to)
		if to.full {
			return nil, errTooLarge
		}
		if err == nil && a.isSignInPage(to.data) {
			return nil, errSignIn
		}
		if err == nil || retry.IsFinal(err) || n == fetchTries {
			return to.data, err
		}
		wait, _ := retry.After(err)
		if !clock.Wait(ctx, f.Stream.Clock(), max(wait, time.Second), nil) {
			return to.data, err
		}
	}
}

// isSignInPage reports whether a download is a web page that the service sent in place of the file.
func (a Attachment) isSignInPage(data []byte) bool {
	if !strings.HasPrefix(http.DetectContentType(data), "text/html") {
		return false
	}
	if a.Size > 0 {
		return a.Size != int64(len(data))
	}
	return a.Type != "" && !strings.HasPrefix(a.Type, "text/")
}

// capped holds up to MaxFile bytes, whatever size a service claimed.
type capped struct {
	data []byte
	full bool
}

func (c *capped) Write(p []byte) (int, error) {
	c.full = len(c.data)+len(p) > MaxFile
	if c.full {
		return 0, errTooLarge
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

// store takes a file's type from its bytes, since a provider refuses a mislabelled image.
func (f Files) store(name string, data []byte) (event.File, error) {
	kind, _, _ := strings.Cut(http.DetectContentType(data), ";")
	blob, size, err := f.Stream.PutBlob(bytes.NewReader(data))
	if err != nil {
		return event.File{}, fmt.Errorf("%w: %w", stream.ErrDisk, err)
	}
	return event.File{Name: name, Blob: blob, Size: size, Type: kind}, nil
}

// safeName makes a file's name one short path element that needs no quoting in a shell.
// It keeps the marks and joiners that many scripts are written with.
func safeName(name string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.Join_Control) || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, norm.NFC.String(name[strings.LastIndexAny(name, `/\`)+1:])))
	const longest, ending = 50, 10
	if len(runes) > longest {
		runes = append(runes[:longest-ending], runes[len(runes)-ending:]...)
	}
	return cmp.Or(strings.TrimLeft(string(runes), ".-"), "file")
}

// Door is where a message and its files are stored.
type Door struct {
	Inbox *Inbox
	Files Files
	// NoQuotes keeps a message from bringing other posts of its chat, which may be private.
	NoQuotes bool
}

// Take stores a message once: with all of its files, or not at all.
func (d Door) Take(ctx context.Context, m Incoming, attachments []Attachment) (seq int64, err error) {
	if seq, err := d.Inbox.Stored(ctx, m.Key); seq != 0 || err != nil {
		return seq, err
	}
	problems, err := d.Files.Attach(ctx, &m, attachments)
	if err != nil {
		return 0, err
	}
	if len(problems) > 0 {
		return 0, fmt.Errorf("%w. %s", ErrRefused, strings.Join(problems, " "))
	}
	return d.Inbox.Receive(ctx, m)
}
