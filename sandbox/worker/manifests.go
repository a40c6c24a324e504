package worker

import (
	"fmt"

	"github.com/mull-agent/mull/internal/event"
)

const containerName = "job"

// podManifest meets the "restricted" Pod Security Standard. stdinOnce ends the guest when the attach does.
const podManifest = `{
  "apiVersion": "v1",
  "kind": "Pod",
  "metadata": {"name": %[1]s, "labels": %[2]s},
  "spec": {
    "restartPolicy": "Never",
    "automountServiceAccountToken": false,
    "enableServiceLinks": false,
    "terminationGracePeriodSeconds": 5,
    "securityContext": {
      "runAsNonRoot": true, "runAsUser": %[3]d, "runAsGroup": %[3]d, "fsGroup": %[3]d,
      "seccompProfile": {"type": "RuntimeDefault"}
    },
    "containers": [{
      "name": %[4]q,
      "image": %[5]s,
      "command": ["mull", "guest"],
      "stdin": true,
      "stdinOnce": true,
      "resources": {"requests": %[6]s, "limits": %[6]s},
      "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
      "volumeMounts": [{"name": "desk", "mountPath": "/desk"}, {"name": "mind", "mountPath": "/mind"}]
    }],
    "volumes": [{"name": "desk", "emptyDir": {}}, {"name": "mind", "emptyDir": {}}]
  }
}`

func (p pod) manifest() []byte {
	w := p.worker
	labels := map[string]string{homeLabel: p.labels.home, processLabel: p.labels.process}
	limits := map[string]string{"memory": fmt.Sprintf("%dMi", w.MemoryMB), "cpu": fmt.Sprintf("%.0fm", w.CPUs*1000)}
	if w.GPUs > 0 {
		limits[w.Kubernetes.GPU] = fmt.Sprint(w.GPUs)
	}
	return fmt.Appendf(nil, podManifest,
		event.Pack(p.name), event.Pack(labels), guestUser, containerName, event.Pack(w.Image), event.Pack(limits))
}

// clusterSetup is all that mull needs to be allowed in a namespace, and the policy that closes its pods' network.
// Attaching is a "get" over WebSocket, and a "create" over SPDY.
const clusterSetup = `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mull
  namespace: %[1]q
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [create, get]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mull-deny-all
  namespace: %[1]q
spec:
  podSelector:
    matchExpressions:
      - {key: %[2]s, operator: Exists}
  policyTypes: [Ingress, Egress]`
