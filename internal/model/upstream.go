package model

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/config"
)

// Delegate is the role of the model that serves other programs.
const Delegate = "delegate"

// Upstream is a configured model, as it serves another program.
type Upstream struct {
	Model config.Model
	Key   string
	route *route
}

// Upstream picks the model with this name, or else the first for Delegate, the mind or any role, in that
// order. Without a name, it prefers one that speaks the program's own protocol: Anthropic's, or else OpenAI's.
func (r *Router) Upstream(anthropic bool, name string) (Upstream, error) {
	routes := slices.DeleteFunc(slices.Concat(r.roles[Delegate], r.roles[mind], r.routes), func(to *route) bool {
		converses := slices.ContainsFunc(to.model.Roles, func(role string) bool {
			return role != Embed && role != Transcribe
		})
		return to.model.Provider == "demo" || !converses
	})
	if len(routes) == 0 {
		return Upstream{}, fmt.Errorf("no configured model can serve a program; "+
			"the owner can add a [[model]] with roles = [%q]", Delegate)
	}
	// The sort is stable, so the order of the roles holds within each protocol.
	rank := func(to *route) int {
		if (to.model.Provider == "anthropic") == anthropic {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(routes, func(a, b *route) int { return rank(a) - rank(b) })
	to := routes[0]
	if i := slices.IndexFunc(routes, func(to *route) bool { return to.model.Name == name }); i >= 0 {
		to = routes[i]
	}
	key, missing := to.readKey()
	if missing != nil {
		return Upstream{}, missing
	}
	return Upstream{to.model, key, to}, nil
}

// UsualOutput is the output limit of a request that sets none.
func (u Upstream) UsualOutput() int {
	if !u.Model.AutoOutput {
		return u.Model.MaxOutputTokens
	}
	return max(u.Model.MaxOutputTokens, advisedOutput(u.Model.Name, u.Model.Effort))
}

// Afford returns worst.Output, or a lower limit that meter can pay for. Like mull's own calls, a long
// one takes at most half of what is left. It never goes so low that the reply would be useless.
func (u Upstream) Afford(meter Meter, worst Usage, longCache bool) int {
	price := ratesOf(u.Model, longCache)
	if price.output == 0 {
		return worst.Output
	}
	tokensFor := func(usd float64) float64 {
		return (usd-price.worst(worst.Input, 0))/price.output*1e6 - 1 // less one, for rounding
	}
	left := Available(meter)
	usual := min(tokensFor(left), float64(u.Model.MaxOutputTokens))
	return int(min(float64(worst.Output), max(tokensFor(left/2), usual, leastOutput)))
}

// Complete asks the model through mull's own client, for a program that does not speak its protocol.
// A failure does not count against the model's health, since the request is not mull's.
func (u Upstream) Complete(ctx context.Context, req Request, meter Meter) (Reply, error) {
	to, closed := u.route.open()
	if closed != nil {
		return Reply{}, closed
	}
	wanted := cmp.Or(req.MaxOutput, u.UsualOutput())
	req.MaxOutput = u.Afford(meter, Usage{Input: req.worstTokens(), Output: wanted}, req.LongCache())
	return to.call(ctx, to.client, req, meter)
}

// URL is the address of an endpoint, such as "/responses".
func (u Upstream) URL(endpoint string) string {
	if u.Model.Provider == "anthropic" {
		return strings.TrimSuffix(u.Model.BaseURL, "/v1") + "/v1" + endpoint
	}
	return u.Model.BaseURL + endpoint
}

// Reserve has meter set aside the cost of worst, with none of its input cached.
func (u Upstream) Reserve(
	ctx context.Context, meter Meter, worst Usage, longCache bool,
) (settle func(Usage), err error) {
	rates := ratesOf(u.Model, longCache)
	pay, err := meter.Reserve(ctx, u.Model.Name, rates.worst(worst.Input, worst.Output))
	return func(used Usage) { pay(rates.bill(used)) }, err
}

// AddHeaders sets the headers that m's config and address call for. "{key}" in a value stands for the key.
func AddHeaders(h http.Header, m config.Model, key string) {
	if m.Provider == "anthropic" && config.IsAzure(m.BaseURL) {
		// Claude at Azure takes a bearer token for a sign-in, and not for a key.
		h.Del("Authorization")
		h.Set("X-Api-Key", key)
	}
	for name, value := range m.Headers {
		h.Set(name, strings.ReplaceAll(value, "{key}", key))
	}
}
