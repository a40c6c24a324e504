package event

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A line is one JSON object in three runs:
//
//	{FIXED,"prev":"…","digest":"…"   ,"chain":"…"   ,"salt":"…",FREE}
//
// chain is the hash of the bytes before it, and digest of the bytes after it.
// Hashing bytes rather than values covers fields that this build does not know.
const (
	chainKey  = `,"chain":"`
	digestKey = `,"digest":"`
	erasedKey = `,"erased":true`
	sumLength = 22
)

type freeText struct {
	Erased bool            `json:"erased,omitempty"`
	Salt   string          `json:"salt,omitempty"`
	Text   string          `json:"text,omitempty"`
	Detail json.RawMessage `json:"detail,omitempty"`
	Files  []File          `json:"files,omitempty"`
	Blob   string          `json:"blob,omitempty"`
}

// Seal links e to the event before it, and gives it its line.
func (e *Event) Seal(prev string) error {
	free := freeText{Text: e.Text, Detail: e.Detail, Files: e.Files, Blob: e.Blob}
	if e.Blob != "" {
		free.Text = ""
	}
	if free.Text != "" || free.Blob != "" || len(free.Detail)+len(free.Files) > 0 {
		free.Salt = rand.Text()
	}
	after, err := free.encode()
	if err != nil {
		return err
	}

	e.Prev = prev
	fixed := *e
	fixed.Text = ""
	fixed.Detail = nil
	fixed.Files = nil
	fixed.Blob = ""
	fixed.Erased = false
	fixed.Chain = ""
	before, err := marshal(fixed)
	if err != nil {
		return err
	}
	if bytes.Contains(before, []byte(chainKey)) {
		return fmt.Errorf(`the data of a %s event may not have a field named "chain"`, e.Type)
	}
	before = append(before[:len(before)-1], digestKey+sum(after)+`"`...)
	e.Chain = sum(before)
	e.line = slices.Concat(before, []byte(chainKey+e.Chain+`"`), after)
	return nil
}

// encode returns the run that ends a line.
func (f freeText) encode() ([]byte, error) {
	object, err := marshal(f)
	if err != nil {
		return nil, err
	}
	if len(object) == len("{}") {
		return object[1:], nil
	}
	object[0] = ','
	return object, nil
}

// Parse reads one line, and checks it against its own hashes.
func Parse(line []byte) (Event, error) {
	before, chain, after, ok := split(line)
	switch {
	case !ok:
		return Event{}, errors.New("the line is not a whole event")
	case sum(before) != chain:
		return Event{}, errors.New("the event does not match its hash")
	case !bytes.HasPrefix(after, []byte(erasedKey)) && !bytes.HasSuffix(before, []byte(digestKey+sum(after)+`"`)):
		return Event{}, errors.New("the event's text does not match its digest")
	}
	var e Event
	if err := json.Unmarshal(line, &e); err != nil {
		return Event{}, fmt.Errorf("the event is not valid JSON: %w", err)
	}
	e.line = bytes.Clone(line)
	return e, nil
}

// Erase drops e's free text and salt, and keeps only rest. The chain still holds.
func (e *Event) Erase(rest string) error {
	before, chain, _, ok := split(e.line)
	if !ok {
		return errors.New("only a stored event can be erased")
	}
	after, err := freeText{Erased: true, Text: rest}.encode()
	if err != nil {
		return err
	}
	e.Text = rest
	e.Detail = nil
	e.Files = nil
	e.Blob = ""
	e.Erased = true
	e.line = slices.Concat(before, []byte(chainKey+chain+`"`), after)
	return nil
}

// Line is the event as it is stored, without a newline. Do not change it.
func (e Event) Line() []byte { return e.line }

// JSON is the stored event, unknown fields included, with its whole text.
func (e Event) JSON() ([]byte, error) {
	if e.line == nil {
		return marshal(e)
	}
	if e.Blob == "" {
		return e.line, nil
	}
	after, err := freeText{Text: e.Text}.encode()
	return slices.Concat(e.line[:len(e.line)-1], after), err
}

func split(line []byte) (before []byte, chain string, after []byte, ok bool) {
	before, rest, ok := bytes.Cut(line, []byte(chainKey))
	if !ok || len(rest) < sumLength+2 || rest[sumLength] != '"' {
		return nil, "", nil, false
	}
	return before, string(rest[:sumLength]), rest[sumLength+1:], true
}

func sum(data []byte) string {
	hash := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(hash[:16])
}

// marshal leaves <, > and & alone, so that grep finds text in a segment.
func marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}
