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

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/inbox"
)

const (
	// maxJSON leaves room for the escapes in the longest text.
	maxJSON = 6*inbox.MaxMessage + maxBody
	// maxUpload bounds the files of one message together.
	maxUpload = 50 << 20
	maxKey    = 128
)

var errTooLarge = fmt.Errorf(
	"it is too large; a message holds up to 1 MiB of text and %d files, of %d MiB each and %d MiB together",
	inbox.MaxFiles, inbox.MaxFile>>20, maxUpload>>20)

// posted is the body of POST /api/messages.
type posted struct {
	Text    string `json:"text"`
	Private bool   `json:"private"`
	key     string
	files   []inbox.Attachment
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
		extendDeadline(w, transferTime)
		r.Body = http.MaxBytesReader(w, r.Body, maxUpload+inbox.MaxMessage+maxBody)
		err = p.readForm(r)
	} else {
		err = p.readJSON(http.MaxBytesReader(w, r.Body, maxJSON))
	}
	p.key = cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text())
	if err == nil {
		err = p.check()
	}
	if err != nil {
		refuseBody(w, err)
		return
	}
	device := deviceOf(r)
	message := web.Message{Account: device.Account, Key: p.key, Text: p.Text, Files: p.files}
	receipt, err := s.home.PostFromWeb(r.Context(), device.Person, message, p.Private)
	switch {
	case errors.Is(err, inbox.ErrRefused):
		reply(w, http.StatusUnprocessableEntity, problem{err.Error()})
	case err != nil:
		s.fail(w, r, err)
	default:
		reply(w, http.StatusOK, receipt)
	}
}

// refuseBody answers a message that could not be read, or is not acceptable.
func refuseBody(w http.ResponseWriter, err error) {
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case overLimit || errors.Is(err, errTooLarge):
		reply(w, http.StatusRequestEntityTooLarge, problem{errTooLarge.Error()})
	case errors.Is(err, os.ErrDeadlineExceeded):
		reply(w, http.StatusRequestTimeout, problem{"The message took too long to arrive. Send it again."})
	default:
		reply(w, http.StatusBadRequest, problem{err.Error()})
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

// readForm keeps the files in memory, so that a private one is never written outside its home.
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
		data, err := io.ReadAll(io.LimitReader(part, inbox.MaxFile+1))
		switch name := part.FormName(); {
		case err != nil:
			return fmt.Errorf("the form did not arrive whole: %w", err)
		case len(data) > inbox.MaxFile, (name == "file" || name == "voice") && len(p.files) == inbox.MaxFiles:
			return errTooLarge
		case name == "text":
			p.Text = strings.ReplaceAll(string(data), "\r\n", "\n")
		case name == "private":
			p.Private = string(data) != "false"
		case name == "file":
			p.files = append(p.files, inbox.Attachment{Name: part.FileName(), Fetch: inbox.Held(data)})
		case name == "voice":
			_, extension := audioFormat(data)
			if extension == "" {
				return errors.New("the voice note is not WebM, MP4, Ogg, MP3, WAV or FLAC; record it again")
			}
			// A model that transcribes takes the format from the name.
			note := inbox.Attachment{Name: voiceName + extension, Voice: true, Fetch: inbox.Held(data)}
			p.files = append(p.files, note)
		default:
			return errors.New("a form can have only the fields text, private, file and voice")
		}
	}
}

func (p *posted) check() error {
	p.Text = strings.ToValidUTF8(p.Text, "\uFFFD")
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r))
	}
	switch {
	case len(p.Text) > inbox.MaxMessage:
		return errTooLarge
	case strings.TrimSpace(p.Text) == "" && len(p.files) == 0:
		return errors.New("the message is empty; write something, or attach a file")
	case len(p.key) > maxKey || strings.ContainsFunc(p.key, odd):
		return fmt.Errorf("an Idempotency-Key is up to %d letters, digits, dots, dashes and underscores", maxKey)
	}
	return nil
}
