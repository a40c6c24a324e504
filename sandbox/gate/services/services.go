// Package services serves http://NAME.mull/ for each [[service]].
//
// A read goes to the real API with the key added. Anything else becomes a draft,
// and leaves only through Send. No request reaches outside the service's URL.
package services

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
)

// maxBodies bounds the request bodies that are in memory at once.
const maxBodies = 4

// Gate is what Services need of the gate. Its methods are called concurrently.
type Gate interface {
	// Submit takes a write that came as r.
	Submit(r *http.Request, w drafts.Write) (drafts.Answer, error)
	// Refuse hears of each refusal.
	Refuse(r *http.Request, why string)
}

// Services are the configured services. They are safe for concurrent use.
type Services struct {
	k             *kernel.Kernel
	gate          Gate
	fetched       func(u *url.URL, status int)
	reads, writes client
	bodies        chan struct{}
}

// New returns Services. fetched hears of each read twice: under its .mull address, and under the real one.
func New(k *kernel.Kernel, gate Gate, logins keyed.Logins, fetched func(u *url.URL, status int)) *Services {
	return &Services{
		k: k, gate: gate, fetched: fetched,
		reads:  client{keyed.NewTransport(true), k.Secret, logins},
		writes: client{keyed.NewTransport(false), k.Secret, logins},
		bodies: make(chan struct{}, maxBodies),
	}
}

// Close drops idle connections.
func (s *Services) Close() error {
	s.reads.transport.CloseIdleConnections()
	return nil
}

func (s *Services) find(name string) (config.Service, bool) {
	list := s.k.Config().Services
	if i := slices.IndexFunc(list, func(c config.Service) bool { return c.Name == name }); i >= 0 {
		return list[i], true
	}
	return config.Service{}, false
}

// Handler returns the handler of a service, or nil.
func (s *Services) Handler(name string) http.Handler {
	service, ok := s.find(name)
	if !ok {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, err := parse(service, r)
		if err == nil {
			err = s.serve(w, r, &c)
		}
		if why, refused := errors.AsType[drafts.Refusal](err); refused {
			s.gate.Refuse(r, name+".mull: "+string(why))
			c.explain(w, http.StatusForbidden, string(why))
		} else if err != nil {
			http.Error(w, fmt.Sprintf("mull: %s: %v", name, err), http.StatusBadGateway)
		}
	})
}

func (s *Services) serve(w http.ResponseWriter, r *http.Request, c *call) (err error) {
	if r.ContentLength != 0 {
		select {
		case s.bodies <- struct{}{}:
			defer func() { <-s.bodies }()
		case <-r.Context().Done():
			return r.Context().Err()
		}
		if c.body, err = io.ReadAll(io.LimitReader(r.Body, drafts.MaxBody+1)); err != nil {
			return err
		}
		if len(c.body) > drafts.MaxBody {
			return drafts.Refusal(fmt.Sprintf("the body is over the limit of %d MiB; send it in parts",
				drafts.MaxBody>>20))
		}
	}
	if c.onlyReads() || s.gitReads(r.Context(), *c) {
		return s.read(w, r, *c)
	}
	write := c.write()
	write.Words = drafts.Words{Why: r.Header.Get("X-Mull-Why"), Expect: r.Header.Get("X-Mull-Expect")}
	if c.isPush() {
		write.Inspect = func(ctx context.Context) drafts.Account { return s.inspect(ctx, *c) }
	}
	answer, err := s.gate.Submit(r, write)
	if err != nil {
		return err
	}
	w.Header().Set("X-Mull-Draft", strconv.FormatInt(answer.ID, 10))
	sent := answer.Result
	switch {
	case sent == nil:
		c.explain(w, http.StatusPreconditionRequired, answer.Text)
	case sent.Status == 0:
		return fmt.Errorf("outcome %s: %s", sent.Outcome, sent.Text)
	default:
		keyed.Pass(w, &http.Response{
			StatusCode: sent.Status,
			Header:     rewriteLinks(c.service, sent.Header),
			Body:       io.NopCloser(bytes.NewReader(sent.Body)),
		})
	}
	return nil
}

func (s *Services) read(w http.ResponseWriter, r *http.Request, c call) error {
	reply, err := s.reads.do(r.Context(), c)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	s.fetched(r.URL, reply.StatusCode)
	s.fetched(reply.Request.URL, reply.StatusCode)
	reply.Header = rewriteLinks(c.service, reply.Header)
	keyed.Pass(w, reply)
	return nil
}

// client makes calls with the keys of their services.
type client struct {
	transport *http.Transport
	secret    func(variable string) string
	logins    keyed.Logins
}

func (cl client) do(ctx context.Context, c call) (*http.Response, error) {
	key, err := keyed.Lookup(cl.secret, c.service.KeyEnv)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, c.method, c.url(), bytes.NewReader(c.body))
	if err != nil {
		return nil, err
	}
	if c.header != nil {
		r.Header = c.header
	}
	signed := keyed.Key{
		Origin: c.service.URL, Value: key, Header: c.service.Header, User: c.service.User, Via: cl.transport,
	}
	if c.service.OAuth {
		return keyed.Login{Key: signed, Logins: cl.logins, Name: login.OfService(c.service.Name)}.RoundTrip(r)
	}
	return signed.RoundTrip(r)
}

// rewriteLinks points a reply's links to the service back at the gate. A link to
// anywhere else stays, for the client to follow without the key.
func rewriteLinks(service config.Service, header http.Header) http.Header {
	inside := "http://" + service.Name + ".mull"
	location := header.Get("Location")
	// A link that is relative to the page means the same on both sides of the gate.
	absolute := strings.HasPrefix(location, "/") || strings.Contains(location, "://")
	if target, ok := within(service, service.URL, location); ok && absolute {
		header.Set("Location", inside+target)
	}
	for i, link := range header["Link"] {
		header["Link"][i] = strings.ReplaceAll(link, "<"+service.URL+"/", "<"+inside+"/")
	}
	return header
}

// within returns what follows the service's URL in a link on the page from, if the link leads there.
func within(service config.Service, from, link string) (target string, ok bool) {
	page, err := url.Parse(from)
	if err != nil || link == "" {
		return "", false
	}
	u, err := page.Parse(link)
	if err != nil {
		return "", false
	}
	target, ok = strings.CutPrefix(u.String(), service.URL+"/")
	return "/" + target, ok
}
