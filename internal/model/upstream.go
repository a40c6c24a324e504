package model

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/config"
)

// Delegate is the role of the model that serves other programs.
const Delegate = "delegate"

// Upstream is a configured model, for a program that speaks its provider's protocol itself.
type Upstream struct {
	Model config.Model
	Key   string
}

// Upstream picks a model that speaks Anthropic's protocol, or else OpenAI's: the
// one with this name, or the first for Delegate, the mind or any role, in that order.
func (r *Router) Upstream(anthropic bool, name string) (Upstream, error) {
	routes := slices.DeleteFunc(slices.Concat(r.roles[Delegate], r.roles[mind], r.routes), func(to *route) bool {
		return to.model.Provider == "demo" || (to.model.Provider == "anthropic") != anthropic
	})
	if len(routes) == 0 {
		protocol := "OpenAI"
		if anthropic {
			protocol = "Anthropic"
		}
		return Upstream{}, fmt.Errorf("no configured model speaks %s's protocol; "+
			"the owner can add a [[model]] that does, with roles = [%q]", protocol, Delegate)
	}
	to := routes[0]
	if i := slices.IndexFunc(routes, func(to *route) bool { return to.model.Name == name }); i >= 0 {
		to = routes[i]
	}
	key, missing := to.readKey()
	if missing != nil {
		return Upstream{}, missing
	}
	return Upstream{to.model, key}, nil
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
