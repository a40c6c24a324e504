package services

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// The services that `mull connect github` writes.
const (
	gitHubAPI = "github"
	gitHubGit = "git"
)

// gitHub returns the addresses of GitHub's API and of its git host, if it is connected.
func (s *Services) gitHub() (api, git *url.URL, connected bool) {
	address := func(name string) *url.URL {
		service, ok := s.find(name)
		u, err := url.Parse(service.URL)
		if !ok || err != nil {
			return nil
		}
		return u
	}
	api, git = address(gitHubAPI), address(gitHubGit)
	return api, git, api != nil && git != nil
}

// Alias returns the handler of an unencrypted request for one of GitHub's real addresses, or nil.
// git and gh send these, because gh knows a repository only by its real host.
func (s *Services) Alias(u *url.URL) http.Handler {
	api, git, connected := s.gitHub()
	below := func(root *url.URL) bool {
		return strings.EqualFold(u.Host, root.Host) && strings.HasPrefix(u.Path, root.Path+"/")
	}
	switch {
	case !connected:
		return nil
	case below(api):
		return s.handlerBelow(gitHubAPI, api.Path)
	case below(git):
		return s.handlerBelow(gitHubGit, git.Path)
	}
	return nil
}

func (s *Services) handlerBelow(name, prefix string) http.Handler {
	handler := s.Handler(name)
	if handler == nil {
		return nil // the config has just changed
	}
	return http.StripPrefix(prefix, handler)
}

// Environment returns the variables that tell a block's programs of the services.
func (s *Services) Environment() (env []string) {
	// Otherwise git keeps the block's token to itself, and a push cannot be traced to whoever asked for it.
	env = append(env, "GIT_HTTP_PROXY_AUTHMETHOD=basic")
	if search, ok := s.find(searchService); ok {
		env = append(env, "MULL_SEARCH="+search.SearchEngine())
	}
	_, git, connected := s.gitHub()
	if !connected {
		return env
	}
	root := git.Host + git.Path + "/"
	insteadOf := "url.http://" + root + ".insteadOf"
	settings := [][2]string{
		{insteadOf, "https://" + root},
		{insteadOf, "ssh://git@" + root},
		{insteadOf, "git@" + git.Host + ":"},
		{"lfs.transfer.enablehrefrewrite", "true"},
		{"lfs.locksverify", "false"}, // the check is a POST, so each push would make a second draft
	}
	env = append(env, "MULL_GITHUB="+git.Host, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings)))
	for i, setting := range settings {
		env = append(env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return env
}

// explain answers a request that was held or refused, in the form that its client will show.
func (c call) explain(w http.ResponseWriter, status int, reason string) {
	reason = "mull: " + reason
	if report := c.rejection(reason); report != nil {
		w.Header().Set("Content-Type", "application/x-"+pushProgram+"-result")
		_, _ = w.Write(report) // fails only if the client has gone
		return
	}
	accept := c.header.Get("Accept")
	if !strings.Contains(accept, "vnd.github") && !strings.Contains(accept, lfsType) {
		http.Error(w, reason, status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": reason}) // as above
}
