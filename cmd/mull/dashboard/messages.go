package dashboard

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"
	"unicode"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
)

const (
	// maxJSON leaves room for the escapes in the longest text.
	maxJSON = 6*bridges.MaxMessage + maxBody
	// maxUpload bounds the files of one message together.
	maxUpload = 50 << 20
	maxKey    = 128
)

var errTooLarge = fmt.Errorf("a message holds up to 1 MiB of text, and %d files of %d MiB each and %d MiB together",
	bridges.MaxFiles, bridges.MaxFile>>20, maxUpload>>20)

// posted is the body of POST /api/messages.
type posted struct {
	Text    string `json:"text"`
	Private bool   `json:"private"`
	key     string
	files   []bridges.Attachment
}

func (s *server) post(w http.ResponseWriter, r *http.Request) {
	var p posted
	var err error
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		select {
		case s.uploads <- struct{}{}:
			defer func() { <-s.uploads }()
		default:
			w.Header().Set("Retry-After", "5")
			reply(w, http.StatusTooManyRequests, problem{"Other files are being sent. Try again in a moment."})
			return
		}
		allow(w, transferTime)
		r.Body = http.MaxBytesReader(w, r.Body, maxUpload+bridges.MaxMessage+maxBody)
		err = p.readForm(r)
	} else {
		err = p.readJSON(http.MaxBytesReader(w, r.Body, maxJSON))
	}
	p.key = cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text())
	if err = cmp.Or(err, p.check()); err != nil {
		status := http.StatusBadRequest
		if _, large := errors.AsType[*http.MaxBytesError](err); large || errors.Is(err, errTooLarge) {
			status, err = http.StatusRequestEntityTooLarge, errTooLarge
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			status = http.StatusRequestTimeout
		}
		reply(w, status, problem{err.Error()})
		return
	}
	device := deviceOf(r)
	message := web.Message{Account: device.Account, Key: p.key, Text: p.Text, Files: p.files}
	switch receipt, err := s.k.PostFromWeb(r.Context(), device.Person, message, p.Private); {
	case errors.Is(err, bridges.ErrRefused):
		reply(w, http.StatusUnprocessableEntity, problem{err.Error()})
	case err != nil:
		s.fail(w, r, err)
	default:
		reply(w, http.StatusOK, receipt)
	}
}

func (p *posted) readJSON(body io.Reader) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields() // a misspelt "private" must not be taken for its absence
	if err := decoder.Decode(p); err != nil {
		return fmt.Errorf(`send JSON such as {"text": "hello"}, or a multipart form: %w`, err)
	}
	return nil
}

// readForm keeps the files in memory, so that a private one is never written outside its kernel.
func (p *posted) readForm(r *http.Request) error {
	form, err := r.MultipartReader()
	if err != nil {
		return err
	}
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut short
			return nil
		} else if err != nil {
			return fmt.Errorf("the form did not arrive whole: %w", err)
		}
		data, err := io.ReadAll(io.LimitReader(part, bridges.MaxFile+1))
		switch name := part.FormName(); {
		case err != nil:
			return fmt.Errorf("the form did not arrive whole: %w", err)
		case len(data) > bridges.MaxFile, name == "file" && len(p.files) == bridges.MaxFiles:
			return errTooLarge
		case name == "text":
			p.Text = strings.ReplaceAll(string(data), "\r\n", "\n")
		case name == "private":
			p.Private = string(data) != "false"
		case name == "file":
			p.files = append(p.files, bridges.Attachment{Name: part.FileName(), Fetch: bridges.Held(data)})
		default:
			return errors.New("a form's fields are text, private and file")
		}
	}
}

func (p *posted) check() error {
	p.Text = strings.ToValidUTF8(p.Text, "\uFFFD")
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r))
	}
	switch {
	case len(p.Text) > bridges.MaxMessage:
		return errTooLarge
	case strings.TrimSpace(p.Text) == "" && len(p.files) == 0:
		return errors.New("the message is empty; give it a text or a file")
	case len(p.key) > maxKey || strings.ContainsFunc(p.key, odd):
		return fmt.Errorf("an Idempotency-Key is up to %d letters, digits, dots, dashes and underscores", maxKey)
	}
	return nil
}
