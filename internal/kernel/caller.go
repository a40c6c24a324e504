package kernel

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// Caller is who is calling the kernel. Only the channel that a call came on decides
// between the owner and the agent. The rest comes from a block's token, for accounting.
type Caller struct {
	Owner  bool        `json:"-"`
	Branch string      `json:"branch"`
	Cause  event.Cause `json:"cause"`
	// Command is the seq of the block's command event, or 0.
	Command int64 `json:"command,omitempty"`
}

// TheOwner is a caller on the host.
func TheOwner() Caller { return Caller{Owner: true, Branch: event.Mind, Cause: event.Upkeep} }

// Actor is the caller's name in events.
func (c Caller) Actor() string {
	if c.Owner {
		return event.Owner
	}
	return c.Branch
}

// Token returns what a command in the sandbox carries. It is signed, so that the
// agent cannot charge its own work to a person. Revoke it when the command ends.
func (k *Kernel) Token(c Caller) string {
	claim := base64.RawURLEncoding.EncodeToString(event.Pack(c))
	token := claim + "." + k.sign(claim)
	k.tokens.add(token, 1)
	return token
}

// Revoke ends a token's cause. A process that outlives its command works on the agent's own account.
func (k *Kernel) Revoke(token string) { k.tokens.add(token, -1) }

// tokens counts the commands that carry each token now.
type tokens struct {
	mu    sync.Mutex
	inUse map[string]int
}

// add changes a token's count, and returns the result.
func (t *tokens) add(token string, n int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inUse == nil {
		t.inUse = map[string]int{}
	}
	t.inUse[token] += n
	if t.inUse[token] <= 0 {
		delete(t.inUse, token)
	}
	return t.inUse[token]
}

func (k *Kernel) sign(claim string) string {
	mac := hmac.New(sha256.New, []byte(k.tokenKey))
	mac.Write([]byte(claim))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// Agent returns the caller in the sandbox that a token names. Without a good
// token, the caller is the mind, working on its own account.
func (k *Kernel) Agent(token string) Caller {
	claim, signature, _ := strings.Cut(token, ".")
	raw, err := base64.RawURLEncoding.DecodeString(claim)
	if err != nil || !hmac.Equal([]byte(signature), []byte(k.sign(claim))) {
		return Caller{Branch: event.Mind, Cause: event.Self}
	}
	caller := event.Unpack[Caller](raw)
	if k.tokens.add(token, 0) == 0 {
		caller.Cause = event.Self
	}
	return caller
}

// Request returns the event behind a cause, whose From is the person who asked.
// If nobody did, it returns the zero event.
func (k *Kernel) Request(cause event.Cause) (event.Event, error) {
	if cause.Seq() == 0 {
		return event.Event{}, nil
	}
	return k.Stream.Get(cause.Seq())
}

// ForTask returns the caller at work on an open task, or as it is if id is 0.
func (k *Kernel) ForTask(c Caller, id int64) (Caller, error) {
	if id == 0 {
		return c, nil
	}
	if c.Cause = k.Parts.CauseOf(id); c.Cause == "" {
		return c, fmt.Errorf("task %d is not open; `mull task list` shows those that are", id)
	}
	return c, nil
}

// Refuse records that the agent was refused something, and shows its branch why.
// origin names what refused. The same refusal of one block is recorded once an hour.
func (k *Kernel) Refuse(ctx context.Context, c Caller, origin, why string) error {
	const longestReason, longestKey = 400, 48
	now := k.Clock.Now()
	if !k.refusals.allow(now) {
		return nil
	}
	why = text.Line(why, longestReason)
	key := fmt.Sprintf("refused:%d:%s:%x", c.Command, now.Format("2006-01-02T15"), sha256.Sum256([]byte(why)))
	_, _, err := k.Index.Once(ctx, event.Event{
		Type: event.Error, Branch: c.Branch, To: c.Branch, Cause: c.Cause,
		Origin: origin, Key: key[:longestKey], Text: why,
	})
	return err
}

// refusalsAMinute bounds what a block that is refused in a loop adds to the stream.
const refusalsAMinute = 20

// refusals counts those of the current minute.
type refusals struct {
	mu     sync.Mutex
	minute time.Time
	count  int
}

func (r *refusals) allow(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if minute := now.Truncate(time.Minute); !minute.Equal(r.minute) {
		r.minute, r.count = minute, 0
	}
	r.count++
	return r.count <= refusalsAMinute
}
