package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
)

// shortestSecret keeps a placeholder key such as "none" from being cut out of every text.
const shortestSecret = 8

// Scrubber removes secrets from text. It holds them longest first, so that a
// secret that contains another is removed whole.
type Scrubber []string

// With returns a Scrubber that also knows these secrets, as they are and as JSON writes them.
func (s Scrubber) With(secrets ...string) Scrubber {
	forms := slices.Clone(s)
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			inJSON := string(event.Pack(secret))
			forms = append(forms, secret, inJSON[1:len(inJSON)-1])
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(forms)
}

// Scrub puts [secret] in the place of each.
func (s Scrubber) Scrub(text string) string {
	for _, form := range s {
		text = strings.ReplaceAll(text, form, "[secret]")
	}
	return text
}

// ScrubUnfinished is Scrub for a text that is still arriving. It also leaves out an ending that may
// turn out to be the start of a secret.
func (s Scrubber) ScrubUnfinished(text string) string {
	end := len(text)
	for _, form := range s {
		for start := max(len(text)-len(form)+1, 0); start < end; start++ {
			if strings.HasPrefix(form, text[start:]) {
				end = start
			}
		}
	}
	// That ending may also be the end of a whole secret, which cutting it off would hide from Scrub.
	// So only what both readings agree on is kept.
	whole, cut := s.Scrub(text), s.Scrub(text[:end])
	same := 0
	for same < min(len(whole), len(cut)) && whole[same] == cut[same] {
		same++
	}
	return strings.ToValidUTF8(cut[:same], "")
}
