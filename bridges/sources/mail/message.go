package mail

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	netmail "net/mail"
	"net/url"
	"slices"
	"strings"

	"github.com/emersion/go-message"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/plain"
	"github.com/mull-agent/mull/internal/text"
)

const (
	maxDepth       = 10
	maxAttachments = 20
)

// readMessage makes an item of whatever it is given: a message that cannot be parsed is still news.
func readMessage(raw []byte, me []string) sources.Item {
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
	var b body
	b.read(entity, 0)
	item := sources.Item{
		Title: cmp.Or(header("Subject"), "(no subject)"), From: header("From"), Text: cmp.Or(b.plain, b.html),
	}
	if len(b.attachments) > 0 {
		item.Text += "\n\nAttached: " + strings.Join(b.attachments, ", ")
	}
	if id := text.Line(strings.Trim(header("Message-Id"), "<> "), 300); id != "" {
		// Some devices give every message one id, so the date is part of ours.
		item.ID = sources.Digest(id, header("Date"))
		item.URL = "mid:" + url.PathEscape(id)
	} else {
		item.ID = sources.Digest(string(raw))
	}
	item.Time, _ = netmail.ParseDate(header("Date")) // without one, it is when it arrived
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

// decodeHeader decodes a header, whether it is encoded, raw UTF-8 or raw Latin-1.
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

// body is what a message says: its plain text, its HTML, and the names of its files.
type body struct {
	plain, html string
	attachments []string
}

// read keeps what comes before any fault, since a long message is cut short on purpose.
func (b *body) read(e *message.Entity, depth int) {
	if parts := e.MultipartReader(); parts != nil {
		for depth < maxDepth {
			part, _ := parts.NextPart()
			if part == nil {
				break
			}
			b.read(part, depth+1)
		}
		return
	}
	kind, params, _ := e.Header.ContentType()
	disposition, file, _ := e.Header.ContentDisposition()
	kind = strings.ToLower(kind)
	isHTML := strings.HasPrefix(kind, "text/html")
	isText := isHTML || strings.HasPrefix(kind, "text/plain") || !strings.Contains(kind, "/")
	if disposition == "attachment" || !isText {
		if len(b.attachments) < maxAttachments {
			name := decodeHeader(cmp.Or(file["filename"], params["name"], kind))
			b.attachments = append(b.attachments, text.Line(name, 100))
		}
		return
	}
	data, _ := io.ReadAll(e.Body)
	// Some programs write the text in several parts, with a picture between them.
	said := plain.Decode(data, params["charset"])
	if isHTML {
		b.html = strings.TrimSpace(b.html + "\n\n" + plain.FromHTML(said))
	} else {
		b.plain = strings.TrimSpace(b.plain + "\n\n" + said)
	}
}
