// Package webtest drives the web app in real Chromium, on a kernel in the test's process.
//
// One browser serves a whole test package, and each tab has cookies and storage
// of its own. A test fails if its page writes an error to the console.
package webtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard"
	"github.com/mull-agent/mull/internal/need"
)

// Table is [web] on a free port.
const Table = "\n[web]\nlisten = \"127.0.0.1:0\"\n"

// patience is long because Chromium is slow on a busy machine.
const patience = 40 * time.Second

// Size is a screen.
type Size struct {
	Name          string
	Width, Height int64
}

// Phone is the narrowest screen that the app supports.
func Phone() Size { return Size{"phone", 360, 740} }

// Desktop is a laptop's screen.
func Desktop() Size { return Size{"desktop", 1280, 800} }

// Sizes runs a subtest at each size.
func Sizes(t *testing.T, test func(*testing.T, Size)) {
	for _, size := range []Size{Phone(), Desktop()} {
		t.Run(size.Name, func(t *testing.T) { test(t, size) })
	}
}

// World is apptest.New with the web app. It is not yet started.
func World(t testing.TB, tables string) *apptest.World {
	t.Helper()
	if !strings.Contains(tables, "[web]") {
		tables += Table
	}
	w := apptest.New(t, tables)
	w.Options.ServeWeb = dashboard.Serve
	return w
}

// URL is where a started world serves the app.
func URL(w *apptest.World) string {
	w.T.Helper()
	url, err := w.App.Web.URL(context.Background())
	w.Must(err)
	return url
}

var browser struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

// Main is the TestMain of a package that opens tabs. It ends the browser.
func Main(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func launch(t testing.TB) context.Context {
	t.Helper()
	path, err := exec.LookPath("google-chrome")
	if _, missing := exec.LookPath("chromium"); err != nil || missing == nil {
		path = need.Program(t, "chromium")
	}
	browser.once.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox,
			chromedp.DisableGPU,
			chromedp.Flag("use-fake-device-for-media-stream", true), chromedp.Flag("use-fake-ui-for-media-stream", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
		allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, cancel := chromedp.NewContext(allocator)
		browser.ctx = ctx
		browser.stop = func() {
			cancel()
			free()
		}
		browser.err = chromedp.Do(ctx)
	})
	if browser.err != nil {
		t.Fatal("starting Chromium: ", browser.err)
	}
	return browser.ctx
}

// Tab is one browser's view of the app. Its methods take CSS selectors, and wait for what they need.
type Tab struct {
	t   testing.TB
	ctx context.Context
	// URL is the app's address.
	URL string
	// refusals is set once requests may fail.
	refusals atomic.Bool
	// errors is set once anything may fail.
	errors atomic.Bool
}

// Unpaired returns a blank tab.
func Unpaired(t testing.TB, w *apptest.World, size Size) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(launch(t), chromedp.WithNewBrowserContext())
	tab := &Tab{t: t, ctx: ctx, URL: URL(w)}
	console := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range console {
			if err != nil {
				return
			}
			if tab.errors.Load() {
				continue
			}
			if m.IsException() || (m.Type == "error" && (m.Source != "network" || !tab.refusals.Load())) {
				t.Errorf("the console has an error: %s (%s)", m.Text, m.URL)
			}
		}
	})
	t.Cleanup(func() {
		tab.ExpectRefusals()
		cancel()
		reader.Wait()
	})
	var touch []chromedp.EmulateViewportOption
	if size.Width < size.Height {
		touch = append(touch, chromedp.EmulateScale(2), chromedp.EmulateMobile, chromedp.EmulateTouch)
	}
	tab.Do(chromedp.EmulateViewport(size.Width, size.Height, touch...))
	return tab
}

// Open returns a tab that has paired as a person, by following a link as they would.
func Open(t testing.TB, w *apptest.World, person string, size Size) *Tab {
	t.Helper()
	tab := Unpaired(t, w, size)
	code, err := w.App.Web.Devices.Offer(person)
	w.Must(err)
	tab.Eval(fmt.Sprintf("location.href = %q", tab.URL+"/pair#"+code))
	tab.Until(`location.protocol === "http:" && location.pathname !== "/pair" && document.readyState === "complete"`)
	return tab
}

