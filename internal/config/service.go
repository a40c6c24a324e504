package config

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// Service is one [[service]].
type Service struct {
	Name   string `toml:"name"`
	URL    string `toml:"url"`
	KeyEnv string `toml:"key_env"`
	// The key is a bearer token, unless it is the whole value of Header, or the
	// password of User.
	Header string `toml:"header,omitempty"`
	User   string `toml:"user,omitempty"`
	// OAuth is set if the key is the token of a login that `mull connect` made.
	OAuth bool `toml:"oauth,omitempty"`
	// Approvers are the handles of those who may decide on a write, besides the owner.
	Approvers []string `toml:"approvers,omitempty"`
	// Reads are the paths to which a POST only reads, as patterns of path.Match.
	Reads []string `toml:"reads,omitempty"`
	// About tells the agent what the service is for.
	About string `toml:"about,omitempty"`
	// Engine says which API the service named "search" speaks.
	Engine string `toml:"engine,omitempty"`
}

// The values of Service.Engine.
const (
	SearXNG = "searxng"
	Brave   = "brave"
	Tavily  = "tavily"
)

// SearchEngine returns Engine, or its default.
func (s Service) SearchEngine() string {
	if s.Engine == "" {
		return SearXNG
	}
	return s.Engine
}

func (s *Service) check(t table) error {
	notPath := func(pattern string) bool {
		_, err := path.Match(pattern, "")
		return err != nil || !strings.HasPrefix(pattern, "/")
	}
	s.URL = strings.TrimRight(s.URL, "/")
	return firstError(
		checkName(t, s.Name),
		t.require(s.Name != "model", "name", "http://model.mull/ is mull's own", "choose another name"),
		checkAddress(t, s.URL),
		checkHeader(t, s.Header),
		t.require(s.Header == "" || s.User == "", "user",
			"has no effect together with header", "remove one of the two"),
		checkAccount(t, s.OAuth, s.KeyEnv, s.Approvers),
		t.require(s.KeyEnv != "" || s.OAuth || s.Header+s.User == "", "key_env",
			"missing", "name the variable that holds the key"),
		t.require(!slices.ContainsFunc(s.Reads, notPath), "reads",
			"not a list of paths", `write each like "/search" or "/indexes/*/query"`),
		t.require(slices.Contains([]string{SearXNG, Brave, Tavily}, s.SearchEngine()), "engine",
			"not a known search engine", `write "searxng", "brave" or "tavily"`),
		t.require(s.Engine == "" || s.Name == "search", "engine",
			`has no effect unless the service is named "search"`, "remove it"),
	)
}

// MCP is one [[mcp]]: a server that is either a Command or at a URL.
type MCP struct {
	Name    string   `toml:"name"`
	Command []string `toml:"command,omitempty"`
	URL     string   `toml:"url,omitempty"`
	// KeyEnv is a variable of a command, and a bearer token or Header for a URL.
	KeyEnv string `toml:"key_env,omitempty"`
	Header string `toml:"header,omitempty"`
	// OAuth and Approvers are as for a Service.
	OAuth     bool     `toml:"oauth,omitempty"`
	Approvers []string `toml:"approvers,omitempty"`
	// MoreEnv names further secrets that a command gets, and Env holds its variables that are no secrets.
	MoreEnv []string          `toml:"more_env,omitempty"`
	Env     map[string]string `toml:"env,omitempty,inline"`
	// Reads names the tools that change nothing.
	Reads []string `toml:"reads,omitempty"`
	About string   `toml:"about,omitempty"`
}

// Variables names every secret that the server gets.
func (m MCP) Variables() []string {
	return slices.DeleteFunc(append([]string{m.KeyEnv}, m.MoreEnv...), func(name string) bool { return name == "" })
}

func (m *MCP) check(t table) error {
	if err := checkAccount(t, m.OAuth, m.KeyEnv, m.Approvers); err != nil {
		return err
	}
	if len(m.Command) > 0 {
		return firstError(
			checkName(t, m.Name),
			t.require(m.Command[0] != "", "command", "names no program",
				`write it like ["/usr/local/bin/server", "--flag"]`),
			t.require(m.URL == "", "url", "has no effect together with command", "remove one of the two"),
			t.require(m.Header == "", "header", "has no effect on a command", "remove it"),
			t.require(!m.OAuth, "oauth", "has no effect on a command", "remove it"),
		)
	}
	withoutQuery, _, _ := strings.Cut(m.URL, "?")
	return firstError(
		checkName(t, m.Name),
		t.require(m.URL != "", "command", "missing", `give either command = ["…"] or url = "https://…"`),
		checkAddress(t, withoutQuery),
		t.require(len(m.Env) == 0, "env", "has no effect on a url", "remove it"),
		checkHeader(t, m.Header),
		t.require(len(m.MoreEnv) == 0, "more_env", "has no effect on a url", "remove it"),
	)
}

// checkAccount checks the keys that services and MCP servers share, and puts the approvers in lower case.
func checkAccount(t table, oauth bool, keyEnv string, approvers []string) error {
	handles := true
	for i, name := range approvers {
		approvers[i] = strings.ToLower(name)
		handles = handles && name != "" && !strings.ContainsAny(name, " /\\@:#")
	}
	return firstError(
		t.require(!oauth || keyEnv == "", "key_env", "has no effect together with oauth", "remove one of the two"),
		t.require(handles, "approvers", "not a list of handles", `write them as mull people shows them, like ["kim"]`),
	)
}

// checkName requires one label of a host name.
func checkName(t table, name string) error {
	label := name != "" && len(name) <= 40 && madeOf(name, alphanumerics+"-") && strings.Trim(name, "-") == name
	return t.require(label, "name", "not a usable name",
		`use up to 40 lowercase letters, digits and hyphens, as in "github"`)
}

func checkAddress(t table, address string) error {
	u, err := url.Parse(address)
	if err != nil || !isURL(address, "http", "https") {
		return t.wrong("url", "not a URL", "start it with https:// or http:// and a host")
	}
	return t.require(u.User == nil && !strings.ContainsAny(address, "?#"), "url",
		"has a password, a query or a fragment", "give only the host and path; a key goes in key_env")
}

func checkHeader(t table, header string) error {
	plain := madeOf(strings.ToLower(header), alphanumerics+"-_")
	return t.require(plain, "header", "not the name of a header", `write only the name, as in "X-Api-Key"`)
}
