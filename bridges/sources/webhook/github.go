package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/mull-agent/mull/bridges/sources"
)

type account struct{ Login string }

// subject is an issue, pull request, comment, review, release, run, job or check.
type subject struct {
	Number                               int
	Title, Name, Body, State, Conclusion string
	URL                                  string `json:"html_url"`
	Updated                              string `json:"updated_at"`
	Submitted                            string `json:"submitted_at"`
	Branch                               string `json:"head_branch"`
	Merged                               bool
	Base                                 struct{ Ref string }
	User                                 account
	Assignees                            []account
	Output                               struct{ Title, Summary string }
	Steps                                []struct{ Name, Conclusion string }
	App                                  struct{ Name string }
}

type payload struct {
	Action, Ref, Compare     string
	Sender, Assignee         account
	Reviewer                 account `json:"requested_reviewer"`
	Issue, Discussion        subject
	Comment, Review, Release subject
	Pull                     subject `json:"pull_request"`
	Run                      subject `json:"workflow_run"`
	Job                      subject `json:"workflow_job"`
	Check                    subject `json:"check_run"`
	Suite                    subject `json:"check_suite"`
	Deployment               deployment
	DeploymentStatus         deployment `json:"deployment_status"`
	Alert                    alert
	Commits                  []struct{ Message string }
	Repository               struct {
		Name string `json:"full_name"`
		URL  string `json:"html_url"`
	}
	// A commit's status is the payload itself.
	status
}

// status is how a check or a deployment stands.
type status struct {
	State, Context, Description string
	URL                         string `json:"target_url"`
}

type deployment struct {
	status
	Environment, Ref string
}

// alert is one of Dependabot, code scanning or secret scanning.
type alert struct {
	URL        string                             `json:"html_url"`
	Advisory   struct{ Summary, Severity string } `json:"security_advisory"`
	Dependency struct{ Package struct{ Name string } }
	Rule       struct{ Description, Severity string }
	Secret     string `json:"secret_type_display_name"`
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
	about, said := p.about(kind), p.Comment
	if said.URL == "" {
		said = p.Review
	}
	item := sources.Item{
		ID:     cmp.Or(delivery, sources.Digest(string(body))),
		Title:  p.title(kind, about),
		Text:   p.words(about, said),
		From:   p.Sender.Login,
		URL:    cmp.Or(said.URL, about.URL, p.Compare, p.Repository.URL),
		FromMe: sources.IsMe(me, p.Sender.Login),
		ToMe:   p.addresses(me, about, said),
		Done:   about.State == "closed" && said.URL == "",
	}
	// A request and whatever ends it are one item, so that the second marks the first as handled.
	if asks, ends := p.request(kind, me); (asks || ends) && about.URL != "" {
		item.ID, item.Version = about.URL, item.ID
		item.Done = item.Done || ends
	}
	// Without a time, it is when it was seen.
	item.Time, _ = time.Parse(time.RFC3339, cmp.Or(said.Updated, said.Submitted, about.Updated))
	result.Items = []sources.Item{item}
	return result
}

// about returns what a delivery concerns.
func (p payload) about(kind string) subject {
	a, d := p.Alert, p.DeploymentStatus
	switch {
	case kind == "status":
		return subject{Name: p.Context, Conclusion: p.State, Body: p.Description, URL: p.URL}
	case kind == "deployment", kind == "deployment_status":
		name := p.Deployment.Ref + " to " + p.Deployment.Environment
		return subject{Name: name, Conclusion: d.State, Body: cmp.Or(d.Description, p.Deployment.Description), URL: d.URL}
	case kind == "check_suite":
		return subject{Name: p.Suite.App.Name, Conclusion: p.Suite.Conclusion, Branch: p.Suite.Branch}
	case a.URL != "":
		severity := cmp.Or(a.Advisory.Severity, a.Rule.Severity, "not given")
		body := "Severity: " + severity
		if name := a.Dependency.Package.Name; name != "" {
			body += "\nPackage: " + name
		}
		return subject{Name: cmp.Or(a.Advisory.Summary, a.Rule.Description, a.Secret), Body: body, URL: a.URL}
	}
	for _, s := range []subject{p.Issue, p.Pull, p.Discussion, p.Release, p.Run, p.Job, p.Check} {
		if s.URL != "" || s.Name != "" {
			return s
		}
	}
	return subject{}
}

// title is such as "team/app#4 pull request opened: Mend the roof".
func (p payload) title(kind string, about subject) string {
	place := p.Repository.Name
	if about.Number > 0 {
		place += fmt.Sprintf("#%d", about.Number)
	}
	happened := strings.ReplaceAll(kind, "_", " ") + " " + cmp.Or(about.Conclusion, p.Action)
	switch verdict := strings.ToLower(p.Review.State); {
	case p.Action == "submitted" && verdict != "":
		happened = "pull request " + verdict
	case p.Action == "closed" && about.Merged:
		happened = "pull request merged"
	}
	if about.Merged && p.Action == "closed" && about.Base.Ref != "" {
		happened += " into " + about.Base.Ref
	}
	if by := cmp.Or(p.Review.User.Login, p.Sender.Login); by != "" && (p.Action == "submitted" || p.Action == "closed") {
		happened += " by " + by
	}
	if about.Branch != "" {
		happened += " on " + about.Branch
	}
	title := strings.TrimSpace(place + " " + happened)
	if name := cmp.Or(about.Title, about.Name, p.Ref); name != "" {
		title += ": " + name
	}
	return title
}

// words returns what the sender wrote, or what a machine reported. A description is
// its author's, so it is not given as the words of one who reviews, labels or closes.
func (p payload) words(about, said subject) string {
	if said.URL != "" {
		return said.Body
	}
	var lines []string
	if author := about.User.Login; about.Body != "" && author != "" && author != p.Sender.Login {
		lines = append(lines, "The description, by "+author+":")
	}
	lines = append(lines, about.Body, about.Output.Title, about.Output.Summary)
	for _, step := range about.Steps {
		if step.Conclusion == "failure" {
			lines = append(lines, "This step failed: "+step.Name)
		}
	}
	for _, commit := range p.Commits {
		first, _, _ := strings.Cut(commit.Message, "\n")
		lines = append(lines, "- "+first)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// request reports whether a delivery asks the person to review or take on something, or ends such a request.
func (p payload) request(kind string, me []string) (asks, ends bool) {
	named := sources.IsMe(me, p.Assignee.Login, p.Reviewer.Login)
	switch p.Action {
	case "assigned", "review_requested":
		return named, false
	case "unassigned", "review_request_removed":
		return false, named
	case "submitted":
		return false, sources.IsMe(me, p.Review.User.Login)
	}
	return false, p.Action == "closed" && (kind == "pull_request" || kind == "issues")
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
		return mentions(p.words(about, said), me) || (said.URL != "" && sources.IsMe(me, involved...))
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
