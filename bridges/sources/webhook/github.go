package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/mull-agent/mull/bridges/sources"
)

type account struct{ Login string }

// subject is an issue, pull request, comment, review, release or run.
type subject struct {
	Number                               int
	Title, Name, Body, State, Conclusion string
	URL                                  string `json:"html_url"`
	Updated                              string `json:"updated_at"`
	User                                 account
	Assignees                            []account
}

type payload struct {
	Action, Ref, Compare     string
	Sender, Assignee         account
	Reviewer                 account `json:"requested_reviewer"`
	Issue, Discussion        subject
	Comment, Review, Release subject
	Pull                     subject `json:"pull_request"`
	Run                      subject `json:"workflow_run"`
	Commits                  []struct{ Message string }
	Repository               struct {
		Name string `json:"full_name"`
		URL  string `json:"html_url"`
	}
}

// fromGitHub makes one item of a delivery. me are the person's logins.
func fromGitHub(kind, delivery string, body []byte, me []string) sources.Result {
	if !json.Valid(body) {
		return sources.Failed(sources.Malformed, "a delivery from GitHub was not JSON")
	}
	result := sources.Result{State: sources.Complete}
	if kind == "ping" {
		return result
	}
	var p payload
	_ = json.Unmarshal(body, &p) // some kinds give a field another shape, and the rest are still read
	about, said := p.Issue, p.Comment
	for _, other := range []subject{p.Pull, p.Discussion, p.Release, p.Run} {
		if about.URL == "" {
			about = other
		}
	}
	if said.URL == "" {
		said = p.Review
	}
	item := sources.Item{
		ID:     cmp.Or(delivery, sources.Digest(string(body))),
		Title:  p.title(kind, about),
		Text:   cmp.Or(said.Body, about.Body),
		From:   p.Sender.Login,
		URL:    cmp.Or(said.URL, about.URL, p.Compare, p.Repository.URL),
		FromMe: sources.IsMe(me, p.Sender.Login),
		ToMe:   p.addresses(me, about, said),
		Done:   about.State == "closed" && said.URL == "",
	}
	item.Time, _ = time.Parse(time.RFC3339, cmp.Or(said.Updated, about.Updated)) // without one, it is when it was seen
	for _, commit := range p.Commits {
		first, _, _ := strings.Cut(commit.Message, "\n")
		item.Text += "- " + first + "\n"
	}
	result.Items = []sources.Item{item}
	return result
}

// title is such as "team/app#4 pull request opened: Mend the roof".
func (p payload) title(kind string, about subject) string {
	place := p.Repository.Name
	if about.Number > 0 {
		place += fmt.Sprintf("#%d", about.Number)
	}
	happened := strings.ReplaceAll(kind, "_", " ") + " " + cmp.Or(about.Conclusion, p.Action)
	title := strings.TrimSpace(place + " " + happened)
	if name := cmp.Or(about.Title, about.Name, p.Ref); name != "" {
		title += ": " + name
	}
	return title
}

// addresses reports whether this very delivery asks something of the person: a new label on their issue does not.
func (p payload) addresses(me []string, about, said subject) bool {
	switch p.Action {
	case "assigned", "review_requested":
		return sources.IsMe(me, p.Assignee.Login, p.Reviewer.Login)
	case "opened":
		return mentions(about.Body, me)
	case "created", "submitted":
		involved := []string{about.User.Login}
		for _, a := range about.Assignees {
			involved = append(involved, a.Login)
		}
		return mentions(cmp.Or(said.Body, about.Body), me) || (said.URL != "" && sources.IsMe(me, involved...))
	}
	return false
}

func mentions(body string, me []string) bool {
	endsWord := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '@' && r != '-' }
	for word := range strings.FieldsFuncSeq(body, endsWord) {
		if login, ok := strings.CutPrefix(word, "@"); ok && sources.IsMe(me, login) {
			return true
		}
	}
	return false
}
