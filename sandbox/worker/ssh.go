package worker

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// machine starts a guest in Docker on a named machine. The container removes itself when the guest ends.
type machine struct {
	command // ssh, up to the command that it is to run
	worker  config.Worker
	labels  labels
}

func newMachine(base command, w config.Worker, labels labels) machine {
	// A job gets nothing of the owner's, whatever their ssh config would forward.
	ssh := base.with("ssh", "-T", "-a", "-x", "-o", "ClearAllForwardings=yes",
		"-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "--", w.SSH)
	return machine{ssh, w, labels}
}

// docker quotes each word, since ssh hands them to a shell.
func (m machine) docker(args ...string) command {
	line := "docker"
	for _, arg := range args {
		line += " " + text.ShellQuote(arg)
	}
	return m.with(line)
}

func (m machine) start(ctx context.Context, delayed func(string)) (*sandbox.Pipe, error) {
	w := m.worker
	memory := fmt.Sprintf("%dm", w.MemoryMB)
	args := []string{
		"run", "--rm", "--interactive", "--no-healthcheck", "--hostname", "mull",
		"--log-driver", "none", // or all that crosses the pipe is kept on that machine's disk
		"--network", "none", "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--user", fmt.Sprintf("%d:%[1]d", guestUser),
		"--memory", memory, "--memory-swap", memory,
		"--cpus", strconv.FormatFloat(w.CPUs, 'f', -1, 64), "--pids-limit", fmt.Sprint(w.Processes),
		"--label", homeLabel + "=" + m.labels.home, "--label", processLabel + "=" + m.labels.process,
	}
	if w.GPUs > 0 {
		args = append(args, "--gpus", strconv.Itoa(w.GPUs))
	}
	return m.docker(append(args, "--entrypoint", "mull", w.Image, "guest")...).start(ctx, delayed)
}

func (m machine) sweep(ctx context.Context) error {
	format := fmt.Sprintf("{{.ID}} {{.Label %q}}", processLabel)
	ofHome := "label=" + homeLabel + "=" + m.labels.home
	listed, err := m.docker("ps", "--all", "--filter", ofHome, "--format", format).output(ctx, nil)
	var leftovers []string
	for line := range strings.Lines(listed) {
		if id, process, ok := strings.Cut(strings.TrimSpace(line), " "); ok && process != m.labels.process {
			leftovers = append(leftovers, id)
		}
	}
	if len(leftovers) > 0 {
		_, err = m.docker(append([]string{"rm", "--force"}, leftovers...)...).output(ctx, nil)
	}
	if err != nil && strings.Contains(err.Error(), "already in progress") {
		return nil // it was removing itself
	}
	return err
}
