package places

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/mull-agent/mull/loop/jobs"
)

const (
	unschedulable = `{"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable",
		"message":"0/3 nodes are available: 3 Insufficient nvidia.com/gpu."}]}`
	cannotPull = `{"phase":"Pending","containerStatuses":[{"name":"job","state":{"waiting":{"reason":"ImagePullBackOff",
		"message":"Back-off pulling image"}}}]}`
	evicted = `{"phase":"Failed","reason":"Evicted","message":"The node was low on resource: memory."}`
)

func TestKubernetes(t *testing.T) {
	image := image(t)
	c := newCluster(t)
	a := running(t, "")
	setup, err := a.Command(t.Context(),
		"connect", "worker", "pods", "--context", "test", "--namespace", "jobs", "--image", image).CombinedOutput()
	must(t, err)
	contains(t, string(setup), "kind: Role", "kind: NetworkPolicy", `namespace: "jobs"`, "only if the cluster enforces")
	a.mull("config", "set", "worker.pods.gpus", "1")
	a.mull("restart")
	noneLeft := func() {
		until(t, "the pod to go", func() (none bool) {
			c.with(func() { none = len(c.pods) == 0 })
			return none
		})
	}
	eachPod := func(do func(*pod)) {
		c.with(func() {
			for _, p := range c.pods {
				do(p)
			}
		})
	}

	a.thereAndBack("pods")
	noneLeft()
	contains(t, c.manifest, `"automountServiceAccountToken":false`, `"runAsNonRoot":true`, `"type":"RuntimeDefault"`,
		`"allowPrivilegeEscalation":false`, `"drop":["ALL"]`, `"stdinOnce":true`,
		`"limits":{"cpu":"2000m","memory":"2048Mi","nvidia.com/gpu":"1"}`)

	c.with(func() { c.held = unschedulable })
	id := a.startJob("pods", "echo ran")
	contains(t, a.await("its pod is pending", "status"), "Insufficient nvidia.com/gpu")
	eachPod(c.start)
	a.ends(id, jobs.Done, "ran")
	noneLeft()

	c.with(func() { c.held = cannotPull })
	a.ends(a.startJob("pods", "true"), jobs.Failed, "It did not run", "cannot pull the image")
	noneLeft()

	c.with(func() { c.held = "" })
	id = a.sleeper("pods")
	eachPod(func(p *pod) {
		p.Status = json.RawMessage(evicted)
		c.docker("kill", p.Metadata.Name)
	})
	a.ends(id, jobs.Unknown, "its pod was evicted (The node was low on resource: memory.)")
	noneLeft()

	id = a.sleeper("pods")
	must(t, a.Stop(syscall.SIGKILL))
	until(t, "the guest to end", func() bool { return run(t, "docker", "ps", "-q", "--filter", "ancestor="+image) == "" })
	a.start()
	a.ends(id, jobs.Unknown)
	noneLeft()
}
