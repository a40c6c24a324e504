package projects

import (
	"strings"
	"testing"
	"time"
)

func TestAProjectIsShownWithWhatItMostLacks(t *testing.T) {
	now := time.Now()
	old := Account{Began: now.Add(-25 * time.Hour)}
	for ending, p := range map[string]Project{
		"to its project.md.":                    {For: "sam"},
		"today, and note it as delivered:.":     {For: "sam", Done: "it ships", Delivered: "Nothing yet"},
		"note it as delivered:, or pause it.":   {For: "sam", Done: "it ships", Account: old},
		"for: sam | done: the report is weekly": {For: "sam", Done: "the report is weekly", Delivered: "a first table", Account: old},
	} {
		if got := p.describe("/mind", now); !strings.HasSuffix(got, ending) {
			t.Errorf("%q does not end with %q", got, ending)
		}
	}
}
