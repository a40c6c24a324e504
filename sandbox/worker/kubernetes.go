package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// pod starts a guest as a pod, through the owner's kubectl, which brings their logins.
type pod struct {
	kubectl command
	worker  config.Worker
	labels  labels
	name    string
}

func newPod(base command, w config.Worker, labels labels) pod {
	kubectl := base.with("kubectl")
	if name := w.Kubernetes.Context; name != "" {
		kubectl = kubectl.with("--context=" + name)
	}
	if name := w.Kubernetes.Namespace; name != "" {
		kubectl = kubectl.with("--namespace=" + name)
	}
	return pod{kubectl, w, labels, "mull-" + randomName()}
}

func (p pod) start(ctx context.Context, delayed func(string)) (*sandbox.Pipe, error) {
	// The server validates the pod anyway, and kubectl would download the whole schema to do so.
	if _, err := p.kubectl.with("create", "--validate=false", "--filename=-").output(ctx, p.manifest()); err != nil {
		return nil, fmt.Errorf("cannot create a pod (%w); `mull connect worker` prints the Role that it needs", err)
	}
	if err := p.awaitRunning(ctx, delayed); err != nil {
		return nil, err
	}
	return p.kubectl.with("attach", "--stdin", "--quiet", "--container="+containerName, p.name).start(ctx, delayed)
}

// awaitRunning waits out a pod that is pending, and an API server that is away, until ctx ends.
func (p pod) awaitRunning(ctx context.Context, delayed func(string)) error {
	const firstPoll, longestPoll = 200 * time.Millisecond, 10 * time.Second
	waitingFor := errors.New("its pod is pending")
	for n := 0; ; n++ {
		s, err := p.status(ctx)
		switch {
		case ctx.Err() != nil:
			return waitingFor
		case err != nil:
			waitingFor = err
		case s.failure() != "":
			return errors.New(s.failure())
		case s.Phase == "Running":
			return nil
		default:
			waitingFor = errors.New(s.delay())
		}
		delayed(waitingFor.Error())
		if !clock.Wait(ctx, clock.System{}, clock.Backoff(firstPoll, longestPoll, n), nil) {
			return waitingFor
		}
	}
}

// explain looks more than once, since a pod's status lags behind the end of its container.
func (p pod) explain() string {
	const looks = 3
	for range looks {
		s, err := p.status(context.Background())
		if err != nil {
			break // the pipe's own last words will have to do
		}
		if failure := s.failure(); failure != "" {
			return failure
		}
		time.Sleep(time.Second)
	}
	return ""
}

func (p pod) remove() error {
	_, err := p.kubectl.with("delete", "pod", p.name, "--wait=false", "--ignore-not-found").
		output(context.Background(), nil)
	if err != nil {
		return fmt.Errorf("pod %s may be left until mull next starts: %w", p.name, err)
	}
	return nil
}

func (p pod) sweep(ctx context.Context) error {
	leftovers := fmt.Sprintf("--selector=%s=%s,%s!=%s", homeLabel, p.labels.home, processLabel, p.labels.process)
	_, err := p.kubectl.with("delete", "pods", leftovers, "--wait=false", "--ignore-not-found").output(ctx, nil)
	return err
}

// podStatus is as much of Kubernetes' PodStatus as mull reads. Its Phase is "" for a pod that is gone.
type podStatus struct {
	Phase string
	reason
	Conditions []struct {
		Type, Status string
		reason
	}
	ContainerStatuses []struct {
		State struct{ Waiting, Terminated reason }
	}
}

type reason struct{ Reason, Message string }

func (r reason) words() string {
	return text.Line(strings.Trim(r.Reason+": "+r.Message, ": "), 300)
}

func (p pod) status(ctx context.Context) (podStatus, error) {
	var got struct{ Status podStatus }
	out, err := p.kubectl.with("get", "pod", p.name, "--output=json", "--ignore-not-found").output(ctx, nil)
	if err == nil && strings.TrimSpace(out) != "" {
		err = json.Unmarshal([]byte(out), &got)
	}
	return got.Status, err
}

// failure says why a pod will never run, or no longer does. It is "" if neither is so.
func (s podStatus) failure() string {
	if s.Reason == "Evicted" {
		return "its pod was evicted (" + text.Line(s.Message, 300) + ")"
	}
	for _, c := range s.Conditions {
		if c.Type == "DisruptionTarget" && c.Status == "True" {
			return "its pod was evicted (" + c.words() + ")"
		}
	}
	// ErrImagePull alone may pass. The cluster has tried again by the time that it backs off.
	cannotPull := []string{"ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
	for _, c := range s.ContainerStatuses {
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case slices.Contains(cannotPull, waiting.Reason):
			return "its pod cannot pull the image (" + waiting.words() + "); push it where the cluster can reach it"
		case ended.Reason == "OOMKilled":
			return "its pod ran out of memory; raise memory_mb"
		case ended.Reason != "":
			return "its pod ended (" + ended.words() + ")"
		}
	}
	switch s.Phase {
	case "":
		return "its pod was deleted or evicted"
	case "Failed", "Succeeded":
		return strings.TrimSpace("its pod ended " + s.words())
	}
	return ""
}

// delay says what a pending pod waits for.
func (s podStatus) delay() string {
	for _, c := range s.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return "its pod is pending (" + c.words() + ")"
		}
	}
	for _, c := range s.ContainerStatuses {
		if c.State.Waiting.Reason != "" {
			return "its pod is pending (" + c.State.Waiting.words() + ")"
		}
	}
	return "its pod is pending"
}
