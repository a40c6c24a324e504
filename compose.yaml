# Runs mull on a server. Run `make image` first; docs/running.md has the steps.
services:
  mull:
    image: ${MULL_IMAGE:-mull}
    restart: unless-stopped
    init: true
    stop_grace_period: 1m
    environment:
      MULL_HOME: ${MULL_HOME:-/var/lib/mull}
    volumes:
      # The sandbox is a container beside this one, and the engine mounts the desk
      # into it from the host. So the home must have the same path on both sides.
      - ${MULL_HOME:-/var/lib/mull}:${MULL_HOME:-/var/lib/mull}
      # This socket is root on the host. The kernel has it; the sandbox does not.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    healthcheck:
      test: ["CMD-SHELL", "mull status --json | grep -q '^{\"name\":\".*\",\"running\":true,\"paused\"'"]
      interval: 30s
      timeout: 20s
      start_period: 5m
