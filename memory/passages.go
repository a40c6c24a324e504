package memory

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/language"
	"github.com/mull-agent/mull/internal/text"
)

// verify returns the items, as they are now, that hold the verdict's passages, and counts the other passages.
func (in *inquiry) verify(ctx context.Context, v verdict, shown []Memory) (picked []Memory, refused int, err error) {
	for _, p := range v.Passages {
		n, err := strconv.Atoi(p.Item.String())
		if err != nil || n < 1 || n > len(shown) {
			refused++
			continue
		}
		m, err := in.reread(ctx, shown[n-1])
		if err != nil && !errors.Is(err, ErrUnknown) {
			return nil, 0, err
		}
		m.Passage.words = passageIn(m.Text.words, p.Quote)
		if err != nil || m.Passage.words == "" {
			refused++
		} else if !containsID(picked, m.ID) {
			picked = append(picked, m)
		}
	}
	return picked, refused, nil
}

// storeOf returns the recaller that an id is from, and the id as that one knows it.
func (in *inquiry) storeOf(id string) (owner *Recaller, world World, ownID string) {
	if ownID, shared := strings.CutPrefix(id, sharedPrefix); shared && in.shared != nil {
		return in.shared, in.shared.KernelWorld(), ownID
	}
	return in.Recaller, in.world, id
}

// reread reads an item again, since it may have been corrected or forgotten while the model wrote.
func (in *inquiry) reread(ctx context.Context, shown Memory) (m Memory, err error) {
	owner, world, id := in.storeOf(shown.ID)
	if shown.In == "stream" {
		e, err := owner.Store.k.Stream.Get(shown.event)
		if err != nil {
			return m, err
		}
		m = shown
		m.Text = Text{text.Clip(e.Text, talkTokens)}
		m.Flags, m.Unmatched = nil, nil
	}
	err = owner.Store.read(ctx, func(r reader) (err error) {
		if shown.In == "stream" {
			m, _, err = r.describeEvent(ctx, m)
		} else {
			m, err = r.memory(ctx, id)
		}
		return err
	})
	recheck(ctx, &m, world)
	m.ID = shown.ID
	return m, err
}

// passageIn returns the quoted words if a text has them, whatever the spacing, and otherwise "".
// The quote must start and end where words do, so that "safe" is not taken from "unsafe".
func passageIn(source, quoted string) string {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	source, quoted = squeeze(text.Harmless(source)), squeeze(quoted)
	if !strings.Contains(source, quoted) {
		quoted = strings.ReplaceAll(quoted, "&lt;", "<") // as the prompt wrote it
	}
	if !language.HasWords(source, quoted) {
		return ""
	}
	return quoted
}

// answer sorts the picked items into results and exclusions.
func (in *inquiry) answer(ctx context.Context, picked []Memory, refused int) (Answer, error) {
	limit := in.question.limit()
	a := Answer{Results: []Memory{}, Nearby: []Memory{}, Excluded: map[string]int{}}
	a.Warnings = slices.Compact(in.warnings)
	if refused > 0 {
		a.Warnings = append(a.Warnings, "threw away "+text.Count(refused, "passage")+" that no source has word for word")
	}
	for _, m := range picked {
		switch {
		case m.Excluded != "":
			a.Excluded[m.Excluded]++
			if err := in.addReplacements(ctx, &a, m); err != nil {
				return a, err
			}
		case m.has(OwnWords) || m.has(SourceGone) || m.has(SourceChanged):
			a.Excluded[Unsourced]++
		case len(a.Results) < limit:
			a.Results = append(a.Results, m)
		}
	}
	if len(picked) == 0 {
		if err := in.addNearby(ctx, &a); err != nil {
			return a, err
		}
	}
	a.conclude(in.question)
	return a, nil
}

func (in *inquiry) addReplacements(ctx context.Context, a *Answer, replaced Memory) error {
	owner, _, _ := in.storeOf(replaced.ID)
	return owner.Store.read(ctx, func(r reader) error {
		found, err := r.replacements(ctx, replaced.ReplacedBy, in.question.limit())
		if owner != in.Recaller {
			found = asShared(found)
		}
		for _, m := range found {
			if !containsID(a.ReplacedBy, m.ID) {
				a.ReplacedBy = append(a.ReplacedBy, m)
			}
		}
		return err
	})
}

// addNearby offers what recall found for the question itself, now that the model has seen no answer in it.
func (in *inquiry) addNearby(ctx context.Context, a *Answer) error {
	offered := in.first.Offered()
	for _, shown := range offered[:min(len(offered), in.question.limit())] {
		m, err := in.reread(ctx, shown)
		if err != nil && !errors.Is(err, ErrUnknown) {
			return err
		}
		if err == nil && m.Excluded == "" && m.Text.words != Erasure {
			m.Flags = append(m.Flags, NoAnswer)
			m.Unmatched = shown.Unmatched
			a.Nearby = append(a.Nearby, m)
		}
	}
	return nil
}
