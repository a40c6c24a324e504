package pages

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// MaxForm bounds a form's body. It leaves room for a whole file, each byte of which may be sent as three.
const MaxForm = 8 << 20

// HasForms reports whether a path is one to which the pages send their forms.
func HasForms(path string) bool {
	return strings.HasPrefix(path, "/mind/") || strings.HasPrefix(path, "/control/")
}

// RevokeAddress is where a device is revoked.
func RevokeAddress(device int64) string { return fmt.Sprintf("/control/devices/%d/revoke", device) }

// readForm must succeed before any action runs, or a form that came in part would pass for one left empty.
func (v *request) readForm() error {
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("that is over %d MiB, so nothing was changed; go back and shorten it", MaxForm>>20)
	}
	if err != nil {
		return fmt.Errorf("the form did not arrive whole (%w), so nothing was changed; go back and send it again", err)
	}
	return nil
}

// typed returns a field exactly as it was typed. Browsers send each line's end as CRLF.
func (v *request) typed(name string) string {
	return strings.ReplaceAll(v.r.PostFormValue(name), "\r\n", "\n")
}

// field is typed, without the space around it.
func (v *request) field(name string) string { return strings.TrimSpace(v.typed(name)) }

// refused reports whether the page is being shown again, because its form was refused.
func (v *request) refused() bool { return v.refusal != nil }

// fill gives a page's form its first values. After a refusal it keeps what was typed instead.
func (v *request) fill(values url.Values) {
	v.Form = values
	if v.refused() {
		for name := range values {
			v.Form[name] = v.r.PostForm[name]
		}
	}
}

// Chose reports whether a field of the form has this among its values.
func (s screen) Chose(name, value string) bool { return slices.Contains(s.Form[name], value) }

// option is one answer in a list or a set of buttons.
type option struct{ Value, Name string }

// choice is a field with fixed answers.
type choice struct {
	Name    string
	Options []option
}

// Choice hands a field and its answers to another template.
func (s screen) Choice(name string, options []option) screen { return s.With(choice{name, options}) }
