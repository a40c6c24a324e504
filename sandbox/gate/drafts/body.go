package drafts

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/text"
)

const (
	// One value gets less room than the whole body, so that a long one does not hide those after it.
	bodyTokens, valueTokens = 800, 400
	// A body with more fields, or with fields nested deeper, is shown as it was written.
	maxFields, maxNesting = 10_000, 32
)

// Unzipped returns a body without its Content-Encoding, and reports whether it could.
func Unzipped(header http.Header, body []byte) (plain []byte, ok bool) {
	switch strings.Join(header.Values("Content-Encoding"), ",") {
	case "":
		return body, true
	case "gzip":
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return body, false
		}
		if plain, err = io.ReadAll(io.LimitReader(r, MaxBody+1)); err == nil && len(plain) <= MaxBody {
			return plain, true
		}
	}
	return body, false
}

// field is a named value of a body. The fields keep their order and their repeats, since a server may read any.
type field struct{ name, value string }

// layOut returns a body as a person can read it, and reports whether that is all of it.
func layOut(header http.Header, body []byte) (shown string, whole bool) {
	body, _ = Unzipped(header, body) // what stays compressed is shown as data that is not text
	fields, err := fieldsOf(header.Get("Content-Type"), body)
	if err != nil || len(fields) == 0 {
		return excerpt(string(body), bodyTokens)
	}
	var lines []string
	whole = true
	for _, f := range fields {
		value, all := excerpt(f.value, valueTokens)
		whole = whole && all
		// The bar keeps a value's later lines from passing for fields.
		lines = append(lines, strings.ReplaceAll(f.name+": "+value, "\n", "\n  | "))
	}
	shown, all := excerpt(strings.Join(lines, "\n"), bodyTokens)
	return shown, whole && all
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func excerpt(s string, tokens int) (shown string, whole bool) {
	if !isText(s) {
		return fmt.Sprintf("[%d bytes that are not text]", len(s)), false
	}
	shown = text.Clip(s, tokens)
	return shown, shown == s
}

var errUnreadable = errors.New("the body is not made of fields")

func fieldsOf(contentType string, body []byte) ([]field, error) {
	kind, params, _ := mime.ParseMediaType(contentType) // a wrong one declares nothing
	switch {
	case json.Valid(body) && utf8.Valid(body): // curl calls JSON a form, unless it is told otherwise
		w := jsonWalk{decoder: json.NewDecoder(bytes.NewReader(body))}
		w.decoder.UseNumber()
		err := w.value("", 0)
		return w.fields, err
	case kind == "application/x-www-form-urlencoded":
		return formFields(string(body))
	case kind == "multipart/form-data":
		return partFields(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	}
	return nil, errUnreadable
}

func formFields(body string) (fields []field, err error) {
	for pair := range strings.SplitSeq(body, "&") {
		escapedName, escapedValue, named := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(escapedName)
		value, badValue := url.QueryUnescape(escapedValue)
		if !named || badName != nil || badValue != nil || len(fields) == maxFields {
			return nil, errUnreadable
		}
		fields = append(fields, field{name, value})
	}
	return fields, nil
}

func partFields(parts *multipart.Reader) (fields []field, err error) {
	for len(fields) < maxFields {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the body was cut short
			return fields, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		name := part.FormName()
		if file := part.FileName(); file != "" {
			name += " (the file " + file + ")"
		}
		fields = append(fields, field{name, string(content)})
	}
	return nil, errUnreadable
}

// jsonWalk names each value in a JSON document by its path, such as labels[0].name.
type jsonWalk struct {
	decoder *json.Decoder
	fields  []field
}

func (w *jsonWalk) value(name string, depth int) error {
	const longestName = 1000
	token, err := w.decoder.Token()
	if err != nil || depth > maxNesting || len(w.fields) == maxFields || len(name) > longestName {
		return errUnreadable
	}
	switch token := token.(type) {
	case json.Delim:
		return w.members(name, token == '{', depth)
	case string:
		w.fields = append(w.fields, stringField(name, token))
	case nil:
		w.fields = append(w.fields, field{name, "null"})
	default:
		w.fields = append(w.fields, field{name, fmt.Sprint(token)})
	}
	return nil
}

func (w *jsonWalk) members(name string, isObject bool, depth int) error {
	if !w.decoder.More() {
		w.fields = append(w.fields, field{name, "(empty)"})
	}
	for i := 0; w.decoder.More(); i++ {
		member := fmt.Sprintf("%s[%d]", name, i)
		if isObject {
			key, err := w.decoder.Token()
			if err != nil {
				return err
			}
			member = strings.TrimPrefix(fmt.Sprintf("%s.%s", name, key), ".")
		}
		if err := w.value(member, depth+1); err != nil {
			return err
		}
	}
	_, err := w.decoder.Token() // the closing bracket
	return err
}

func stringField(name, value string) field {
	// GitHub takes a file, and Gmail a message, as base64 under these names.
	const leastEncoded = 16
	if (name == "content" || name == "raw") && len(value) >= leastEncoded {
		standard := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(value)
		if decoded, err := base64.RawStdEncoding.DecodeString(standard); err == nil && isText(string(decoded)) {
			return field{name + " (from base64)", string(decoded)}
		}
	}
	if value == "" || !strings.ContainsAny(value, "{[\"") && json.Valid([]byte(value)) {
		value = strconv.Quote(value) // or "7" would look like 7
	}
	return field{name, value}
}
