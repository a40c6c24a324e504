package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
)

func open(t *testing.T, parts ...kernel.Part) (*kernel.Kernel, error) {
	t.Helper()
	dir := home.Home(t.TempDir())
	if err := config.Create(string(dir), "name = 'ada'\n[[model]]\nprovider = 'demo'\n"); err != nil {
		t.Fatal(err)
	}
	settings, err := kernel.LoadSettings(kernel.SettingsSource{
		Home: dir, Getenv: func(string) string { return "" }, Clock: clock.System{},
		Dial: func(config.Model, string) model.Client { return modeltest.Client(modeltest.Echo) },
	})
	if err != nil {
		t.Fatal(err)
	}
	options := kernel.Options{Home: dir, Settings: settings, Print: func(line string) { t.Log(line) }}
	return kernel.Open(t.Context(), options, func(*kernel.Kernel) []kernel.Part { return parts })
}

func TestAFoldOrATableThatComesLateIsRefused(t *testing.T) {
	k, err := open(t)
	if err != nil {
		t.Fatal(err)
	}
	for what, add := range map[string]func(){
		"fold":  func() { stream.NewFold(k.Stream, "late", func(*int, event.Event) {}) },
		"table": func() { k.Index.Add(index.Table{Schema: "CREATE TABLE late (n INTEGER)"}) },
	} {
		t.Run(what, func(t *testing.T) {
			defer func() {
				if refusal := fmt.Sprint(recover()); !strings.Contains(refusal, "constructor") {
					t.Errorf("the refusal was %q", refusal)
				}
			}()
			add()
		})
	}
	if err := k.Close(); err != nil {
		t.Error(err)
	}
}

func TestPartsOpenInOrderAndCloseInReverseEvenAfterAFailure(t *testing.T) {
	var calls []string
	part := func(name string, failure error) kernel.Part {
		return kernel.Part{
			Opened: func(context.Context) error {
				calls = append(calls, "open "+name)
				return failure
			},
			Close: func() error {
				calls = append(calls, "close "+name)
				return nil
			},
		}
	}
	broken := errors.New("broken")
	if _, err := open(t, part("a", nil), part("b", broken), part("c", nil)); !errors.Is(err, broken) {
		t.Errorf("opening gave %v", err)
	}
	if got := strings.Join(calls, ", "); got != "open a, open b, close c, close b, close a" {
		t.Error(got)
	}
}
