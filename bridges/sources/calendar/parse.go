package calendar

import (
	"slices"
	"strings"

	ics "github.com/arran4/golang-ical"

	"github.com/mull-agent/mull/bridges/sources/internal/plain"
)

const maxDepth = 8

// component is what lies between a BEGIN and its END.
type component struct {
	name       string
	properties []ics.BaseProperty
	children   []*component
}

func (c *component) all(name string) (found []ics.BaseProperty) {
	for _, p := range c.properties {
		if p.IANAToken == name {
			found = append(found, p)
		}
	}
	return found
}

func (c *component) first(name string) ics.BaseProperty {
	if i := slices.IndexFunc(c.properties, func(p ics.BaseProperty) bool { return p.IANAToken == name }); i >= 0 {
		return c.properties[i]
	}
	return ics.BaseProperty{}
}

func (c *component) value(name string) string { return strings.TrimSpace(c.first(name).Value) }

// values returns each value of a property that is not empty.
func (c *component) values(name string) (found []string) {
	for _, p := range c.all(name) {
		if value := strings.TrimSpace(p.Value); value != "" {
			found = append(found, value)
		}
	}
	return found
}

func parameter(p ics.BaseProperty, name string) string {
	for key, values := range p.ICalParameters {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ",")
		}
	}
	return ""
}

// file is the whole components of a calendar.
type file struct {
	events, zones []*component
	// began and ended tell a calendar from any other text, and from half of one.
	began, ended bool
	broken       int
	zone         string
}

// parse groups the library's properties itself, so that one bad line or event costs only that.
func parse(document string) (f file) {
	var open []*component
	for line := range strings.Lines(document) {
		p := property(strings.TrimSuffix(line, "\n"))
		name := strings.ToUpper(strings.TrimSpace(p.Value))
		at := slices.IndexFunc(open, func(c *component) bool { return c.name == name })
		switch {
		case p.IANAToken == "BEGIN" && name == "VCALENDAR":
			f.began, f.ended = true, false
		case p.IANAToken == "END" && name == "VCALENDAR":
			f.ended = len(open) == 0
		case p.IANAToken == "BEGIN" && len(open) < maxDepth:
			if at >= 0 {
				open = open[:at]
				f.broken = f.broken + 1
			}
			open = append(open, &component{name: name})
		case p.IANAToken == "END" && at >= 0:
			switch c := open[at]; {
			case name == "VEVENT":
				f.events = append(f.events, c)
			case name == "VTIMEZONE":
				f.zones = append(f.zones, c)
			case at > 0:
				open[at-1].children = append(open[at-1].children, c)
			}
			open = open[:at]
		case len(open) > 0 && p.IANAToken != "":
			open[len(open)-1].properties = append(open[len(open)-1].properties, p)
		case p.IANAToken == "X-WR-TIMEZONE":
			f.zone = p.Value
		}
	}
	return f
}

// property returns the zero value for a line that is none.
func property(line string) ics.BaseProperty {
	p, err := ics.ParseProperty(ics.ContentLine(line))
	if err != nil || p == nil {
		if p, err = ics.LooseParser(ics.ContentLine(line)); err != nil || p == nil {
			return ics.BaseProperty{}
		}
	}
	p.IANAToken = strings.ToUpper(p.IANAToken)
	return *p
}

// decode returns a calendar in UTF-8, with its folded lines joined. They are joined before
// decoding, since a fold may split a character, and again after it, for UTF-16 and bare CRs.
func decode(body []byte, charset string) string {
	unfold := strings.NewReplacer("\r\n ", "", "\r\n\t", "", "\n ", "", "\n\t", "").Replace
	document := plain.Decode([]byte(unfold(string(body))), charset)
	return unfold(strings.ReplaceAll(document, "\r", "\n"))
}