// ExpectRefusals lets requests fail from now on, each of which Chromium logs as an error.
func (tab *Tab) ExpectRefusals() { tab.refusals.Store(true) }

// ExpectErrors lets the page write any error to the console from now on.
func (tab *Tab) ExpectErrors() { tab.errors.Store(true) }

// Do runs any of chromedp's actions.
func (tab *Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	run(tab, chromedp.Steps(actions...))
}

func run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return value
}

// Go loads a path of the app.
func (tab *Tab) Go(path string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(tab.URL + path))
}

// onElement runs an action that looks an element up. Chromium numbers the elements anew as
// a page finishes loading, and refuses an old number before it does anything, so that is tried again.
func (tab *Tab) onElement(action chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	for {
		tab.Until(`document.readyState === "complete"`)
		_, err := chromedp.Run(ctx, action)
		if err == nil {
			return
		}
		if !strings.Contains(err.Error(), "with given id") {
			tab.t.Fatal(err)
		}
	}
}

// Click clicks on an element.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.onElement(chromedp.Click(chromedp.CSS(selector)))
}

// Type types into an element.
func (tab *Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.onElement(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Eval returns the value of a JavaScript expression, or of the promise that it makes, as a string.
func (tab *Tab) Eval(expression string) string {
	tab.t.Helper()
	script := "Promise.resolve(" + expression + ").then(String)"
	return run(tab, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
}

// Until waits for a JavaScript expression to be true, across any loading of pages.
func (tab *Tab) Until(expression string) {
	tab.t.Helper()
	script := "Promise.resolve(" + expression + ").then(Boolean)"
	var failure error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		ctx, cancel := context.WithDeadline(tab.ctx, deadline)
		ok, err := chromedp.Run(ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise))
		cancel()
		if ok {
			return
		}
		failure = err
	}
	tab.t.Fatalf("%s never held (last error: %v); the page says:\n%s", expression, failure,
		tab.Eval("document.body.innerText"))
}

// Wait waits for an element that holds this text.
func (tab *Tab) Wait(selector, text string) {
	tab.t.Helper()
	const shown = "[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))"
	tab.Until(fmt.Sprintf(shown, selector, text))
}

// Offline cuts the tab off from the network, or lets it back.
func (tab *Tab) Offline(offline bool) {
	tab.t.Helper()
	tab.ExpectRefusals()
	// This is the one command for it that every version of Chromium has.
	command := cdp.Command[network.OverrideNetworkStateParams, struct{}]{Method: "Network.emulateNetworkConditions"}
	state := network.OverrideNetworkStateParams{Offline: offline, DownloadThroughput: -1, UploadThroughput: -1}
	if _, err := chromedp.Call(tab.ctx, command, state); err != nil {
		tab.t.Fatal(err)
	}
}

// Dark switches between the dark and the light colour scheme.
func (tab *Tab) Dark(dark bool) {
	tab.t.Helper()
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if dark {
		scheme.Value = "dark"
	}
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}}
	if _, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, media); err != nil {
		tab.t.Fatal(err)
	}
}

// Screenshot returns what is on the screen, or with whole all of the page, as a PNG.
func (tab *Tab) Screenshot(whole bool) []byte {
	tab.t.Helper()
	if whole {
		return run(tab, chromedp.FullScreenshot(100))
	}
	return run(tab, chromedp.CaptureScreenshot())
}

// Look fails if the page is wider than the screen. It saves a screenshot in $MULL_SCREENSHOTS, if that is set.
func (tab *Tab) Look(name string) {
	tab.t.Helper()
	if tab.Eval("document.documentElement.scrollWidth > document.documentElement.clientWidth") == "true" {
		tab.t.Errorf("%s is wider than the screen", name)
	}
	if dir := os.Getenv("MULL_SCREENSHOTS"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, name+".png"), tab.Screenshot(false), 0o644); err != nil {
			tab.t.Fatal(err)
		}
	}
}
