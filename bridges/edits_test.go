package bridges_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/event"
)

// editBySam is fromSam for an edit, and lets a minute pass.
func (s *scene) editBySam(chat, id int, fields string) {
	s.fromSam("edited_message", chat, id, fmt.Sprintf(`"edit_date":%d,%s`, time.Now().Unix(), fields))
	s.Pass(time.Minute)
}

func TestTelegramEditsOfAnAlbum(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		part := func(id int, caption string) string {
			return fmt.Sprintf(`"media_group_id":"7","caption":%q,"photo":[{"file_id":"picture","file_unique_id":"%d"}]`, caption, id)
		}
		captions := []string{"front", "back", ""}
		for _, chat := range []int{2, -5} {
			for id, caption := range captions {
				s.fromSam("message", chat, id+1, part(id, caption))
			}
			s.Pass(time.Minute)
			s.Start().Pass(time.Minute)
			for id, caption := range captions {
				s.editBySam(chat, id+1, part(id, caption))
			}
		}
		if len(s.messages()) != 1 || strings.Contains(s.shared(), "correction") {
			t.Fatalf("a reaction was heard: %s", s.shared())
		}
		s.editBySam(2, 2, part(1, "side"))
		s.editBySam(2, 2, part(1, "side"))
		s.holds("the message", s.lastMessage(), "one part of message", "side")
		if got := s.Events(event.Message); len(got) != 2 || len(got[1].Files) > 0 {
			t.Errorf("the messages are %+v", got)
		}
	})
}

func TestTelegramAnEditReplacesAFile(t *testing.T) {
	on(t, telegramDialect(), func(t *testing.T, s *scene) {
		file := func(id string) string {
			return fmt.Sprintf(`"document":{"file_id":%q,"file_unique_id":%[1]q,"file_name":"plan.txt"}`, id)
		}
		s.fromSam("message", 2, 1, file("old"))
		s.Pass(time.Minute)
		for _, id := range []string{"old", "new", "new"} {
			s.editBySam(2, 1, file(id))
		}
		s.editBySam(2, 1, `"caption":"/private",`+file("hush"))
		s.holds("the message", s.lastMessage(), "has a new file")
		if got := s.Events(event.Message); len(got) != 2 || len(got[1].Files) != 1 || len(s.called("new")) != 1 {
			t.Errorf("the messages are %+v", got)
		}
	})
}

func TestSlackAnEditBringsItsFileAndItsLink(t *testing.T) {
	on(t, slackDialect(), func(_ *testing.T, s *scene) {
		linked := s.unseen(slackMessage{Channel: "C1", User: "U3", Text: "the standup"})
		s.write(direct{id: 1, user: 2, text: "see", file: "old"})
		s.write(direct{id: 1, user: 2, text: "see", file: "new", edit: true})
		s.holds("the message", s.lastMessage(), "has a new file")
		s.write(direct{id: 1, user: 2, text: "see <" + permalinkTo(linked) + ">", file: "new", edit: true})
		s.holds("the message", s.lastMessage(), "A correction", "kim: the standup")
		s.lacks("the message", s.lastMessage(), "new file")
	})
}
