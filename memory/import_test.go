package memory

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMemoriesLoadFromAnArrayAndFromLinesThatEndInCR(t *testing.T) {
	for _, file := range []string{"[\n {\"text\":\"a\"},\n {\"text\":\"b\"}\n]\n", "{\"text\":\"a\"}\r{\"text\":\"b\"}"} {
		if got := slices.Collect(recordsIn(file)); len(got) != 2 || got[1] != `{"text":"b"}` {
			t.Errorf("%q gave %q", file, got)
		}
	}
	d, err := parseFile("a.md", []byte("---\rkind: fact\rsource: diary\r---\rSam sails.\r"), time.UTC)
	if err != nil || d.Source != "diary" || d.Text != "Sam sails." {
		t.Errorf("%+v, %v", d, err)
	}
}

func TestAnImportedTimeKeepsItsZoneOrIsRefused(t *testing.T) {
	if when, err := ParseTime("2 March 2026 09:00 PST", time.UTC); err != nil || when.UTC().Hour() != 17 {
		t.Errorf("%v, %v", when, err)
	}
	if _, err := ParseTime("Mon, 02 Mar 2026 09:00:00 IST", time.UTC); err == nil || !strings.Contains(err.Error(), "IST") {
		t.Errorf("got %v", err)
	}
}
