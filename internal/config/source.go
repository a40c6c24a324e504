package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Source is one [[source]]. Exactly one of its keys names a kind.
type Source struct {
	Name string `toml:"name"`

	Command     []string `toml:"command,omitempty"`
	Folder      string   `toml:"folder,omitempty"`
	Webhook     bool     `toml:"webhook,omitempty"`
	Feed        string   `toml:"feed,omitempty"`
	FeedEnv     string   `toml:"feed_env,omitempty"`
	Calendar    string   `toml:"calendar,omitempty"`
	CalendarEnv string   `toml:"calendar_env,omitempty"`
	Mail        string   `toml:"mail,omitempty"`

	User        string `toml:"user,omitempty"`
	PasswordEnv string `toml:"password_env,omitempty"`
	// OAuth is set if a mailbox takes the token of a login that `mull connect` made, in place of a password.
	OAuth bool `toml:"oauth,omitempty"`
	// KeyEnv names a secret that a command is given under the same name.
	KeyEnv string `toml:"key_env,omitempty"`
	// SecretEnv names what a webhook's callers must know.
	SecretEnv string `toml:"secret_env,omitempty"`
	// Mount gives the agent a folder, read-only.
	Mount bool `toml:"mount,omitempty"`

	// Person is the one whose source it is. Me lists their addresses and logins there,
	// which tell whether an item is addressed to them.
	Person string   `toml:"person,omitempty"`
	Me     []string `toml:"me,omitempty"`
	// Private is the one person whose stream it feeds, or "" if it is shared.
	Private string `toml:"private,omitempty"`
	Lane    string `toml:"lane,omitempty"`
	Rules   []Rule `toml:"rule,omitempty"`

	Every Duration `toml:"every,omitempty"`
	// Fresh is 0 for a webhook whose silence is no fault.
	Fresh   Duration `toml:"fresh,omitempty"`
	Timeout Duration `toml:"timeout,omitempty"`
	// Lead is how long before it starts a calendar's event is reported.
	Lead Duration `toml:"lead,omitempty"`
}

// Rule is one [[source.rule]]. It gives a lane to the items that fit all of its patterns.
type Rule struct {
	Match string `toml:"match"`
	From  string `toml:"from"`
	Lane  string `toml:"lane"`
	// Task, if not 0, is the task whose work an item that fits is.
	Task int64 `toml:"task"`

	match, from *regexp.Regexp
}

// Fits reports whether the rule applies to an item with this sender and text.
func (r Rule) Fits(from, text string) bool {
	return r.from.MatchString(from) && r.match.MatchString(text)
}

func (r *Rule) check(t table) error {
	const remedy = `write a regular expression, such as "invoice|overdue"`
	if r.Task != 0 && r.Lane == "" {
		r.Lane = "action"
	}
	var badMatch, badFrom error
	r.match, badMatch = regexp.Compile("(?im)" + r.Match)
	r.from, badFrom = regexp.Compile("(?i)" + r.From)
	return firstError(
		t.require(r.Match+r.From != "", "match", "the rule has nothing to look for", "give it match, from or both"),
		t.require(badMatch == nil, "match", "not a pattern", remedy),
		t.require(badFrom == nil, "from", "not a pattern", remedy),
		t.oneOf("lane", r.Lane, "action", "background"),
	)
}

// Kind is "command", "folder", "webhook", "feed", "calendar" or "mail".
func (s Source) Kind() string { return strings.Join(s.kinds(), " and ") }

func (s Source) kinds() (kinds []string) {
	add := func(given bool, kind string) {
		if given {
			kinds = append(kinds, kind)
		}
	}
	add(len(s.Command) > 0, "command")
	add(s.Folder != "", "folder")
	add(s.Webhook, "webhook")
	add(s.Feed != "", "feed")
	add(s.FeedEnv != "", "feed")
	add(s.Calendar != "", "calendar")
	add(s.CalendarEnv != "", "calendar")
	add(s.Mail != "", "mail")
	return kinds
}

// Variable is the usual name in secrets.env for one of the source's secrets.
func (s Source) Variable(what string) string {
	return strings.ToUpper(strings.ReplaceAll("source_"+s.Name+"_"+what, "-", "_"))
}

