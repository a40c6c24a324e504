package feed

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// The parser recurses once for each level, and keeps a record of each element, so a
// feed's shape is bounded as well as its size.
const (
	maxDepth = 1000
	// maxParts counts elements and attributes, or the objects of a JSON feed.
	maxParts = 250_000
)

// bounded returns as much of a document as is within the bounds, and why the rest is left out.
func bounded(document string) (within, problem string) {
	if strings.HasPrefix(document, "{") {
		if strings.Count(document, "{") > maxParts {
			return "", fmt.Sprintf("it has more than %d objects; use a feed of only recent entries", maxParts)
		}
		return document, ""
	}
	document = strings.Map(dropControl, document)
	decoder := xml.NewDecoder(strings.NewReader(document))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for depth, parts := 0, 0; ; {
		read := document[:decoder.InputOffset()]
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return document, ""
		} else if err != nil {
			// What follows has not been measured, so the parser gets only enough to meet the same error.
			return document[:decoder.InputOffset()], ""
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			parts += 1 + len(token.Attr)
		case xml.EndElement:
			depth--
		}
		if depth > maxDepth {
			return read, fmt.Sprintf("its elements nest more than %d deep, so the rest was not read", maxDepth)
		}
		if parts > maxParts {
			return read, fmt.Sprintf("it has more than %d elements and attributes, so the rest was not read", maxParts)
		}
	}
}

// dropControl removes the characters that XML forbids, as the parser does.
func dropControl(r rune) rune {
	if (r < ' ' && r != '\t' && r != '\n' && r != '\r') || r == 0xFFFE || r == 0xFFFF {
		return -1
	}
	return r
}
