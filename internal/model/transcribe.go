package model

import (
	"context"
	"fmt"
	"strings"
)

// Transcribe is the role of a model that turns speech into text.
const Transcribe = "transcribe"

const (
	// Speech is priced as this many input tokens a minute, and makes at most as many of output.
	tokensAMinute = 1000
	// leastBytesAMinute is speech at 16 kbit/s, for a recording whose length is not known.
	leastBytesAMinute = 120_000
)

// Audio is a recording. Its name's ending tells its format.
type Audio struct {
	Name string
	Data []byte
	// Seconds is 0 if its length is not known.
	Seconds int
}

func (a Audio) tokens() int {
	if a.Seconds > 0 {
		return a.Seconds*tokensAMinute/60 + 1
	}
	return len(a.Data)*tokensAMinute/leastBytesAMinute + 1
}

// Transcribe has a model of that role turn speech into text.
func (r *Router) Transcribe(ctx context.Context, audio Audio, meter Meter) (string, error) {
	if !r.Has(Transcribe) {
		return "", fmt.Errorf("no [[model]] has the role %q", Transcribe)
	}
	reply, err := r.Complete(ctx, Transcribe, Request{
		Thinker: Transcribe, Audio: &audio, MaxOutput: audio.tokens(),
	}, meter)
	return strings.TrimSpace(reply.Text), err
}
