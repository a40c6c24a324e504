package memory_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/memory"
)

const embedModel = `[[model]]
provider = "openai"
base_url = "http://model.invalid/v1"
name = "first"
roles = ["embed"]
price = { input = 1.0, output = 0.0 }
`

// meanings is an embedding model that knows one thing: a dinghy is a vessel. It refuses poison.
type meanings struct {
	mu   sync.Mutex
	down bool
	// sent holds each text that it has embedded, after the model's name.
	sent []string
}

func (m *meanings) setDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = down
}

func (m *meanings) count(prefix, words string) (n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, sent := range m.sent {
		if strings.HasPrefix(sent, prefix) && strings.Contains(sent, words) {
			n++
		}
	}
	return n
}

type embedClient struct {
	model.Client
	*meanings
	name string
}

func (m embedClient) Embed(_ context.Context, _ model.Request, texts []string) (vectors [][]float32, used model.Usage, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down {
		return vectors, used, &model.Error{Kind: model.Unavailable, Message: "down"}
	}
	if slices.ContainsFunc(texts, func(s string) bool { return strings.Contains(s, "poison") }) {
		return vectors, used, &model.Error{Kind: model.Rejected, Message: "refused"}
	}
	for _, s := range texts {
		vector := []float32{0, 1}
		if strings.Contains(s, "dinghy") || strings.Contains(s, "vessel") {
			vector = []float32{1, 0}
		}
		if m.name != "first" {
			slices.Reverse(vector)
		}
		vectors = append(vectors, vector)
		m.sent = append(m.sent, m.name+" "+s)
	}
	return vectors, used, nil
}

func runEmbedding(t *testing.T, tables string, test func(t *testing.T, h home, m *meanings)) {
	apptest.Run(t, tables+apptest.FreeModel+embedModel, func(t *testing.T, w *apptest.World) {
		m, chat := &meanings{}, w.Options.Dial
		w.Options.Dial = func(to config.Model, key string) model.Client {
			if !slices.Contains(to.Roles, model.Embed) {
				return chat(to, key)
			}
			return embedClient{meanings: m, name: to.Name}
		}
		test(t, home{w.Start()}, m)
	})
}

func (h home) findsByMeaning(want bool) {
	h.T.Helper()
	if got := h.recall("vessel", memory.Abstain); has(got.Nearby, "dinghy") != want {
		h.T.Errorf("got %+v; want the dinghy to be nearby: %v", got, want)
	}
}

func TestMeaningOutlastsAnOutageARefusalAChangeOfModelAndForget(t *testing.T) {
	runEmbedding(t, "", func(t *testing.T, h home, m *meanings) {
		m.setDown(true)
		h.remember("sam", "This one is poison")
		id := h.remember("sam", "The dinghy is moored at pier four")
		h.Pass(2 * time.Minute)
		if got := h.recall("moored dinghy", memory.Grounded); len(got.Warnings) != 1 {
			t.Errorf("in an outage: %+v", got)
		}
		if warnings := strings.Join(h.Warnings(), "\n"); !strings.Contains(warnings, "only by their words") {
			t.Errorf("status warns: %s", warnings)
		}
		m.setDown(false)
		h.Pass(time.Hour)
		h.findsByMeaning(true)
		sent := m.count("first", "pier four")
		h.Start().Pass(time.Hour)
		if again := m.count("first", "pier four"); again != sent || h.Budget.Today().Spent == 0 {
			t.Errorf("sent %d times and then %d, for $%v", sent, again, h.Budget.Today().Spent)
		}

		changed := strings.Replace(h.ReadFile("config.toml"), `"first"`, `"second"`, 1)
		h.Must(os.WriteFile(h.Home.Path("config.toml"), []byte(changed), 0o600))
		h.Must(h.ReloadSettings(t.Context()))
		h.Pass(time.Second)
		if got := h.recall("vessel", memory.Abstain); !has(got.Nearby, "dinghy") || has(got.Nearby, "poison") {
			t.Errorf("with another model: %+v", got)
		}

		sent = m.count("second", "pier four")
		h.mem("forget", id, "--reason", "asked to")
		h.Pass(time.Hour)
		if got := h.recall("vessel", memory.Abstain); has(got.Nearby, "pier four") || m.count("second", "pier four") != sent {
			t.Errorf("after forget: %+v", got)
		}
	})
}

func TestABacklogLeavesHalfOfTheBudget(t *testing.T) {
	runEmbedding(t, "[budget]\ndaily_usd = 0.02\n", func(t *testing.T, h home, m *meanings) {
		lines := make([]string, 320)
		for i := range lines {
			lines[i] = fmt.Sprint("sam: note ", i, strings.Repeat(" word", 30))
		}
		h.talk(lines...)
		h.Pass(time.Hour)
		if n := m.count("first", "note"); n == 0 || n == len(lines) {
			t.Errorf("%d were embedded, for $%v", n, h.Budget.Today().Spent)
		}
		h.Pass(24 * time.Hour)
		if n := m.count("first", "note"); n != len(lines) {
			t.Errorf("%d were embedded by the next day", n)
		}
	})
}

func TestPrivateVectorsStayInTheirOwnIndex(t *testing.T) {
	runEmbedding(t, "", func(t *testing.T, h home, _ *meanings) {
		h.Owner("send", "--from", "sam", "/private")
		h.Pass(time.Second)
		h.Owner("send", "--from", "sam", "My dinghy is a secret")
		h.Pass(2 * time.Minute)
		h.findsByMeaning(false)
		theirs := h.PrivateOf("sam").Recaller
		got, err := theirs.Recall(t.Context(), memory.Question{Text: "vessel"}, kernel.TheOwner(), theirs.KernelWorld())
		if err != nil || !strings.Contains(fmt.Sprint(got.Nearby), "dinghy") {
			t.Errorf("in private: %+v, %v", got, err)
		}
	})
}
