package config

import (
	"slices"
	"strings"
	"time"
)

// AnyWorker is what a job asks for when it does not mind which worker it gets.
const AnyWorker = "any"

// Worker is one [[worker]]: another machine that runs jobs. It has one of Command, SSH and Kubernetes.
type Worker struct {
	Name string `toml:"name"`
	// About tells the mind what the worker is good for.
	About string `toml:"about"`
	Slots int    `toml:"slots"`

	Command    []string    `toml:"command"`
	SSH        string      `toml:"ssh"`
	Kubernetes *Kubernetes `toml:"kubernetes"`
	// Variables names what its programs get of mull's environment, besides the usual.
	Variables []string `toml:"variables"`

	// These describe a job's container, so a plain Command has no use for them.
	Image     string  `toml:"image"`
	MemoryMB  int64   `toml:"memory_mb"`
	CPUs      float64 `toml:"cpus"`
	Processes int64   `toml:"processes"`
	GPUs      int     `toml:"gpus"`

	// StartTimeout bounds the wait for a guest, and Silence the wait for any word from the other end.
	StartTimeout Duration `toml:"start_timeout"`
	Silence      Duration `toml:"silence"`
	// CopyMB bounds what is copied to a job, and what comes back.
	CopyMB int64 `toml:"copy_mb"`
}

// Kubernetes says where a worker's pods go. What is empty is left to kubectl.
type Kubernetes struct {
	Context   string `toml:"context"`
	Namespace string `toml:"namespace"`
	// GPU is the cluster's name for the resource that Worker.GPUs counts.
	GPU string `toml:"gpu"`
}

func (k *Kubernetes) defaults() { k.GPU = "nvidia.com/gpu" }

func (w *Worker) defaults() {
	*w = Worker{
		Slots: 4, MemoryMB: 2048, CPUs: 2, Processes: 512, CopyMB: 1024,
		StartTimeout: Duration{10 * time.Minute}, Silence: Duration{time.Minute},
	}
}

func (w *Worker) check(t table) error {
	plain := w.Name != "" && len(w.Name) <= 32 && madeOf(w.Name, alphanumerics+"-")
	notVariable := func(name string) bool { return !isVariable(name) }
	return firstError(
		t.require(plain, "name", "not a usable name", `write up to 32 small letters, digits and dashes, such as "big"`),
		t.require(w.Name != AnyWorker, "name", "this name asks for any worker", "pick another"),
		w.checkKind(t),
		t.require(w.Slots >= 1 && w.Slots <= 256, "slots", "out of range", "use 1 to 256 jobs at a time"),
		t.require(!slices.ContainsFunc(w.Variables, notVariable), "variables", "not a list of names",
			`write only the names, as in ["AWS_PROFILE"]`),
		t.require(w.MemoryMB >= 16 && w.MemoryMB <= 1<<30, "memory_mb",
			"out of range", "use a number of megabytes, at least 16"),
		t.require(w.CPUs >= 0.01 && w.CPUs <= 1<<16, "cpus", "out of range", "use a number of cores, at least 0.01"),
		t.require(w.Processes >= 16, "processes", "too small", "use at least 16"),
		t.require(w.GPUs >= 0, "gpus", "negative", "use 0 or more"),
		t.require(w.StartTimeout.Duration > 0, "start_timeout", "zero", `use a duration such as "10m"`),
		t.require(w.Silence.Duration >= time.Second, "silence", "too short", `use a duration such as "1m"`),
		t.require(w.CopyMB >= 1 && w.CopyMB <= 1<<30, "copy_mb", "out of range", "use a number of megabytes"),
	)
}

// checkKind also refuses a limit that would have no effect, or the owner would believe in it.
func (w *Worker) checkKind(t table) error {
	kinds := slices.DeleteFunc([]string{"command", "ssh", "kubernetes"}, func(key string) bool { return !t.has(key) })
	if len(kinds) != 1 {
		return t.wrong("", "it must say in one way where its jobs run", "give it one of command, ssh and kubernetes")
	}
	if t.has("command") {
		for _, key := range []string{"image", "memory_mb", "cpus", "processes", "gpus"} {
			if t.has(key) {
				return t.wrong(key, "has no effect with command", "remove it, and have the command see to that")
			}
		}
		return t.require(len(w.Command) > 0 && w.Command[0] != "", "command", "there is no program",
			`write it with its arguments, as ["srun", "--unbuffered", "mull", "guest"]`)
	}
	isWord := func(s string) bool { return s != "" && s[0] != '-' && !strings.ContainsAny(s, " \t\n") }
	return firstError(
		t.require(!t.has("ssh") || isWord(w.SSH), "ssh", "not a host",
			`write "host" or "user@host", and put options in ~/.ssh/config`),
		t.require(isWord(w.Image), "image", "the name of an image is needed", "use one that `make image` built"),
		t.require(!t.has("kubernetes") || !t.has("processes"), "processes", "a pod cannot set this limit",
			"remove it, and set podPidsLimit on the cluster's nodes"),
	)
}
