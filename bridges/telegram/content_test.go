package telegram

import (
	"strings"
	"testing"

	"github.com/go-telegram/bot/models"
)

func FuzzAnUpdateKeepsItsText(f *testing.F) {
	f.Add(`{"message":{"text":"😀 a","entities":[{"type":"code","offset":1,"length":9},{"type":"pre","offset":0,"length":4}],"poll":{"question":7}}}`)
	f.Add(`{"message":{"text":"a","external_reply":{"origin":{"type":"novel"}},"reply_to_message":{"rich_message":{"blocks":[]}}}}`)
	r := reader{me: &models.User{ID: 7000, Username: "ada_bot"}, albums: new(albums)}
	f.Fuzz(func(t *testing.T, raw string) {
		u, unknown := decode([]byte(raw))
		m := u.Message
		if m == nil {
			return
		}
		p := r.post(m, unknown)
		if strings.TrimSpace(m.Text) != "" && p.Text == "" && len(p.Shared) == 0 {
			t.Errorf("%q was lost", raw)
		}
	})
}
