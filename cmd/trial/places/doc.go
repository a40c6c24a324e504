// Package places tests the real binary in the places where people run it and its jobs: through a plain
// command, over ssh, in Kubernetes, under Compose and on rootless Podman. Each test starts its own servers.
package places
