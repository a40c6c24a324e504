package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// explain makes a sentence of an operation's error.
func (v *request) explain(err error) string {
	sentence := capitalised(withoutCommands(text.Line(v.home.Scrub(err.Error()), 1000)))
	return strings.TrimRight(sentence, ".") + "."
}

var (
	command = text.Pattern("`(mull|[/!]\\w+)[ `]| --[a-z]")
	// aside matches a command in brackets, which can go without the clause around it.
	aside       = text.Pattern(" \\(`mull [^`]*`\\)")
	clauseStart = text.Pattern(`[;.] |, or `)
)

// withoutCommands leaves out the clauses that tell the reader to run a command. Errors and warnings are
// written for a terminal too, but a page has its own buttons, and its reader may be on a phone.
func withoutCommands(words string) string {
	words = aside().ReplaceAllString(words, "")
	var kept strings.Builder
	from := 0
	for _, next := range append(clauseStart().FindAllStringIndex(words, -1), []int{len(words)}) {
		if clause := words[from:next[0]]; from == 0 || !command().MatchString(clause) {
			kept.WriteString(clause)
		}
		from = next[0]
	}
	return kept.String()
}

// Trouble is one line of an error or a warning that was stored.
func (screen) Trouble(words string) string { return text.Line(withoutCommands(words), 300) }

func capitalised(words string) string {
	first, size := utf8.DecodeRuneInString(words)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + words[size:]
}

// Bytes writes a file's size.
func (screen) Bytes(size int64) string { return humanize.Bytes(uint64(max(size, 0))) }

// Plain gives the everyday words for one of mull's own terms, such as a memory's kind or a source's state.
func (screen) Plain(term any) string { return cmp.Or(plainTerms()[fmt.Sprint(term)], fmt.Sprint(term)) }

func plainTerms() map[string]string {
	return map[string]string{
		memory.Directive: "instruction",
		memory.Workflow:  "how-to",

		memory.Superseded:    "out of date",
		memory.Falsified:     "was wrong",
		memory.Unsourced:     "without a source",
		memory.SourceChanged: "its source has changed",
		memory.SourceGone:    "its source is gone",
		memory.NotRechecked:  "its source could not be checked",
		memory.Doubtful:      "rests on something that was wrong",
		memory.OwnWords:      "nobody has confirmed it",
		memory.Untried:       "not tried yet",

		memory.Supersedes:  "replaced",
		memory.Falsifies:   "disproved",
		memory.DerivesFrom: "rests on",
		"added":            "was added",
		"worked":           "was tried, and worked",
		memory.Forgotten:   "was erased",

		string(sources.Partial):      "read only in part",
		string(sources.Malformed):    "unreadable",
		string(sources.Unauthorized): "access refused",
		string(sources.Unavailable):  "unreachable",
		bridges.Retrying:             "reconnecting",

		"unknown":          "outcome unknown",
		"at its per_hour":  "it has run as often as it may this hour",
		"at its daily_usd": "it has spent its budget for today",
		"backing off":      "waiting to try again",
	}
}

// Services names the places in which a person has an account, without the accounts' ids.
func (screen) Services(accounts []string) string {
	var names []string
	for _, account := range accounts {
		if name := serviceOf(account); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return text.Line(text.And(names), 200)
}

// serviceOf names the service of an account or a conversation, such as "slack:U123".
func serviceOf(id string) string {
	switch bridge := inbox.BridgeOf(id); bridge {
	case web.Name:
		return "this app"
	case inbox.Terminal:
		return "the terminal"
	default:
		return capitalised(bridge)
	}
}
