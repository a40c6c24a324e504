// Package preview lets a person open something that runs in the sandbox.
//
// What it serves is the agent's, and may be hostile. A link leads to a page of the web app, which
// checks who is looking and frames the content. The content has an origin that is no other page's,
// may load only its own addresses, and never sees a cookie. Previews are kept in memory, and so
// end with the daemon, as the sandbox's servers do.
package preview

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox"
)

const (
	// LinkPath is followed by a preview's id, in the address that a person opens.
	LinkPath = "/preview/"
	// ContentPath is followed by a key, in the address of that page's frame. The frame
	// sends no cookies, so the key stands for both the preview and the device.
	ContentPath = "/previewed/"
)

const (
	usualLife   = 2 * time.Hour
	longestLife = 7 * 24 * time.Hour
	// maxOpen bounds the previews of one home.
	maxOpen = 20
	// maxRequests bounds the requests under way, each of which is two processes in a sandbox.
	maxRequests = 64
	idLength    = 10
)

// Preview is one link.
type Preview struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	// Of is a port, or a folder as the sandbox sees it.
	Of string `json:"of"`
	// For is the one person who may open it, or "" if every member may.
	For  string    `json:"for,omitempty"`
	Ends time.Time `json:"ends"`
}

// open is a Preview that is being served.
type open struct {
	Preview
	home    *Previews
	content http.RoundTripper
	ctx     context.Context // ends with the preview
	end     context.CancelFunc
	// keys holds each device's key. Server.mu guards it.
	keys map[int64]string
}

// Server serves the previews of a shared home and of its private ones.
type Server struct {
	k     *kernel.Kernel
	web   *web.Bridge
	slots chan struct{}

	mu  sync.Mutex
	all []*open
}

// NewServer returns a Server, which the web app mounts at ContentPath.
func NewServer(k *kernel.Kernel, bridge *web.Bridge) *Server {
	return &Server{k: k, web: bridge, slots: make(chan struct{}, maxRequests)}
}

// current drops the previews that have ended, and returns the rest. The caller holds s.mu.
func (s *Server) current() []*open {
	now := s.k.Clock.Now()
	s.all = slices.DeleteFunc(s.all, func(o *open) bool {
		if !now.Before(o.Ends) {
			o.end() // its timer stands still while the machine sleeps
		}
		return o.ctx.Err() != nil
	})
	return s.all
}

// Admit returns the path at which a device gets a preview's content, if it may see it.
func (s *Server) Admit(id string, device web.Device) (_ Preview, path string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.current() {
		if o.ID == id && (o.For == "" || o.For == device.Person) {
			o.keys[device.ID] = cmp.Or(o.keys[device.ID], rand.Text())
			return o.Preview, ContentPath + o.keys[device.ID] + "/", true
		}
	}
	return Preview{}, "", false
}

// find returns the preview that a key opens, or nil.
func (s *Server) find(key string) *open {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.current() {
		for device, given := range o.keys {
			if subtle.ConstantTimeCompare([]byte(key), []byte(given)) == 1 && s.web.Devices.Has(device) {
				return o
			}
		}
	}
	return nil
}

// address returns where people reach the web app.
func (s *Server) address(ctx context.Context) (string, error) {
	c := s.k.Config().Web
	if c == nil {
		return "", errors.New("a preview needs the web app, and config.toml has no [web]. Ask the owner to run " +
			"`mull open`, or `mull connect phone` for other devices. Until then, send files with `mull say --file`")
	}
	if !s.k.Running() {
		return "", errors.New("mull is not running; start it with `mull run`")
	}
	local, err := s.web.URL(ctx)
	return cmp.Or(c.PublicURL, local), err
}

// Previews is the previews of one home's sandbox.
type Previews struct {
	server *Server
	box    sandbox.Sandbox
	jobs   *jobs.Table
	only   string
}

// New returns a home's previews. only, if set, is the one person to whom the home may show anything.
func New(server *Server, box sandbox.Sandbox, table *jobs.Table, only string) *Previews {
	return &Previews{server, box, table, only}
}

// Part ends the previews with the home.
func (p *Previews) Part() kernel.Part {
	endAll := func() error {
		for _, o := range p.mine() {
			o.end()
		}
		return nil
	}
	return kernel.Part{Name: "previews", Close: endAll}
}

func (p *Previews) mine() []*open {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.server.current()), func(o *open) bool { return o.home != p })
}

// List returns the previews that have not ended, oldest first.
func (p *Previews) List() (list []Preview) {
	for _, o := range p.mine() {
		list = append(list, o.Preview)
	}
	return list
}

// Start makes a link to a port or to a folder's absolute path, for a person or with "" for every member.
func (p *Previews) Start(ctx context.Context, of, person string, life time.Duration) (Preview, error) {
	if p.only != "" && person != p.only {
		return Preview{}, fmt.Errorf("a private conversation can show a preview only to %s", p.only)
	}
	address, err := p.server.address(ctx)
	if err != nil {
		return Preview{}, err
	}
	if len(p.mine()) >= maxOpen {
		return Preview{}, fmt.Errorf("%d previews are open; end one with `mull preview --stop ID`", maxOpen)
	}
	source := sourceOf(p.box, of)
	if err := source.check(ctx); err != nil {
		return Preview{}, err
	}
	id := strings.ToLower(rand.Text()[:idLength])
	ends := p.server.k.Clock.Now().Add(life).UTC()
	o := &open{
		Preview: Preview{ID: id, URL: address + LinkPath + id, Of: of, For: person, Ends: ends},
		home:    p,
		keys:    map[int64]string{},
	}
	o.ctx, o.end = context.WithTimeout(context.WithoutCancel(ctx), life)
	o.content = source.transport(o.ctx)
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	p.server.all = append(p.server.all, o)
	return o.Preview, nil
}

// Stop ends a preview, and its open connections.
func (p *Previews) Stop(id string) error {
	for _, o := range p.mine() {
		if o.ID == id {
			o.end()
			return nil
		}
	}
	return fmt.Errorf("there is no preview %q; `mull preview` lists them", id)
}

// obstacles says what may keep a person from opening a link.
func (p *Previews) obstacles(person string) (notes []string, err error) {
	if c := p.server.k.Config().Web; c != nil && c.PublicURL == "" {
		notes = append(notes, "It opens only on the machine that mull runs on. "+
			"For other devices, the owner runs `mull connect phone`.")
	}
	devices, err := p.server.web.Devices.List()
	theirs := func(d web.Device) bool { return d.Kind == web.Browser && d.Person == person }
	switch {
	case person == "":
		notes = append(notes, "It opens in paired browsers. The owner pairs one with `mull connect phone --for NAME`.")
	case !slices.ContainsFunc(devices, theirs):
		notes = append(notes, fmt.Sprintf("%s has no paired browser, and needs one to open it. "+
			"The owner pairs one with `mull connect phone --for %[1]s`.", person))
	}
	return notes, err
}
