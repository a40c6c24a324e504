package look_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/png"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func drawing(w *apptest.World, width, height int) []byte {
	var file bytes.Buffer
	w.Must(png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.Bytes()
}

func save(w *apptest.World, name string, data []byte) {
	w.Must(w.Desk.Write(name, bytes.NewReader(data), 0o644))
}

// pictures records the widest picture that each thinker is sent.
type pictures struct {
	mu     sync.Mutex
	widest map[string]int
}

type watched struct {
	model.Client
	*pictures
}

func watch(w *apptest.World) *pictures {
	p, dial := &pictures{widest: map[string]int{}}, w.Options.Dial
	w.Options.Dial = func(m config.Model, key string) model.Client { return watched{dial(m, key), p} }
	return p
}

func (c watched) Complete(ctx context.Context, r model.Request) (model.Reply, error) {
	c.mu.Lock()
	for _, message := range r.Messages {
		for _, part := range message.Parts {
			if part.Image != nil {
				size, _ := png.DecodeConfig(bytes.NewReader(part.Image.Data)) // one that is damaged has no width
				c.widest[r.Thinker] = max(c.widest[r.Thinker], size.Width)
			}
		}
	}
	c.mu.Unlock()
	return c.Client.Complete(ctx, r)
}

func (p *pictures) of(thinker string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.widest[thinker]
}

func run(w *apptest.World, script string) string {
	w.Play(modeltest.Block(script))
	w.Send("sam", "Have a look.")
	w.Pass(time.Second)
	outputs := w.Events(event.Output)
	return outputs[len(outputs)-1].Text
}

func TestTheMindSeesAPictureScaledToFit(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		seen := watch(w)
		save(w.Start(), "chart.png", drawing(w, 4000, 100))
		said := run(w, "mull look chart.png")
		if width := seen.of(event.Mind); width < 512 || width > 1568 {
			t.Errorf("the mind saw a picture %d wide, after: %s", width, said)
		}
	})
}

func TestAJobSeesItsOwnPicture(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		seen := watch(w)
		save(w.Start(), "chart.png", drawing(w, 40, 30))
		w.PlayAs("job", modeltest.Block("mull look chart.png; echo in $MULL_BRANCH"), "It is black.")
		w.Owner("job", "start", "Check the chart.")
		w.Pass(time.Minute)
		if seen.of("job") != 40 || seen.of(event.Mind) != 0 {
			t.Errorf("the widths seen are %v", seen.widest)
		}
		// By this, a tool keeps each job's tab or screen apart.
		if !w.Mentions(event.Output, "in j") {
			t.Errorf("the block was not told its branch: %v", w.Events(event.Output))
		}
	})
}

const blindModel = "[[model]]\nprovider = \"demo\"\nname = \"blind\"\nprice = { input = 0.0, output = 0.0 }\n"

func TestAModelThatCannotSeeGetsADescriptionOrARefusal(t *testing.T) {
	for tables, want := range map[string]string{
		blindModel: `with roles = ["vision"]`,
		blindModel + apptest.FreeModel + "roles = [\"cheap\"]\n": "another describes chart.png",
	} {
		apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
			seen := watch(w)
			save(w.Start(), "chart.png", drawing(w, 40, 30))
			said := run(w, "mull look chart.png")
			if !strings.Contains(said, want) || (seen.of("look") == 40) != strings.Contains(want, "describes") {
				t.Errorf("the widths seen are %v, after: %s", seen.widest, said)
			}
		})
	}
}

func TestWhatCannotBeShownIsNamedAndStopsNoOtherPicture(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		seen := watch(w)
		huge := drawing(w.Start(), 1, 1)
		binary.BigEndian.PutUint32(huge[16:], 10_000)
		binary.BigEndian.PutUint32(huge[20:], 10_000)
		binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
		save(w, "huge.png", huge)
		save(w, "a.pdf", []byte("%PDF-1.4"))
		save(w, "good.png", drawing(w, 40, 30))
		said := run(w, "mull look huge.png a.pdf none.png good.png")
		for _, want := range []string{"huge.png: it is 10000 by 10000 pixels", "pdftoppm", "none.png: "} {
			if !strings.Contains(said, want) {
				t.Errorf("%q is missing from: %s", want, said)
			}
		}
		if seen.of(event.Mind) != 40 {
			t.Error("the good picture was not shown")
		}
	})
}
