package zonename

import (
	"errors"
	"testing"
	"time"
)

func TestAZonesNameIsNeverReadAsUTC(t *testing.T) {
	shanghai, err := time.LoadLocation("Asia/Shanghai")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name  string
		local *time.Location
		want  string
	}{
		{"PST", time.UTC, "17:00"}, {"GMT", shanghai, "09:00"}, {"UTC", shanghai, "09:00"}, {"GMT+3", time.UTC, "06:00"},
		{"CST", shanghai, "01:00"}, {"CST", time.UTC, ""}, {"IST", time.UTC, ""}, {"XYZ", time.UTC, ""},
	} {
		parsed, err := time.ParseInLocation(time.RFC1123, "Mon, 21 Dec 2026 09:00:00 "+c.name, c.local)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Resolve(parsed, c.local)
		if errors.Is(err, ErrUnclear) != (c.want == "") || err == nil && got.UTC().Format("15:04") != c.want {
			t.Errorf("%s in %s: %v, %v", c.name, c.local, got, err)
		}
	}
}
