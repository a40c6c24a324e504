package slack

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzAMessageKeepsItsTextAndStaysSmall(f *testing.F) {
	f.Add(`{"text":"<@U1> <#C1|a> <|> <https://a.slack.com/archives/C1/p1700000000000100|b>","blocks":[{"type":"table","rows":[[null,7]]}]}`)
	f.Add(`{"bot_id":"B","attachments":[{"ts":1,"fields":[{"value":"v"}],"blocks":[{"type":"rich_text_list","elements":["a"]}]}]}`)
	f.Fuzz(func(t *testing.T, raw string) {
		var m message
		if json.Unmarshal([]byte(raw), &m) != nil {
			return
		}
		body := m.body()
		words := plain(body, func(target, _ string) string { return target })
		if !strings.HasPrefix(body, strings.TrimSpace(m.Text)) || len(words) > 20*len(raw) || len(linksIn(body)) > maxLookups {
			t.Errorf("%q became %q", raw, words)
		}
	})
}
