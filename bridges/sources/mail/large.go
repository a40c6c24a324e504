package mail

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

// maxParts bounds the parts of a large message that are fetched, and maxTexts those whose content is.
const (
	maxParts = 100
	maxTexts = 8
)

// outline returns a large message without the content of its files, so that a text or a
// name that lies beyond one is still read. start is the message as far as it was fetched.
func (p *pull) outline(uid imap.UID, start []byte) ([]byte, error) {
	uids := imap.UIDSetNum(uid)
	found, err := p.client.Fetch(uids, &imap.FetchOptions{BodyStructure: &imap.FetchItemBodyStructure{}}).Collect()
	if err != nil {
		return nil, err
	}
	var whole *imap.BodyStructureMultiPart
	for _, m := range found {
		if structure, ok := m.BodyStructure.(*imap.BodyStructureMultiPart); ok {
			whole = structure
		}
	}
	if whole == nil {
		return start, nil
	}
	sections, err := readSections(p.client.Fetch(uids, &imap.FetchOptions{BodySection: wantedOf(whole)}))
	if err != nil {
		return nil, err
	}
	// Of two headers with one name the first is read, so the outline's own Content-Type goes before the message's.
	header, _, _ := bytes.Cut(start, []byte("\r\n\r\n"))
	var out bytes.Buffer
	sections.write(&out, whole, nil, string(header)+"\r\n")
	return out.Bytes(), nil
}

// wantedOf lists the header of each part of a message, and the content of those that are text.
func wantedOf(whole imap.BodyStructure) (wanted []*imap.FetchItemBodySection) {
	parts, texts := 0, 0
	whole.Walk(func(path []int, part imap.BodyStructure) bool {
		if _, single := part.(*imap.BodyStructureSinglePart); !single || parts == maxParts {
			return len(path) < maxDepth
		}
		parts++
		path = slices.Clone(path)
		wanted = append(wanted, &imap.FetchItemBodySection{Part: path, Specifier: imap.PartSpecifierMIME, Peek: true})
		if slices.Contains([]string{"text/plain", "text/html", "text/calendar"}, part.MediaType()) && texts < maxTexts {
			texts++
			wanted = append(wanted, &imap.FetchItemBodySection{
				Part: path, Peek: true, Partial: &imap.SectionPartial{Size: maxMessage},
			})
		}
		return false
	})
	return wanted
}

// sections are the fetched pieces of a message, by sectionName.
type sections map[string][]byte

func sectionName(path []int, specifier imap.PartSpecifier) string { return fmt.Sprint(path, specifier) }

func readSections(fetch *imapclient.FetchCommand) (found sections, err error) {
	found = sections{}
	for data := fetch.Next(); data != nil; data = fetch.Next() {
		for item := data.Next(); item != nil && err == nil; item = data.Next() {
			section, ok := item.(imapclient.FetchItemDataBodySection)
			if ok && section.Literal != nil && len(found) < maxParts+maxTexts {
				name := sectionName(section.Section.Part, section.Section.Specifier)
				found[name], err = io.ReadAll(io.LimitReader(section.Literal, maxMessage))
			}
		}
	}
	return found, cmp.Or(err, fetch.Close())
}

// write puts the part at path together again. header is further lines for the header of a multipart.
func (s sections) write(out *bytes.Buffer, part imap.BodyStructure, path []int, header string) {
	multi, ok := part.(*imap.BodyStructureMultiPart)
	if !ok {
		out.Write(s[sectionName(path, imap.PartSpecifierMIME)])
		out.Write(s[sectionName(path, imap.PartSpecifierNone)])
		return
	}
	boundary := fmt.Sprintf("outline-%d-of-mull", len(path))
	fmt.Fprintf(out, "Content-Type: multipart/%s; boundary=%s\r\n%s\r\n", strings.ToLower(multi.Subtype), boundary, header)
	for i, child := range multi.Children {
		fmt.Fprintf(out, "\r\n--%s\r\n", boundary)
		s.write(out, child, slices.Concat(path, []int{i + 1}), "")
	}
	fmt.Fprintf(out, "\r\n--%s--\r\n", boundary)
}
