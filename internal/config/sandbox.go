package config

import (
	"slices"
	"strings"
	"time"
)

// Sandbox is [sandbox].
type Sandbox struct {
	Kind      string   `toml:"kind"`
	Image     string   `toml:"image"`
	Timeout   Duration `toml:"timeout"`
	Network   string   `toml:"network"`
	Allow     []string `toml:"allow"`
	MemoryMB  int64    `toml:"memory_mb"`
	CPUs      float64  `toml:"cpus"`
	Processes int64    `toml:"processes"`
	// UseProxy sends the gate's connections through the proxy that the machine's environment names.
	UseProxy bool `toml:"use_proxy"`
}

func (s *Sandbox) defaults() {
	*s = Sandbox{
		Kind: "auto", Image: "auto", Timeout: Duration{10 * time.Minute}, Network: "public",
		MemoryMB: 2048, CPUs: 2, Processes: 512,
	}
}

func (s *Sandbox) check(t table) error {
	notHost := func(host string) bool { return host == "" || strings.ContainsAny(host, "/@ \t\n") }
	return firstError(
		t.oneOf("kind", s.Kind, "auto", "docker", "bubblewrap", "local"),
		t.require(s.Image != "", "image", "empty", `use "auto", "host" or the name of an image`),
		t.require(s.Timeout.Duration > 0, "timeout", "zero", `use a duration such as "10m"`),
		t.oneOf("network", s.Network, "public", "allow", "none"),
		t.require(s.Network != "allow" || len(s.Allow) > 0, "allow",
			"no host is listed", `add allow = ["github.com"], or set network = "none"`),
		// Otherwise the owner would believe in a limit that is not there.
		t.require(s.Network != "public" || len(s.Allow) == 0, "allow",
			`has no effect while network is "public"`, `set network = "allow", or remove the list`),
		t.require(!slices.ContainsFunc(s.Allow, notHost), "allow", "not a list of hosts",
			`write each without a scheme or path, as in "github.com"`),
		t.require(s.MemoryMB >= 16 && s.MemoryMB <= 1<<30, "memory_mb",
			"out of range", "use a number of megabytes, at least 16"),
		t.require(s.CPUs >= 0.01 && s.CPUs <= 1<<16, "cpus", "out of range", "use a number of cores, at least 0.01"),
		t.require(s.Processes >= 16, "processes", "too small", "use at least 16"),
	)
}
