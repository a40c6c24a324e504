package unprompted_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/loop/unprompted"
)

type night struct{ *apptest.World }

// atNight runs a test at 02:00, two hours after sam last wrote in a chat.
func atNight(t *testing.T, limits string, test func(*testing.T, night)) {
	const slowRests = "[loop]\nbackoff_base = '5h'\nbackoff_cap = '5h'\n"
	apptest.Run(t, slowRests+"[unprompted]\n"+limits, func(t *testing.T, w *apptest.World) {
		_, err := w.Start().Inbox.Receive(t.Context(), inbox.Incoming{From: "sam", Conversation: "chat:1", Direct: true, Text: "good night"})
		w.Must(err)
		w.Pass(2 * time.Hour)
		test(t, night{w})
	})
}

// reply has the mind give a reply that nobody asked for.
func (n night) reply(words string) {
	n.Play(words)
	n.Must(n.Stream.Record(event.Event{Type: event.Observation, Origin: "test", Cause: event.Self, Wake: true, Text: "tick"}))
	n.Pass(time.Second)
}

// wantSent checks the unprompted says so far, in order.
func (n night) wantSent(want ...string) {
	n.T.Helper()
	var got []string
	for _, say := range n.Events(event.Say) {
		if len(say.Re) == 0 {
			got = append(got, say.Text)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		n.T.Errorf("sent %q, not %q", got, want)
	}
}

func (n night) held() []unprompted.Waiting {
	list, err := n.App.Unprompted.List()
	n.Must(err)
	return list
}

func (n night) prompt() string {
	requests := n.Requests(event.Mind)
	return requests[len(requests)-1].Text
}

func TestUrgentSaysPassQuietHoursWithinTheirOwnAllowance(t *testing.T) {
	atNight(t, "per_day = 1\nurgent_per_day = 2", func(t *testing.T, n night) {
		n.reply(`<say to="sam">calm</say><say to="sam" urgent="fire">one</say>`)
		n.Start()
		n.reply(`<say to="sam" urgent="fire">two</say><say to="sam" urgent="fire">three</say>`)
		n.wantSent("one", "two")
		if held := n.held(); len(held) != 2 || !n.Mentions(event.Error, "2 urgent messages") {
			t.Errorf("held %+v", held)
		}
		n.Pass(7 * time.Hour)
		n.reply(`<say to="sam">morning</say>`)
		n.wantSent("one", "two", "morning")
	})
}

func TestAnOwnerWhoAllowsNoMessagesGetsNoUrgentOnes(t *testing.T) {
	atNight(t, "per_day = 0", func(_ *testing.T, n night) {
		n.reply(`<say to="sam" urgent="fire">one</say>`)
		n.wantSent()
	})
}

func TestAHeldSayStaysUntilItIsSentAndTheMindIsWokenWhenItMayGo(t *testing.T) {
	atNight(t, "", func(t *testing.T, n night) {
		n.reply(`<say to="sam">the build is red</say>`)
		n.reply(`<say to="sam">the build is red</say>`)
		held := n.held()
		if len(held) != 1 {
			t.Fatalf("held %+v", held)
		}
		id := fmt.Sprint(held[0].ID)
		if r := n.Agent("held", "send", id); !strings.Contains(r.Stderr, "quiet hours") {
			t.Errorf("the agent sent it at night: %+v", r)
		}
		n.Start().Pass(6 * time.Hour)
		reminded := n.Events(unprompted.Reminded)
		if len(reminded) != 1 || reminded[0].Time.Format(time.TimeOnly) != "08:00:00" || !strings.Contains(n.prompt(), "may now go: "+id) {
			t.Errorf("reminded %+v in the prompt:\n%s", reminded, n.prompt())
		}
		n.Send("sam", "an unrelated question")
		n.Pass(3*24*time.Hour + time.Hour)
		if listed := n.Owner("held").Stdout; !strings.Contains(listed, "the build is red") || len(n.Events(unprompted.Reminded)) != 4 {
			t.Errorf("after three days and %d reminders, the list is:\n%s", len(n.Events(unprompted.Reminded)), listed)
		}
		n.Agent("held", "send", id)
		if again := n.Agent("held", "send", id); again.Exit == 0 || len(n.held()) != 0 {
			t.Errorf("it is still held: %+v", again)
		}
		n.wantSent("the build is red")
	})
}

func TestTheOwnerSendsAndDropsHeldSaysAtAnyHour(t *testing.T) {
	atNight(t, "", func(t *testing.T, n night) {
		n.reply(`<say to="sam">one</say><say to="sam">two</say>`)
		held := n.held()
		n.Send("kim", fmt.Sprintf("/held send %d", held[1].ID))
		n.Send(event.Owner, "/held")
		n.Owner("held", "send", fmt.Sprint(held[0].ID))
		n.Send(event.Owner, fmt.Sprintf("/held drop %d", held[1].ID))
		n.wantSent("one")
		if len(n.held()) != 0 || !n.Mentions(event.Notice, "to sam (these are their quiet hours") || !n.Mentions(event.Observation, "owner dropped") {
			t.Errorf("the notices are %+v", n.Events(event.Notice))
		}
	})
}

func TestAHeldSayIsNotPushedOutByLaterOnes(t *testing.T) {
	atNight(t, "", func(t *testing.T, n night) {
		var says string
		for i := range 21 {
			says += fmt.Sprintf(`<say to="sam">news %d</say>`, i)
		}
		n.reply(says)
		if held := n.held(); len(held) != 20 || held[0].Text != "news 0" || !n.Mentions(event.Error, "neither sent nor kept") {
			t.Errorf("held %+v", held)
		}
	})
}

func TestAKeyReachesEachPersonOnce(t *testing.T) {
	atNight(t, "", func(t *testing.T, n night) {
		n.reply(`<say to="sam" key="ci-red">at night</say>`)
		n.Pass(7 * time.Hour)
		n.reply(`<say to="sam" key="ci-red">red</say><say to="sam" key="CI-red">failing</say><say to="owner" key="ci-red">also red</say>`)
		if r := n.Start().Agent("say", "--to", "sam", "--key", "ci-red", "broken"); !strings.Contains(r.Stderr, "already had") {
			t.Errorf("a script repeated it: %+v", r)
		}
		n.wantSent("red", "also red")
		if held := n.held(); len(held) != 0 {
			t.Errorf("what was sent in other words is still held: %+v", held)
		}
		n.Pass(0)
		n.Play(`<say key="ci-red">Yes, it is red.</say>`)
		asked := n.Send("sam", "is it red?")
		if n.Pass(time.Second); len(n.Answers(asked)) != 1 || n.Answers(asked)[0].Text != "Yes, it is red." {
			t.Errorf("the answers are %+v", n.Answers(asked))
		}
	})
}

func TestTheMindSeesWhatItToldPeopleAfterThatHasLeftThePrompt(t *testing.T) {
	atNight(t, "quiet_hours = ''\ncare_about = 'stale branches'", func(t *testing.T, n night) {
		n.reply(`<say to="sam" key="typo">your branch has a typo</say>`)
		n.Must(n.App.Life.Close(n.Stream.Last()))
		n.Must(n.App.Life.Leave())
		n.reply("Resting.")
		for _, want := range []string{"key typo): your branch has a typo", "without being asked:\nstale branches"} {
			if !strings.Contains(n.prompt(), want) {
				t.Errorf("no %q in:\n%s", want, n.prompt())
			}
		}
	})
}
