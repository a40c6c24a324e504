package model

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// VectorClient is a Client that can also embed.
type VectorClient interface {
	// Embed returns a vector for each text, in order. req holds the same texts, for what counts a request's size.
	Embed(ctx context.Context, req Request, texts []string) ([][]float32, Usage, error)
}

// embedding is one call of a VectorClient as a Client, so that it is paid for and judged like any other.
type embedding struct {
	client  VectorClient
	texts   []string
	vectors [][]float32
}

func (e *embedding) Complete(ctx context.Context, req Request) (reply Reply, err error) {
	e.vectors, reply.Usage, err = e.client.Embed(ctx, req, e.texts)
	return reply, err
}

// Embedder tells one embedding model's vectors from any other's. It is "" if no model has the role.
func (r *Router) Embedder() string {
	if !r.Has(Embed) {
		return ""
	}
	m := r.roles[Embed][0].model
	return fmt.Sprintln(m.BaseURL, m.Name, m.Body)
}

// Embed returns a vector for each text. Only the role's first model is asked, since
// another's vectors could not be compared with its own. It never sleeps.
func (r *Router) Embed(ctx context.Context, texts []string, meter Meter) ([][]float32, error) {
	if !r.Has(Embed) {
		return nil, fmt.Errorf("no [[model]] has the role %q; add one to config.toml", Embed)
	}
	to, closed := r.roles[Embed][0].open()
	if closed != nil {
		return nil, closed
	}
	client, able := to.client.(VectorClient)
	if !able {
		return nil, fmt.Errorf("%s cannot embed; give the role to an OpenAI-compatible model", to.model.Name)
	}
	call := &embedding{client: client, texts: texts}
	to.client = call
	input := []Message{{Role: User, Parts: []Part{{Text: strings.Join(texts, "\n")}}}}
	p := pass{req: Request{Thinker: Embed, Messages: input, MaxOutput: 1}, meter: meter}
	if p.try(ctx, to); p.err != nil {
		return nil, p.err
	}
	vectors := call.vectors
	misshapen := func(vector []float32) bool { return len(vector) == 0 || len(vector) != len(vectors[0]) }
	if len(vectors) != len(texts) || slices.ContainsFunc(vectors, misshapen) {
		return nil, &Error{Kind: Unavailable, Model: to.model.Name,
			Message: "the reply does not have one vector for each text; check that this is an embedding model"}
	}
	return vectors, nil
}
