package forget

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/language"
	"github.com/mull-agent/mull/memory"
)

const (
	// maxMentions is the most events that may hold a lone word that is erased without --also.
	maxMentions = 50
	// maxHolders is the most files, memories apart, that may hold a phrase before it counts as common.
	maxHolders = 20
	// longCode is the length from which a code is never taken for common, however many files hold it.
	longCode = 6
	// maxEarlier bounds the places that are named as having held the text before.
	maxEarlier = 20
	// fileTick is how far a file's time may lag behind the clock.
	fileTick = 10 * time.Millisecond
)

// boilerplate holds the words and numbers that turn up in anybody's scripts. A phrase made of these alone is common.
const boilerplate = `usr bin env sh bash zsh python python3 node perl ruby set e u x eu euo o pipefail dev null
	echo printf exit 0 1 2 then fi else esac sudo apt get install update y curl s fssl pip npm git cd ls cat
	import from os sys re json def main name return true false none self package func err nil fmt const let var
	http https www localhost 127 port host utf 8 coding doctype html head body content type application
	1000 1024 2048 3000 3306 4096 5000 5173 5432 6379 8000 8080 8081 8443 9000 9090 9200 27017 65535 0644 0755`

// keeper decides which phrases stay: those that were there before the source, and those that are common.
type keeper struct {
	*erasure
	lone []string
	// mentions counts the events that hold each lone word, and holders the files that hold each phrase.
	mentions, holders map[string]int
}

// decideWhatStays adds the lone words to what is looked for, and then spares whatever has other uses.
func (e *erasure) decideWhatStays(ctx context.Context) error {
	k := keeper{erasure: e, lone: loneWords(e.passages), mentions: map[string]int{}, holders: map[string]int{}}
	for _, one := range k.lone {
		e.quotes.find.add(one)
	}
	k.keepBoilerplate()
	if err := k.readEvents(ctx); err != nil {
		return err
	}
	if err := k.readFiles(ctx); err != nil {
		return err
	}
	e.plan.Kept = k.keptRuns()
	return nil
}

func (k keeper) keepBoilerplate() {
	common := strings.Fields(boilerplate)
	isRare := func(w string) bool { return language.Stem(w) != "" && !slices.Contains(common, w) }
	for phrase := range k.quotes.find.has {
		if !slices.ContainsFunc(strings.Fields(phrase), isRare) {
			k.quotes.keep.add(phrase)
		}
	}
}

// found returns the phrases that a text holds, each once.
func (k keeper) found(s string) map[string]bool {
	found := map[string]bool{}
	for _, phrase := range k.quotes.find.in(split(s)) {
		found[phrase] = true
	}
	return found
}

// keepAll spares the phrases of a text that is older than the source.
func (k keeper) keepAll(place, s string) {
	for phrase := range k.found(s) {
		if k.quotes.keep.has[phrase] {
			continue
		}
		k.quotes.keep.add(phrase)
		if len(k.plan.Earlier) < maxEarlier && !slices.Contains(k.plan.Earlier, place) {
			k.plan.Earlier = append(k.plan.Earlier, place)
		}
	}
}

func (k keeper) readEvents(ctx context.Context) error {
	for ev := range k.events(ctx, 1) {
		if ev.Seq < k.target.Source {
			k.keepAll(fmt.Sprint("event:", ev.Seq), ev.Text)
			continue
		}
		if len(k.lone) == 0 {
			break
		}
		found := k.found(ev.Text)
		for _, one := range k.lone {
			if found[one] {
				k.mentions[one]++
			}
			if k.mentions[one] > maxMentions {
				k.quotes.keep.add(one)
			}
		}
	}
	return ctx.Err()
}

func (k keeper) readFiles(ctx context.Context) error {
	own := memory.Path(k.target.ID)
	k.walk(k.k.Mind, "mind", ".", func(f file) {
		switch {
		case f.name == own:
		case f.modified.Before(k.target.Since.Add(-fileTick)):
			k.keepAll(f.shown, string(f.content))
		case !files.Within(f.name, memory.Dir):
			k.count(f)
		}
	})
	if k.eraser.History == nil {
		return nil
	}
	return k.eraser.History.Versions(ctx, func(name string, content []byte, since time.Time) {
		if name != own && since.Before(k.target.Since) {
			k.keepAll("mind/"+name, string(content))
		}
	})
}

// count spares a phrase that many files hold, and a lone word that is in the agent's tools or instructions.
func (k keeper) count(f file) {
	isLongCode := func(w string) bool { return len(w) >= longCode && isCode(w) }
	for phrase := range k.found(string(f.content)) {
		k.holders[phrase]++
		common := k.holders[phrase] > maxHolders && !slices.ContainsFunc(strings.Fields(phrase), isLongCode)
		instructs := slices.Contains(k.lone, phrase) && !files.Within(f.name, "projects")
		if common || instructs {
			k.quotes.keep.add(phrase)
		}
	}
}

// keptRuns returns the stretches of the forgotten text that stay elsewhere, in lower case and without punctuation.
func (k keeper) keptRuns() (runs []string) {
	listed := map[string]bool{}
	for _, passage := range k.passages {
		words := split(passage)
		kept := make([]bool, len(words))
		k.quotes.keep.cover(words, kept, true)
		k.quotes.always.cover(words, kept, false)
		for start := 0; start < len(words); start++ {
			end := start
			for end < len(words) && kept[end] {
				end++
			}
			if run := phraseOf(words[start:end]); run != "" && !listed[run] {
				listed[run] = true
				runs = append(runs, run)
			}
			start = end
		}
	}
	return runs
}