func (s *Source) complete() {
	s.Person, s.Private = strings.ToLower(s.Person), strings.ToLower(s.Private)
	s.Person = cmp.Or(s.Person, s.Private, "owner")
	s.Lane = cmp.Or(s.Lane, "auto")
	every := 5 * time.Minute
	if s.Kind() == "feed" {
		every = 30 * time.Minute
	}
	s.Every.Duration = cmp.Or(s.Every.Duration, every)
	s.Timeout.Duration = cmp.Or(s.Timeout.Duration, time.Minute)
	s.Lead.Duration = cmp.Or(s.Lead.Duration, 15*time.Minute)
	if s.Webhook {
		s.SecretEnv = cmp.Or(s.SecretEnv, s.Variable("secret"))
	} else {
		s.Fresh.Duration = cmp.Or(s.Fresh.Duration, 3*s.Every.Duration+s.Timeout.Duration)
	}
}

func (s *Source) check(t table) error {
	s.complete()
	plain := s.Name != "" && len(s.Name) <= 32 && madeOf(strings.ToLower(s.Name), alphanumerics+"-_")
	handle := func(name string) bool { return !strings.ContainsAny(name, " /\\@:#") && !strings.HasPrefix(name, ".") }
	return firstError(
		t.require(plain, "name", "not a usable name", `write up to 32 letters, digits and dashes, such as "tickets"`),
		t.require(len(s.kinds()) > 0, "name", "the source has no kind",
			"add one of command, folder, webhook, feed, calendar and mail"),
		t.require(len(s.kinds()) < 2, "name", "the source is both "+s.Kind(), "give each a [[source]] of its own"),
		s.checkPlace(t),
		t.require(handle(s.Private), "private", "not a handle", `write one such as "owner" or "sam"`),
		t.require(handle(s.Person), "person", "not a handle", `write one such as "owner" or "sam"`),
		t.require(s.Private == "" || s.Person == s.Private, "person",
			"a private source is its own person's", "leave person out"),
		t.oneOf("lane", s.Lane, "auto", "action", "background"),
		t.require(s.Every.Duration >= 100*time.Millisecond, "every", "too short", `write "1s" or more`),
		t.require(s.Webhook || s.Fresh.Duration >= s.Every.Duration, "fresh",
			"the source would go stale between two pulls", "make fresh longer, or every shorter"),
	)
}

func (s *Source) checkPlace(t table) error {
	readable := func(address string) bool {
		return address == "" || filepath.IsAbs(address) || isURL(address, "http", "https", "webcal", "webcals")
	}
	noPassword := func(key, address string) error {
		u, err := url.Parse(address)
		return t.require(err != nil || u.User == nil, key,
			"a login does not go in the address", "write user and password_env")
	}
	const either = "write a URL that starts with https://, or a file's whole path"
	return firstError(
		t.require(len(s.Command) == 0 || s.Command[0] != "", "command", "there is no program",
			`write it with its arguments, as ["/home/sam/bin/tickets"]`),
		t.require(s.Folder == "" || filepath.IsAbs(s.Folder), "folder",
			"not a whole path", `write it from the root, as "/home/sam/notes"`),
		t.require(!s.Mount || s.Folder != "", "mount", "only a folder can be given to the agent", "leave mount out"),
		t.require(readable(s.Feed), "feed", "not an address", either),
		t.require(readable(s.Calendar), "calendar", "not an address", either),
		t.require(s.Mail == "" || isURL(s.Mail, "imaps", "imap"), "mail",
			"not a mailbox", `write it as "imaps://imap.example.com/INBOX"`),
		t.require(s.Mail == "" || (s.User != "" && (s.PasswordEnv != "" || s.OAuth)), "mail",
			"mail needs user and password_env", "run `mull connect mail`, which sets them"),
		t.require(!s.OAuth || s.Mail != "" && s.PasswordEnv == "", "oauth",
			"is only for mail, in place of password_env", "remove one of the two"),
		noPassword("feed", s.Feed), noPassword("calendar", s.Calendar), noPassword("mail", s.Mail),
	)
}
