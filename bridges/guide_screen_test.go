package bridges_test

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/mull-agent/mull/internal/event"
)

const pageWidth = 100

// screen is what the people of the guide see in Slack.
type screen struct {
	// standIns replace what differs from run to run, such as ids and ports.
	standIns map[string]string

	mu    sync.Mutex
	posts []post
	// flushed counts the posts that are in a transcript already.
	flushed int
}

type post struct {
	user, channel, thread, ts string
	text, file                string
	buttons                   []button
	time                      time.Time
}

type button struct {
	Text  struct{ Text string }
	Value string
}

func nameOf(user string) string {
	return map[string]string{owner: "you", sam: "Sam", kim: "Kim", "UBOT": "ada"}[user]
}

func (s *screen) add(p post) (ts string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.time = time.Now().UTC()
	p.ts = fmt.Sprintf("%d.9%05d", p.time.Unix(), len(s.posts))
	s.posts = append(s.posts, p)
	return p.ts
}

// postMessage is Slack's chat.postMessage.
func (s *screen) postMessage(w http.ResponseWriter, r *http.Request) {
	p := post{
		user: "UBOT", channel: r.FormValue("channel"), thread: r.FormValue("thread_ts"), text: r.FormValue("text"),
	}
	for _, block := range event.Unpack[[]struct{ Elements []button }]([]byte(r.FormValue("blocks"))) {
		p.buttons = append(p.buttons, block.Elements...)
	}
	answer(w, `{"ok":true,"ts":%q}`, s.add(p))
}

// button finds the newest button with a label, and returns its post and what it sends back.
func (s *screen) button(label string) (under post, command string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hasLabel := func(b button) bool { return strings.Contains(b.Text.Text, label) }
	for _, p := range slices.Backward(s.posts) {
		if i := slices.IndexFunc(p.buttons, hasLabel); i >= 0 {
			return p, p.buttons[i].Value
		}
	}
	return post{}, ""
}

// flush returns the posts since the last flush, each run of them under the name of its conversation.
func (s *screen) flush() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	posts := s.posts[s.flushed:]
	s.flushed = len(s.posts)
	// Posts to different conversations at the same moment come in no fixed order.
	slices.SortStableFunc(posts, func(a, b post) int {
		return cmp.Or(a.time.Compare(b.time), strings.Compare(a.place(), b.place()))
	})
	var lines []string
	for i, p := range posts {
		if i == 0 || p.place() != posts[i-1].place() {
			lines = append(lines, "", "── "+p.place())
		}
		head := fmt.Sprintf("%s  %-4s ", p.time.Format("15:04"), nameOf(p.user))
		for line := range strings.SplitSeq(wrapped(s.steady(p.words()), pageWidth-len(head)), "\n") {
			lines = append(lines, strings.TrimRight(head+line, " "))
			head = strings.Repeat(" ", len(head))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func (p post) place() string {
	switch user := "U" + p.channel[1:]; {
	case p.channel == general && p.thread != "":
		return "#general, in a thread"
	case p.channel == general:
		return "#general"
	case user == owner:
		return "your direct messages"
	default:
		return nameOf(user) + "'s direct messages"
	}
}

// words is a post as plain text, with its file and its buttons.
func (p post) words() string {
	plain := strings.NewReplacer("<@UBOT>", "@ada", "<@"+sam+">", "@Sam", "<@"+kim+">", "@Kim",
		"<#"+general+">", "#general", "```\n", "", "\n```", "", "\u200b", "")
	lines := []string{html.UnescapeString(plain.Replace(p.text))}
	if p.file != "" {
		lines = append(lines, "(attached: "+p.file+")")
	}
	var labels []string
	for _, b := range p.buttons {
		labels = append(labels, "[ "+b.Text.Text+" ]")
	}
	return strings.TrimSpace(strings.Join(append(lines, strings.Join(labels, " ")), "\n"))
}

// steady puts in the stand-ins. It replaces whole addresses, words and numbers, and no part of a time or a price.
func (s *screen) steady(text string) string {
	whole := regexp.MustCompile(`http://[\d.:]+|\w+([.:]\d+)*`)
	return whole.ReplaceAllStringFunc(text, func(found string) string { return cmp.Or(s.standIns[found], found) })
}

// wrapped breaks lines between words.
func wrapped(text string, width int) string { return ansi.Wordwrap(strings.TrimSpace(text), width, "") }
