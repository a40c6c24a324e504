package kernel

import (
	"context"
	"crypto/rand"
	"errors"
	"net"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
)

func (k *Kernel) wireSandbox() {
	k.tokenKey = rand.Text()
	k.Gate = gate.New(gate.Options{
		Policy: func() config.Sandbox { return k.Config().Sandbox },
		Named:  k.serviceNamed, Refused: k.refuseRequest, Fetched: k.fetches.Saw,
	})
	k.Box = k.newSandbox(k.sandboxSpec())
}

// readySandbox spares the first block the wait. A private sandbox starts only with its first block.
func (k *Kernel) readySandbox(ctx context.Context) {
	if err := k.Box.Ready(ctx); err != nil && ctx.Err() == nil {
		k.Log("blocks cannot run: " + k.Scrub(err.Error()))
	}
}

func (k *Kernel) sandboxSpec() sandbox.Spec {
	cfg := k.Config()
	return sandbox.Spec{
		Home: string(k.Home), Mind: string(k.root().Mind), MindReadOnly: k.Shared != nil, Desk: string(k.Desk), State: k.Home.Path("sandbox"),
		Timezone: cfg.Location.String(), Config: cfg.Sandbox, Mounts: k.mountsIn(cfg),
	}
}

func (k *Kernel) newSandbox(spec sandbox.Spec) Sandbox {
	return k.Sandbox(spec, sandbox.Host{
		Call: func(ctx context.Context, conn net.Conn) { k.AgentCall(ctx, k, conn) },
		HTTP: k.Gate.Serve,
		Warn: func(warning string) { k.report(errors.New(warning)) },
	})
}
