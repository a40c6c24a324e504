// Package webhook is the source that others deliver to over HTTP.
//
// A delivery counts only if it carries the secret, or GitHub's signature made with it.
package webhook

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/records"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/internal/zonename"
)

type source struct {
	config.Source
	env sources.Env
}

// New returns the source for a table with webhook = true.
func New(c config.Source, env sources.Env) sources.Source { return source{c, env} }

func (s source) Pull(context.Context, sources.Request) sources.Result {
	switch {
	case s.env.Secret(s.SecretEnv) == "":
		return sources.Failed(sources.Unavailable, "%s is not set; add it to secrets.env", s.SecretEnv)
	case s.env.Config().Web == nil:
		return sources.Failed(sources.Unavailable, "nothing listens for it; run `mull open`, which adds [web]")
	}
	return sources.Result{State: sources.Complete}
}

// Receive implements sources.Receiver.
func (s source) Receive(r *http.Request, body []byte) (sources.Result, bool) {
	secret := s.env.Secret(s.SecretEnv)
	offered, want := proof(r, body, secret)
	switch {
	case offered == "":
		return sources.Result{}, false
	case secret == "":
		return s.Pull(r.Context(), sources.Request{}), true
	case !hmac.Equal([]byte(offered), []byte(want)):
		return sources.Failed(sources.Unauthorized, "a delivery had the wrong secret; give its sender the one in %s",
			s.SecretEnv), true
	}
	return s.read(r.Header, content(body)), true
}

// proof returns what a request offers, and what it would offer if it knew the secret.
func proof(r *http.Request, body []byte, secret string) (offered, want string) {
	if signature := r.Header.Get("X-Hub-Signature-256"); signature != "" {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		return signature, "sha256=" + hex.EncodeToString(mac.Sum(nil))
	}
	_, password, _ := r.BasicAuth()
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return cmp.Or(password, r.Header.Get("X-Gitlab-Token"), r.URL.Query().Get("secret"), bearer), secret
}

// content takes a body out of the form in which GitHub wraps it by default.
func content(body []byte) string {
	said := strings.TrimSpace(text.Decode(body))
	if !strings.HasPrefix(said, "payload=") {
		return said
	}
	form, err := url.ParseQuery(said)
	if err != nil {
		return said
	}
	return strings.TrimSpace(form.Get("payload"))
}

func (s source) read(header http.Header, body string) sources.Result {
	if body == "" {
		return sources.Failed(sources.Malformed, "a delivery had no body")
	}
	if kind := header.Get("X-GitHub-Event"); kind != "" {
		return fromGitHub(kind, header.Get("X-GitHub-Delivery"), []byte(body), s.Me)
	}
	// With no id, two deliveries that read alike are two things, unless their sender says otherwise.
	delivery := cmp.Or(header.Get("Idempotency-Key"), header.Get("Webhook-Id"), header.Get("X-Gitlab-Event-UUID"),
		rand.Text())
	if !records.Opens(body) && !json.Valid([]byte(body)) {
		return sources.Result{
			State: sources.Complete, Items: []sources.Item{{ID: sources.Digest(delivery, body), Text: body}},
		}
	}
	all := records.Split(body)
	if len(all) > sources.MaxItems {
		return sources.Failed(sources.Malformed, "a delivery had more than %d items", sources.MaxItems)
	}
	result := sources.Result{State: sources.Complete}
	for _, record := range all {
		if !json.Valid([]byte(record)) {
			result.State, result.Problem = sources.Malformed, "a delivery held JSON that is not whole"
			continue
		}
		item, err := records.Item(record, s.env.Config().Location)
		if errors.Is(err, zonename.ErrUnclear) {
			result.State, result.Problem = sources.Partial, records.Untimed(item, err)
		} else if err != nil { // it is no object, or has no id
			item.ID = sources.Digest(delivery, record)
		}
		if item.Title+item.Text == "" {
			item.Text = record
		}
		result.Items = append(result.Items, item)
	}
	if result.State != sources.Complete && len(result.Items) > 0 {
		result.State = sources.Partial
	}
	return result
}
