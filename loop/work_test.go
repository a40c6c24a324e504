package loop_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/text"
)

// works answers every message, and from the one that holds cue on runs a new block in each turn.
func works(cue string, blocks int, command func(n int) string) modeltest.Script {
	var begun bool
	var done int
	return func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Echo(r)
		if r.Thinker != event.Mind {
			return modeltest.Reply{Text: "A summary."}
		}
		if begun = begun || isOpen(r, cue); begun && done < blocks {
			done++
			reply.Text = strings.ReplaceAll(reply.Text, cue, "") + "\n" + modeltest.Block(command(done))
		}
		return reply
	}
}

func printsFile(n int) string {
	return fmt.Sprintf(`for ((i=0; i<900; i++)); do echo "file-%d line $i"; done`, n)
}

func TestThePromptGrowsForWorkKeepsItsRequestAndShrinksWhenIdle(t *testing.T) {
	apptest.Run(t, "[loop]\nprompt_tokens = 12000\nwork_tokens = 36000\n", func(t *testing.T, w *apptest.World) {
		w.SetScript(works("KEEP-BILLING", 20, printsFile))
		inMemory(w).Start().Send("sam", "Review it, but KEEP-BILLING.")
		w.Pass(time.Second)
		largest := 0
		for n, r := range w.Requests(event.Mind)[1:] {
			largest = max(largest, text.Tokens(r.Text))
			if !strings.Contains(r.Text, "KEEP-BILLING") {
				t.Errorf("turn %d lacks the request", n)
			}
			for file := max(n-1, 1); file <= n; file++ {
				if !strings.Contains(r.Text, fmt.Sprintf("file-%d line 450\n", file)) {
					t.Errorf("turn %d lacks the middle of file %d", n, file)
				}
			}
		}
		w.Pass(10 * time.Minute)
		if idle := text.Tokens(newest(w).Text); largest < 28000 || largest > 37000 || idle > 12500 {
			t.Errorf("the prompt had %d tokens at work, and %d when idle", largest, idle)
		}
	})
}

func TestThePromptFollowsTheProvidersCountOfTokens(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		echo := modeltest.Client(modeltest.Echo)
		var counted atomic.Int64
		w.Options.Dial = modeltest.Func(func(ctx context.Context, req model.Request) (model.Reply, error) {
			reply, err := echo(ctx, req)
			if reply.Usage.Input *= 2; req.Thinker == event.Mind {
				counted.Store(max(counted.Load(), int64(reply.Usage.Input)))
			}
			return reply, err
		}).Dial
		chatter(inMemory(w).Start(), 40)
		if most := counted.Load(); most > 24000 || most < 18000 {
			t.Errorf("the provider counted up to %d tokens", most)
		}
	})
}

func TestRestAfterABlockSavesATurnOnlyIfItSucceeds(t *testing.T) {
	for command, turns := range map[string]int{"true": 2, "false": 3} {
		apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
			w.Start().Play("<say>Noted.</say>\n<rest/>\n" + modeltest.Block(command))
			w.Send("sam", "note this")
			w.Pass(time.Minute)
			wantTurns(w, turns)
		})
	}
}

func commandCauses(w *apptest.World) (people []string) {
	for _, e := range w.Events(event.Command) {
		asked, err := w.Request(e.Cause)
		w.Must(err)
		people = append(people, asked.From)
	}
	return people
}

func TestARunOfBlocksStaysItsPersonsUntilItIsHandedOver(t *testing.T) {
	step := "\n" + modeltest.Block("sleep 1")
	for name, test := range map[string]struct{ reply, want string }{
		"an answer in passing": {"<say>Morning.</say>", "sam"},
		"a task":               {`<say task="it is fixed">On it.</say>`, "kim"},
		"a word":               {`<say>On it.</say><work for="MESSAGE"/>`, "kim"},
		"an unknown id":        {`<say>On it.</say><work for="1"/>`, "sam"},
	} {
		apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
			w.Start().Play("<say>On it.</say>" + step)
			w.Send("sam", "crawl")
			w.Pass(time.Second / 2)
			kim := w.Send("kim", "good morning")
			w.Play(strings.ReplaceAll(test.reply, "MESSAGE", fmt.Sprint(kim))+step, step)
			w.Pass(time.Minute)
			if got := commandCauses(w); !slices.Equal(got, []string{"sam", test.want, test.want}) {
				t.Errorf("after %s, the blocks were for %v", name, got)
			}
		})
	}
}

func TestTheOwnersStopLeavesSomeoneElsesQuestionOpen(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.Start().SetScript(func(r modeltest.Request) modeltest.Reply {
			reply := modeltest.Echo(r)
			reply.Delay = 5 * time.Second
			return reply
		})
		seq := w.Send("kim", "where is the key?")
		w.Pass(time.Second)
		w.Send(event.Owner, "/stop")
		w.Pass(time.Minute)
		wantAnsweredOnce(w, seq)
	})
}

func TestATokenThatOutlivesItsBlockIsTheAgentsOwn(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Start().Play("<say>On it.</say>\n" + modeltest.Block(`echo -n "$`+call.TokenEnv+`" >token`))
		w.Send("sam", "go")
		w.Pass(time.Second)
		if by := w.Kernel.Agent(w.ReadFile("desk/token")); by.Cause != event.Self || by.Command == 0 {
			t.Errorf("the caller is %+v", by)
		}
	})
}
