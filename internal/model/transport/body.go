package transport

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

// SetBody makes value, as JSON, the body of req.
func SetBody(req *http.Request, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(encoded.Bytes())), nil }
	req.Body = io.NopCloser(bytes.NewReader(encoded.Bytes()))
	req.ContentLength = int64(encoded.Len())
	return nil
}

// addFields merges the owner's fields into a request whose body is JSON.
func addFields(req *http.Request, fields map[string]any) error {
	if len(fields) == 0 || !strings.HasPrefix(req.Header.Get("Content-Type"), "application/json") {
		return nil
	}
	var body map[string]any
	decoder := json.NewDecoder(req.Body)
	decoder.UseNumber()
	if err := errors.Join(decoder.Decode(&body), req.Body.Close()); err != nil {
		return err
	}
	merge(body, fields)
	return SetBody(req, body)
}

// merge copies from into to. Where both have an object, its fields are merged in turn.
func merge(to, from map[string]any) {
	for name, value := range from {
		existing, hasObject := to[name].(map[string]any)
		if added, isObject := value.(map[string]any); hasObject && isObject {
			merge(existing, added)
		} else {
			to[name] = value
		}
	}
}
