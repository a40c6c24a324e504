package places

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/moby/spdystream"

	"github.com/mull-agent/mull/internal/need"
)

// cluster stands in for a Kubernetes API server, for as much as kubectl needs of one. It runs each pod in Docker.
type cluster struct {
	t *testing.T

	mu   sync.Mutex
	pods map[string]*pod
	// held, if set, is the status of new pods, which then do not start.
	held string
	// manifest is that of the newest pod.
	manifest string
}

type pod struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	Metadata   struct {
		Name      string            `json:"name"`
		Namespace string            `json:"namespace"`
		Labels    map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		SecurityContext struct {
			RunAsUser int `json:"runAsUser"`
		} `json:"securityContext"`
		Containers []struct {
			Name    string   `json:"name"`
			Image   string   `json:"image"`
			Command []string `json:"command"`
			Stdin   bool     `json:"stdin"`
		} `json:"containers"`
	} `json:"spec"`
	Status json.RawMessage `json:"status"`
}

const (
	podsPath      = "/api/v1/namespaces/jobs/pods"
	runningStatus = `{"phase":"Running"}`
	kubeconfig    = `{"apiVersion":"v1","kind":"Config","clusters":[{"name":"c","cluster":{"server":%q}}],
		"contexts":[{"name":"test","context":{"cluster":"c"}}]}`
)

// newCluster starts a cluster that kubectl knows as the context "test", with the namespace "jobs".
func newCluster(t *testing.T) *cluster {
	need.Program(t, "kubectl")
	c := &cluster{t: t, pods: map[string]*pod{}}
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"/api":  `{"kind":"APIVersions","versions":["v1"]}`,
		"/apis": `{"kind":"APIGroupList","groups":[]}`,
		"/api/v1": `{"kind":"APIResourceList","groupVersion":"v1","resources":[
			{"name":"pods","singularName":"pod","namespaced":true,"kind":"Pod","verbs":["create","get","list","delete"]}]}`,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { reply(w, json.RawMessage(body)) })
	}
	mux.HandleFunc("POST "+podsPath, c.create)
	mux.HandleFunc("GET "+podsPath, c.list)
	mux.HandleFunc(podsPath+"/{name}", c.getOrDelete)
	mux.HandleFunc("POST "+podsPath+"/{name}/attach", c.attach)
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.Close()
		for name := range c.pods {
			c.removeContainer(name)
		}
	})
	home := t.TempDir()
	write(t, home+"/config", fmt.Sprintf(kubeconfig, server.URL))
	t.Setenv("KUBECONFIG", home+"/config")
	t.Setenv("HOME", home)
	return c
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // kubectl may have been killed
}

func (c *cluster) docker(args ...string) {
	if said, err := exec.Command("docker", args...).CombinedOutput(); err != nil {
		c.t.Errorf("docker %q: %v: %s", args, err, said)
	}
}

func (c *cluster) removeContainer(name string) { c.docker("rm", "--force", name) }

// with reads or changes the cluster.
func (c *cluster) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) create(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := new(pod)
	manifest, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(manifest, p) != nil {
		http.Error(w, "not a pod", http.StatusBadRequest)
		return
	}
	c.manifest, c.pods[p.Metadata.Name] = string(manifest), p
	container := p.Spec.Containers[0]
	c.docker(append([]string{
		"create", "--name", p.Metadata.Name, fmt.Sprint("--interactive=", container.Stdin),
		"--user", fmt.Sprint(p.Spec.SecurityContext.RunAsUser), "--network", "none", "--cap-drop", "ALL",
		"--tmpfs", "/desk:exec,mode=777", "--tmpfs", "/mind:exec,mode=777",
		"--entrypoint", container.Command[0], container.Image,
	}, container.Command[1:]...)...)
	if p.Status = json.RawMessage(c.held); c.held == "" {
		c.start(p)
	}
	reply(w, p)
}

func (c *cluster) start(p *pod) {
	c.docker("start", p.Metadata.Name)
	p.Status = json.RawMessage(runningStatus)
}

func (c *cluster) list(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := struct {
		Kind       string `json:"kind"`
		APIVersion string `json:"apiVersion"`
		Items      []*pod `json:"items"`
	}{"PodList", "v1", []*pod{}}
	for _, p := range c.pods {
		selected := true
		for term := range strings.SplitSeq(r.FormValue("labelSelector"), ",") {
			key, value, _ := strings.Cut(term, "=")
			key, negated := strings.CutSuffix(key, "!")
			selected = selected && (p.Metadata.Labels[key] == value) != negated
		}
		if selected {
			list.Items = append(list.Items, p)
		}
	}
	reply(w, list)
}

func (c *cluster) getOrDelete(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := r.PathValue("name")
	p := c.pods[name]
	if p == nil {
		http.NotFound(w, r)
		return
	}
	if r.Method == http.MethodDelete {
		c.removeContainer(name)
		delete(c.pods, name)
	}
	reply(w, p)
}

// attach speaks SPDY, which an old kubectl needs and a new one falls back to.
func (c *cluster) attach(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		c.t.Error(err)
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"+
		"X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n")
	session, err := spdystream.NewConnection(conn, true)
	if err != nil {
		c.t.Error(err)
		return
	}
	const kinds = 4 // error, stdin, stdout and stderr
	opened := make(chan *spdystream.Stream, kinds)
	go session.Serve(func(s *spdystream.Stream) {
		if s.SendReply(http.Header{}, false) == nil {
			opened <- s
		}
	})
	streams := map[string]*spdystream.Stream{}
	for range kinds {
		s := <-opened
		streams[s.Headers().Get("streamType")] = s
	}
	cmd := exec.Command("docker", "attach", r.PathValue("name"))
	cmd.Stdout, cmd.Stderr = streams["stdout"], streams["stderr"]
	stdin, err := cmd.StdinPipe()
	if err != nil {
		c.t.Error(err)
		return
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, streams["stdin"]) // until either side ends
	}()
	_ = cmd.Run() // the pod's status tells how it ended
}
