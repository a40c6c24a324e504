package web_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard"
)

func withDevices(t *testing.T, test func(*testing.T, *apptest.World)) {
	apptest.Run(t, "[web]\n", func(t *testing.T, w *apptest.World) {
		w.Options.ServeWeb = dashboard.Serve
		test(t, w.Open())
	})
}

func TestCodesWorkOnceAndBriefly(t *testing.T) {
	withDevices(t, func(t *testing.T, w *apptest.World) {
		expect := func(code string, want error) {
			t.Helper()
			if _, err := w.App.Web.Devices.Pair(code, "a phone", ""); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		first, late := must(w.App.Web.Devices.Offer("owner")), must(w.App.Web.Devices.Offer("owner"))
		expect(" "+strings.ToLower(first), nil)
		expect(first, web.ErrWrongCode)
		w.Pass(web.CodeLife)
		for range 10 {
			expect(late, web.ErrWrongCode)
		}
		good := must(w.App.Web.Devices.Offer("owner"))
		expect(good, web.ErrTooOften)
		w.Pass(time.Minute)
		expect(good, nil)
	})
}

func TestWhatEndsADevice(t *testing.T) {
	withDevices(t, func(t *testing.T, w *apptest.World) {
		for name, end := range map[string]func() error{
			"revoking":  func() error { return w.App.Web.Devices.Revoke(w.App.Web.Devices.Of("sam")...) },
			"an import": func() error { return w.Stream.Record(bridges.Settle()) },
			"removal, even if undone": func() error {
				w.Must(w.App.People.Remove("sam"))
				if _, err := w.App.Web.Devices.Offer("sam"); err == nil {
					t.Error("a removed person got a code")
				}
				_, err := w.App.People.Admit("sam", "")
				return err
			},
		} {
			code := must(w.App.Web.Devices.Offer("sam"))
			secret := must(w.App.Web.Devices.Pair(code, "a phone", ""))
			if device, ok := w.Open().App.Web.Devices.Identify(web.Browser, secret); !ok || device.Person != "sam" {
				t.Fatalf("after a restart the device is %+v", device)
			}
			if log := w.Agent("log", "--json").Stdout; strings.Contains(log, secret) || strings.Contains(log, code) {
				t.Error("the agent can read a secret")
			}
			w.Must(end())
			if _, ok := w.App.Web.Devices.Identify(web.Browser, secret); ok {
				t.Errorf("the device outlived %s", name)
			}
		}
	})
}
