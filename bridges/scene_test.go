package bridges_test

import (
	"context"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	bt "github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// secret is part of every token. The kernel is not told of it, so only the bridge can keep it out of sight.
const secret = "s3cr3t"

// picture is a PNG of one pixel.
var picture = func() string {
	var out strings.Builder
	_ = png.Encode(&out, image.NewGray(image.Rect(0, 0, 1, 1))) // a Builder takes every write
	return out.String()
}()

// dialect is one service, for the tests that hold on both.
type dialect struct {
	name, userPrefix string
	// send is the method that posts text, and check the one that tests the token.
	send, check string
	link        func(client *http.Client) bridges.Link
	serve       func(s *scene, w http.ResponseWriter, r *http.Request)
	direct      func(s *scene, d direct)
	press       func(s *scene, user int, command string)
	// unknown is an event of no known type, and revoked the answer to a call with a revoked token.
	unknown string
	revoked http.HandlerFunc
	// tables are added to the config.
	tables string
}

// direct is a direct message. With edit it changes the earlier one with that id.
type direct struct {
	id, user, size int
	text, file     string
	edit, voice    bool
	// quote is the text of a post of the sender's that this one replies to.
	quote string
}

// scene is a kernel with one bridge, to a fake whose events a test writes as JSON. Users 2 and 3 are members.
type scene struct {
	*apptest.World
	dialect
	service *bt.Service

	mu       sync.Mutex
	calls    map[string][]url.Values
	handlers map[string]http.HandlerFunc
	history  []slackMessage
	images   []string
}

func onBoth(t *testing.T, test func(*testing.T, *scene)) {
	for _, d := range []dialect{slackDialect(), telegramDialect()} {
		t.Run(d.name, func(t *testing.T) { on(t, d, test) })
	}
}

func on(t *testing.T, d dialect, test func(*testing.T, *scene)) {
	tables := "[loop]\nbackoff_base = \"1h\"\nbackoff_cap = \"1h\"\n" + apptest.FreeModel + "roles = [\"mind\", \"transcribe\"]\n"
	apptest.Run(t, tables+d.tables, func(t *testing.T, w *apptest.World) {
		s := &scene{World: w, dialect: d, service: &bt.Service{}, calls: map[string][]url.Values{}, handlers: map[string]http.HandlerFunc{}}
		defer s.service.Drop()
		defer w.Stop()
		link, dial := d.link(s.service.Serve(s)), w.Options.Dial
		w.Options.Bridges = func(*config.Config, func(string) string) []bridges.Link { return []bridges.Link{link} }
		w.Options.Dial = func(m config.Model, key string) model.Client { return senses{dial(m, key), s} }
		w.Start()
		for user, handle := range map[int]string{2: "sam", 3: "kim"} {
			_, err := w.App.People.Admit(fmt.Sprint(d.name, ":", d.userPrefix, user), handle)
			w.Must(err)
		}
		w.Pass(time.Second)
		test(t, s)
		s.lacks("the log and the stream", strings.Join(w.Logged(), "\n")+s.shared()+w.Owner("status").Stdout, secret)
	})
}

// senses is a model that notes the images it is shown, and takes 30 seconds to read speech as text.
type senses struct {
	model.Client
	*scene
}

func (m senses) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	if req.Audio != nil {
		linger(ctx, 30*time.Second)
		return model.Reply{Text: "said " + string(req.Audio.Data)}, ctx.Err()
	}
	m.mu.Lock()
	for _, message := range req.Messages {
		for _, part := range message.Parts {
			if part.Image != nil {
				m.images = append(m.images, string(part.Image.Data))
			}
		}
	}
	m.mu.Unlock()
	return m.Client.Complete(ctx, req)
}

func linger(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// ServeHTTP notes a call and answers it. A file's content is its name.
func (s *scene) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	method := path.Base(r.URL.Path)
	r.FormValue("") // parses either kind of form
	s.mu.Lock()
	s.calls[method] = append(s.calls[method], r.Form)
	handler := s.handlers[method]
	s.mu.Unlock()
	switch {
	case handler != nil:
		handler(w, r)
	case method == "picture":
		answer(w, "%s", picture)
	case strings.HasPrefix(r.URL.Path, "/file/"):
		answer(w, "%s", method)
	default:
		s.serve(s, w, r)
	}
}

// handle replaces one method of the fake, or with nil restores it.
func (s *scene) handle(method string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[method] = handler
}

func (s *scene) called(method string) []url.Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls[method])
}

// emit has the service deliver an event, and gives the kernel a few seconds.
func (s *scene) emit(raw string) {
	s.service.Write(0, raw, "")
	s.Pass(3 * time.Second)
}

func (s *scene) write(d direct) { s.direct(s, d) }

func (s *scene) unacknowledged() int {
	posts, _ := s.service.Waiting()
	return len(posts)
}

// posts returns what was sent with this in its text.
func (s *scene) posts(text string) []url.Values {
	return slices.DeleteFunc(s.called(s.send), func(post url.Values) bool { return !strings.Contains(post.Get("text"), text) })
}

// post returns the one post with this in its text.
func (s *scene) post(text string) url.Values {
	s.T.Helper()
	posts := s.posts(text)
	if len(posts) != 1 {
		s.T.Fatalf("%d posts hold %q, want 1; sent %v, logged %q", len(posts), text, s.called(s.send), s.Logged())
	}
	return posts[0]
}

// buttons returns what each button under a post sends back.
func (s *scene) buttons(text string) (commands []string) {
	s.T.Helper()
	post := s.post(text)
	button := regexp.MustCompile(`"(?:value|callback_data)":"([^"]*)"`)
	for _, found := range button.FindAllStringSubmatch(post.Get("blocks")+post.Get("reply_markup"), -1) {
		commands = append(commands, found[1])
	}
	if len(commands) < 2 {
		s.T.Fatalf("there is no choice of buttons in %v", post)
	}
	return commands
}

func (s *scene) shared() string { return s.Owner("log", "--json").Stdout }

func (s *scene) messages() (texts []string) {
	for _, e := range s.Events(event.Message) {
		texts = append(texts, e.Text)
	}
	return texts
}

func (s *scene) holds(what, text string, wanted ...string) {
	s.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			s.T.Errorf("%q is not in %s: %s", want, what, text)
		}
	}
}

func (s *scene) lacks(what, text, unwanted string) {
	s.T.Helper()
	if strings.Contains(text, unwanted) {
		s.T.Errorf("%q is in %s: %s", unwanted, what, text)
	}
}
