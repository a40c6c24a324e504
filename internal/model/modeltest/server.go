package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
)

// kept bounds a Server's memory in a long run.
const kept = 2000

// Server is an OpenAI-compatible streaming server on loopback. It lists one model, "fake".
type Server struct {
	// URL is the base_url.
	URL string

	http     *httptest.Server
	mu       sync.Mutex
	script   Script
	requests []*Request
}

// NewServer starts a server. The caller must Close it.
func NewServer(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data":[{"id":"fake"}]}`)
	})
	s.http = httptest.NewServer(mux)
	s.URL = s.http.URL + "/v1"
	return s
}

// Close ends calls under way and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// SetScript replaces the script for later requests.
func (s *Server) SetScript(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Requests returns the latest 2,000 requests, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := make([]Request, len(s.requests))
	for i, r := range s.requests {
		requests[i] = *r
	}
	return requests
}

// Model is a free model at this server.
func (s *Server) Model() config.Model {
	return config.Model{Roles: []string{"mind"}, Provider: "openai", BaseURL: s.URL, Name: "fake",
		ContextTokens: 128000, MaxOutputTokens: 8000, Price: &config.Price{}}
}

// TOML is Model as a table of config.toml.
func (s *Server) TOML() string {
	return fmt.Sprintf("[[model]]\nprovider = \"openai\"\nbase_url = %q\nname = \"fake\"\n"+
		"price = { input = 0.0, output = 0.0 }\n", s.URL)
}

func (s *Server) complete(w http.ResponseWriter, call *http.Request) {
	arrived := time.Now()
	turns, err := readTurns(call.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := parse(call.Header.Get("X-Mull-Thinker"), turns, arrived)
	record := new(request)
	s.mu.Lock()
	excess := max(len(s.requests)-kept+1, 0)
	s.requests = append(slices.Delete(s.requests, 0, excess), record)
	script := s.script
	s.mu.Unlock()

	reply := script(request)
	if !pause(call.Context(), reply.Delay) {
		return
	}
	body := reply.encode(request)
	s.mu.Lock()
	record.Finished = time.Now()
	s.mu.Unlock()
	if reply.failed() {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(reply.Status)
	} else {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	_, _ = io.WriteString(w, body) // the caller may have been killed, which its test will notice
}

func readTurns(body io.Reader) ([]Turn, error) {
	var request struct {
		Messages []struct {
			Role    string
			Content any // a string, or a list of parts
		}
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	turns := make([]Turn, len(request.Messages))
	for i, m := range request.Messages {
		text, _ := m.Content.(string)
		parts, _ := m.Content.([]any)
		for _, part := range parts {
			fields, _ := part.(map[string]any)
			piece, _ := fields["text"].(string)
			text += piece
		}
		turns[i] = Turn{m.Role, text}
	}
	return turns, nil
}

func (r Reply) encode(to Request) string {
	if r.failed() {
		return fmt.Sprintf(`{"error":{"message":%s}}`, quote(cmp.Or(r.Text, "scripted failure")))
	}
	frames := []string{fmt.Sprintf(`{"choices":[{"delta":{"role":"assistant","content":%s}}]}`, quote(r.Text))}
	if u := r.usage(to); !r.Broken {
		frames = append(frames,
			fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":%s}]}`, quote(cmp.Or(r.Finish, "stop"))),
			fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,`+
				`"prompt_tokens_details":{"cached_tokens":%d}}}`,
				u.Input, u.Output, u.Cached),
			"[DONE]")
	}
	return "data: " + strings.Join(frames, "\n\ndata: ") + "\n\n"
}

func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return quoted
}
