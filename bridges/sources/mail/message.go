package mail

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	netmail "net/mail"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/plain"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/internal/zonename"
)

const (
	maxDepth       = 10
	maxAttachments = 20
)

// readMessage makes an item of whatever it is given: a message that cannot be parsed is still news.
func readMessage(raw []byte, me []string, zone *time.Location) sources.Item {
	if bytes.HasPrefix(raw, []byte("From ")) {
		_, raw, _ = bytes.Cut(raw, []byte("\n"))
	}
	entity, _ := message.Read(bytes.NewReader(raw)) // with an unknown character set, it returns the bytes too
	if entity == nil {
		// The library refuses a header with one bad line.
		entity, _ = message.Read(bytes.NewReader(withoutBadLines(raw)))
	}
	if entity == nil {
		return sources.Item{
			ID: sources.Digest(string(raw)), Title: "A message that could not be read", Text: plain.Decode(raw, ""),
		}
	}
	header := func(name string) string { return decodeHeader(strings.Join(entity.Header.Values(name), ", ")) }
	b := body{zone: zone}
	said := b.read(entity, 0)
	item := sources.Item{
		Title: cmp.Or(header("Subject"), "(no subject)"), From: header("From"),
		Text: strings.Join(nonEmpty(append(b.events, said)), "\n\n"),
	}
	if len(b.attachments) > 0 {
		item.Text += "\n\nAttached: " + strings.Join(b.attachments[:min(len(b.attachments), maxAttachments)], ", ")
	}
	if more := len(b.attachments) - maxAttachments; more > 0 {
		item.Text += fmt.Sprintf(" and %d more", more)
	}
	if id := text.Line(strings.Trim(header("Message-Id"), "<> "), 300); id != "" {
		// Some devices give every message one id, so the date is part of ours.
		item.ID = sources.Digest(id, header("Date"))
		item.URL = "mid:" + url.PathEscape(id)
	} else {
		item.ID = sources.Digest(string(raw))
	}
	if date, err := netmail.ParseDate(header("Date")); err == nil {
		item.Time, _ = zonename.Resolve(date, time.Local) // without one, it is when it arrived
	}
	item.FromMe = includesMe(entity.Header.Get("From"), me)
	item.ToMe = includesMe(strings.Join(entity.Header.Values("To"), ","), me) && !isBulk(entity.Header)
	return item
}

// isBulk reports whether a message is list mail, or an automatic reply.
func isBulk(h message.Header) bool {
	return h.Get("List-Id") != "" || h.Get("List-Unsubscribe") != "" ||
		slices.Contains([]string{"bulk", "list", "junk"}, strings.ToLower(h.Get("Precedence"))) ||
		strings.HasPrefix(strings.ToLower(h.Get("Auto-Submitted")), "auto-replied")
}

func withoutBadLines(raw []byte) (mended []byte) {
	for line := range bytes.Lines(raw) {
		if len(bytes.TrimRight(line, "\r\n")) == 0 {
			break
		}
		name, _, ok := bytes.Cut(line, []byte(":"))
		folded := len(mended) > 0 && (line[0] == ' ' || line[0] == '\t')
		goodName := ok && len(name) > 0 && !bytes.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
		if folded || goodName {
			mended = append(mended, line...)
		}
		raw = raw[len(line):]
	}
	return append(mended, raw...)
}

// decodeHeader decodes a header, whether it is encoded or raw UTF-8.
func decodeHeader(value string) string {
	value = plain.Decode([]byte(value), "")
	if decoded, err := (&mime.WordDecoder{CharsetReader: plain.Reader}).DecodeHeader(value); err == nil {
		value = decoded
	}
	return strings.Join(strings.Fields(value), " ")
}

// includesMe reports whether a list of addresses has one of the person's, with or without a +tag.
// A login with no domain stands for that name at any.
func includesMe(list string, me []string) bool {
	found := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(" \t<>,;:\"()", r) })
	parser := netmail.AddressParser{WordDecoder: &mime.WordDecoder{CharsetReader: plain.Reader}}
	if parsed, err := parser.ParseList(list); err == nil {
		found = nil
		for _, a := range parsed {
			found = append(found, a.Address)
		}
	}
	anyDomain := !slices.ContainsFunc(me, func(mine string) bool { return strings.Contains(mine, "@") })
	return slices.ContainsFunc(found, func(address string) bool {
		local, domain, ok := strings.Cut(address, "@")
		local, _, _ = strings.Cut(local, "+")
		return ok && (sources.IsMe(me, address, local+"@"+domain) || (anyDomain && sources.IsMe(me, local)))
	})
}
