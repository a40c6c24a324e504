package mcp

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// resultText returns a result as text. A picture, a sound or a file is saved to the desk, and named.
func (s *Servers) resultText(server string, result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, s.contentText(server, content))
	}
	if result.StructuredContent != nil {
		structured := asJSON(result.StructuredContent)
		// Many servers repeat it as text, for older clients.
		repeats := func(part string) bool {
			return reflect.DeepEqual(event.Unpack[any]([]byte(part)), event.Unpack[any]([]byte(structured)))
		}
		if !slices.ContainsFunc(parts, repeats) {
			parts = append(parts, structured)
		}
	}
	return strings.Join(parts, "\n")
}

func (s *Servers) contentText(server string, content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return s.save(server, c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return s.save(server, c.MIMEType, c.Data)
	case *sdk.EmbeddedResource:
		if c.Resource != nil && len(c.Resource.Blob) > 0 {
			return c.Resource.URI + " " + s.save(server, c.Resource.MIMEType, c.Resource.Blob)
		}
		if c.Resource != nil {
			return c.Resource.URI + ":\n" + c.Resource.Text
		}
	}
	return asJSON(content)
}

func asJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		return "[unreadable: " + text.Line(err.Error(), 200) + "]"
	}
	return string(data)
}

// subtype finds a file's ending in its media type, as png in image/png.
var subtype = text.Pattern(`^\w+/(?:x-)?([a-z0-9]{1,8})(?:$|[+;])`)

// save writes a file to the desk, under a name that its content decides, and says where.
func (s *Servers) save(server, mediaType string, data []byte) string {
	ending := "bin"
	if found := subtype().FindStringSubmatch(mediaType); found != nil {
		ending = found[1]
	}
	data = []byte(s.k.Scrub(string(data)))
	name := fmt.Sprintf("mcp/%s-%.6x.%s", server, sha256.Sum256(data), ending)
	what := fmt.Sprintf("%s of %d bytes", text.Line(mediaType, 60), len(data))
	if err := s.k.Desk.Write(name, bytes.NewReader(data), 0o644); err != nil {
		return fmt.Sprintf("[%s could not be saved: %v]", what, err)
	}
	if strings.HasPrefix(mediaType, "image/") {
		return fmt.Sprintf("[%s, saved on the desk as %s; `mull look` shows it]", what, name)
	}
	return fmt.Sprintf("[%s, saved on the desk as %s]", what, name)
}
