package dashboard_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// listener is a [[model]] that transcribes.
const listener = "[[model]]\nprovider = \"openai\"\nbase_url = \"http://model.invalid/v1\"\n" +
	"name = \"listener\"\nroles = [\"transcribe\"]\nprice = { input = 0.0, output = 0.0 }\n"

// dictatedWorld is a started home whose mind answers as the test dictates.
// Its transcript of a recording names the file that the model was given.
func dictatedWorld(t *testing.T) (*apptest.World, *modeltest.Dictation) {
	w, dictation := webtest.World(t, longRests+apptest.FreeModel+listener), modeltest.NewDictation()
	w.Must(config.Set(string(w.Options.Home), "timezone", "Asia/Seoul")) // not the browser's
	w.Options.Dial = func(m config.Model, _ string) model.Client {
		if m.Name != "listener" {
			return dictation.Client(m)
		}
		return modeltest.Func(func(_ context.Context, req model.Request) (model.Reply, error) {
			return model.Reply{Text: "I heard " + req.Audio.Name}, nil
		})
	}
	return w.Start(), dictation
}

// chat is the owner's chat, open in a tab.
type chat struct {
	*webtest.Tab
	t     *testing.T
	w     *apptest.World
	model *modeltest.Dictation
	size  webtest.Size
}

func (c chat) open() {
	c.Go("/chat")
	c.Until(`document.getElementById("doing").className`)
}

func (c chat) answer(reply string) {
	c.model.Write(reply)
	c.model.End(nil)
}

func (c chat) said(text string) event.Event {
	e := event.Event{Type: event.Say, Conversation: "web:owner", Text: text}
	stored, err := c.w.Stream.Append(e)
	c.w.Must(err)
	return stored[0]
}

func (c chat) gone(selector string) {
	c.t.Helper()
	c.Until(fmt.Sprintf("![...document.querySelectorAll(%q)].some(e => e.checkVisibility())", selector))
}

func (c chat) expect(expression, want string) {
	c.t.Helper()
	if got := c.Eval(expression); got != want {
		c.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// look takes a screenshot in each colour scheme.
func (c chat) look(name string) {
	c.t.Helper()
	c.Dark(true)
	c.Look(name + "-dark-" + c.size.Name)
	c.Dark(false)
	c.Look(name + "-" + c.size.Name)
}

func (c chat) clearBox() {
	c.Eval(`(text.value = "", text.dispatchEvent(new Event("input")))`)
}

// The steps share a home and a tab, since those are slow to make.
func TestALiveChatInChromium(t *testing.T) {
	webtest.Sizes(t, func(t *testing.T, size webtest.Size) {
		w, dictation := dictatedWorld(t)
		c := chat{webtest.Open(t, w, "owner", size), t, w, dictation, size}
		c.open()
		for _, step := range []func(chat){
			writesTimesOneWay, streamsAnAnswer, copiesCodeAndTables, stopsAJob, waitsForASyllable, offersCommands,
			keepsADraft, recordsAVoiceNote, countsDecisions, searches, keepsAPrivateDraftPrivate,
			keepsAPrivateRecordingPrivate, keepsADraftForEachTab, showsEveryPush, forgets, forgetsOnAnyPage,
			showsHistoryOffline, knowsTheModeOffline, keepsNothingOnceRevoked,
		} {
			step(c)
		}
	})
}

func writesTimesOneWay(c chat) {
	c.expect(`document.getElementById("chat").dataset.zone`, c.w.App.Config().Location.String())
	c.expect(`import("/static/time.js").then(({ when }) =>
		["2026-03-12T14:05", "2026-03-11T23:59", "2026-03-10T14:05", "2026-03-03T04:05", "2025-03-03T14:05"]
			.map((time) => when(new Date(time + "+09:00"), new Date("2026-03-12T15:00+09:00"))).join("|"))`,
		"14:05|Yesterday 23:59|Tue 14:05|3 Mar 04:05|3 Mar 2025")
	c.expect(`import("/static/time.js").then(({ clockIn }) =>
		clockIn({ zone: "Local", offset: "19800" })(new Date("2026-03-12T00:00Z")).toISOString())`,
		"2026-03-12T05:30:00.000Z")
}

const (
	query = "CREATE INDEX CONCURRENTLY invoices_by_customer ON invoices (customer_id, issued_at) " +
		"INCLUDE (total, currency) WHERE voided_at IS NULL;\nANALYZE invoices;"
	table = "| Step | Before | After | 비고 |\n|---|--:|--:|---|\n" +
		"| Read invoices | 41 min | 2 min | 인덱스를 사용합니다 |\n| Write the file | 3 min | 3 min | 변경 없음 |"
)

func streamsAnAnswer(c chat) {
	say(c.Tab, "야간 내보내기가 왜 이렇게 느린가요?")
	c.model.Write("<say>A false start")
	c.Wait(".preview", "A false start")
	c.model.End(errors.New("the connection broke"))
	c.gone(".preview")

	c.model.Write("<think>Perhaps <say>a draft</say></think><say>고객별 **인덱스**가 없어서 매번 전체를 읽습니다. This")
	c.Wait(".preview strong", "인덱스")
	c.Wait("#doing", "Thinking")
	c.Wait("#stop", "Stop")
	c.look("chat-writing")
	c.answer(" mends it:\n\n```sql\n" + query + "\n```\n\n" + table + "</say>")
	c.Wait("#messages .theirs", "mends it")
	c.gone(".preview, #progress")
	c.Wait("#doing", "Ready")
	c.expect(`/a draft|false start/.test(document.body.textContent)`, "false")
}

func copiesCodeAndTables(c chat) {
	c.expect(`document.querySelector(".wide").offsetWidth === messages.offsetWidth`, "true")
	c.expect(`(e => (e.scrollLeft = 30, e.scrollLeft))(document.querySelector(".sideways"))`, "30")
	c.Eval(`document.querySelector(".sideways").scrollLeft = 0`)
	c.look("chat-code")
	c.Eval(`navigator.clipboard.writeText = async (words) => { window.copied = words; }`)
	c.Click(".block:has(pre) button")
	c.Wait(".block button", "Copied")
	c.expect("copied", query)
	c.Click(".block:has(table) button")
	c.Until(`copied.startsWith("Step\tBefore\tAfter\t비고\nRead invoices\t41 min")`)
}

func stopsAJob(c chat) {
	say(c.Tab, "Rebuild it, please")
	c.answer("<say>On it.</say>\n" + modeltest.Block("mull job start -c 'sleep 600'") + "\n<rest/>")
	c.Wait("#doing", "Working for you")
	c.Wait("#progress", "Working on it")
	c.look("chat-job")
	c.Click("#stop")
	c.Wait(".aside", "Stopped")
	c.Wait("#doing", "Ready")
	c.gone("#progress")
	if c.w.App.Jobs.Any() {
		c.t.Error("the job still runs")
	}
}

func waitsForASyllable(c chat) {
	c.Type("#text", "안녕")
	sends := func(key string) string {
		return `!text.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", cancelable: true, ` + key + ` }))`
	}
	c.expect(sends("isComposing: true"), "false")
	c.Eval(`text.dispatchEvent(new CompositionEvent("compositionend"))`) // Safari's order
	c.expect(sends("keyCode: 229"), "false")
	c.expect("text.value", "안녕")
	if c.size == webtest.Phone() { // where Enter starts a line
		c.expect(sends("keyCode: 13"), "false")
		c.Click("#send")
	} else {
		c.expect(sends("keyCode: 13"), "true")
	}
	c.answer("<say>안녕하세요!</say>")
	c.Wait("#messages .theirs", "안녕하세요")
}

func offersCommands(c chat) {
	c.Click("#commands")
	c.Wait("#menu", "/pause")
	c.look("chat-menu")
	c.Type("#text", "/sta")
	c.Until(`menu.children.length === 1`)
	c.Type("#text", "\t")
	c.expect("text.value", "/status ")
	c.gone("#menu")
	c.Click("#send")
	c.Wait(".aside", "$0.00")
}

// landscape writes a photograph that is too large to be its own thumbnail.
func landscape(t *testing.T, name string, sky color.RGBA) string {
	picture := image.NewRGBA(image.Rect(0, 0, 1200, 800))
	for y := range 800 {
		for x := range 1200 {
			shade, grain := sky, uint8((x*x+y*y*3)%23)
			if float64(y) > 480+70*math.Sin(float64(x)/150) {
				shade = color.RGBA{40, 110, 70, 255}
			}
			picture.SetRGBA(x, y, color.RGBA{shade.R + grain, shade.G + uint8(y/16), shade.B, 255})
		}
	}
	var file bytes.Buffer
	path := filepath.Join(t.TempDir(), name)
	err := jpeg.Encode(&file, picture, &jpeg.Options{Quality: 95})
	if err = errors.Join(err, os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func keepsADraft(c chat) {
	c.Do(chromedp.SetUploadFiles(chromedp.CSS("#files"), []string{
		landscape(c.t, "noon.jpg", color.RGBA{110, 170, 230, 255}),
		landscape(c.t, "dusk.jpg", color.RGBA{225, 130, 90, 255}),
	}))
	c.Type("#text", "Which one for the cover?")
	const twoThumbnails = `[...document.querySelectorAll("#attached img")].filter(i => i.naturalWidth).length === 2`
	c.Until(twoThumbnails)
	c.Until(`import("/static/database.js").then(({ Table }) => new Table("draft", "files").all())
		.then((rows) => rows[0]?.files.length === 2)`)
	c.Go("/tasks")
	c.open()
	c.Until(twoThumbnails)
	c.expect("text.value", "Which one for the cover?")
	c.look("chat-draft")
	c.Click("#send")
	c.answer("<say>The second: its sky leaves room for the title.</say>")
	c.Until(`[...document.querySelectorAll(".photo img")].filter(i => i.naturalWidth === 640).length === 2`)
	c.expect(`Object.keys(localStorage).some((key) => key.startsWith("draft"))`, "false")
}

func recordsAVoiceNote(c chat) {
	c.Click("#record")
	c.Click("#discard")
	c.gone("#recording")
	c.expect("attached.children.length", "0")

	format := "voice.webm"
	if c.size == webtest.Phone() { // as Safari does
		format = "voice.m4a"
		c.Eval(`MediaRecorder.isTypeSupported = (type) => type === "audio/mp4"`)
	}
	c.Click("#record")
	c.Until(`recording.textContent !== "0:00"`)
	c.look("chat-recording")
	c.Click("#finish")
	c.Until(`document.querySelector("#attached audio")?.readyState > 0`)
	c.Click("#send")
	c.Wait("#messages .mine", "“I heard "+format+"”")
	c.answer("<say>Got it.</say>")
	c.Eval(`document.querySelector("#messages audio").play()`)
	c.Until(`document.querySelector("#messages audio").currentTime > 0`)
}

func countsDecisions(c chat) {
	ask := func(d decision.Decision) {
		d.Kind = "test"
		_, err := c.w.Decisions.Ask(d)
		c.w.Must(err)
	}
	c.Eval(`navigator.setAppBadge = async (count) => { window.appBadge = count; }`)
	ask(decision.Decision{Text: "Send the reply to **김민준** about invoice 2041?"})
	c.Wait("#decision-count", "1")
	c.Wait("#waiting", "A decision")
	c.expect("appBadge", "1")
	c.expect(`new Set([".approve", ".deny"]
		.map(s => getComputedStyle(document.querySelector(s)).backgroundColor)).size`, "2")
	c.look("chat-decision")

	// This one is put in another chat, where the owner wrote last.
	c.w.Send("owner", "hello from a terminal")
	c.answer("<say>Hello.</say>")
	ask(decision.Decision{Text: "Which day suits the release?", Options: []string{"Tuesday", "목요일"}})
	c.Go("/tasks")
	c.Wait("#decision-count", "2")
	c.open()
	c.Click("#waiting")
	c.Wait("#found", "Which day")
	c.look("chat-waiting")
	c.Click("#found .deny")
	c.Until(`found.children.length === 1`)
	c.Click("#found .choices button:last-child")
	c.gone("#panel, #waiting, #decision-count")
}

func searches(c chat) {
	var filler []event.Event
	for n := range 40 {
		words := fmt.Sprint("Batch ", n, " is done.")
		filler = append(filler, event.Event{Type: event.Say, Conversation: "web:owner", Text: words})
	}
	c.w.Must(c.w.Stream.Record(filler...))
	c.open()
	c.Click("#find")
	c.Type("#query", "batch")
	c.Click("#further")
	c.Until(`found.children.length === 40`)
	c.Type("#query", " nowhere")
	c.Wait("#summary", "No message")
	c.Eval(`query.value = ""`)
	c.Type("#query", "인덱스")
	c.Wait("#found", "mends it")
	c.look("chat-search")
	c.Click("#found .stamp button")
	c.Wait("#messages .revealed", "mends it")
	c.gone("#panel")
}

const stored = `JSON.stringify(localStorage)`

func keepsAPrivateDraftPrivate(c chat) {
	c.Click("#private")
	c.gone("#unsent article")
	say(c.Tab, "about my salary")
	c.model.Write("<say>Only you see")
	c.Wait(".preview.secret", "Only you see")
	c.answer(" this salary.</say>")
	c.Wait("#messages .secret", "this salary")
	c.Type("#text", "and my next salary")
	c.expect(stored+`.includes("salary")`, "false")

	c.Go("/tasks")
	c.w.Send("owner", "/private off")
	c.open()
	c.expect(`text.value + "|" + text.placeholder`, "and my next salary|Private message")
	c.clearBox()
	c.expect("text.placeholder", "Message")
}

// switchElsewhere switches private mode from another device, and waits until the chat knows.
func (c chat) switchElsewhere(command string, isPrivate bool) {
	c.w.Send("owner", command)
	c.Until(fmt.Sprintf(`localStorage.getItem("private") === "%v"`, isPrivate))
}

func keepsAPrivateRecordingPrivate(c chat) {
	shared := len(c.w.Events(event.Message))
	c.switchElsewhere("/private", true)
	c.Click("#record")
	c.Until(`recording.checkVisibility() && recording.textContent !== "0:00"`)
	c.switchElsewhere("/private off", false)
	c.Click("#send")
	c.Wait("#messages .mine.secret", "I heard")
	c.answer("<say>Heard in private.</say>")
	c.Wait("#messages .secret", "Heard in private")
	if got := len(c.w.Events(event.Message)); got != shared {
		c.t.Errorf("the shared stream has %d messages, want %d", got, shared)
	}
	c.switchElsewhere("/private off", false)
}

func keepsADraftForEachTab(c chat) {
	c.Type("#text", "first tab")
	// The second tab cannot restore a draft while this one holds the outbox.
	c.Eval(`import("/static/database.js").then(async ({ Table }) => {
		const table = new Table("outbox-" + document.getElementById("chat").dataset.account, "messages");
		const store = (await table.transaction("readwrite")).objectStore("messages");
		const hold = () => { store.count().onsuccess = () => window.released || hold(); };
		hold();
		window.second = open("/chat");
	})`)
	c.Until(`second.text?.oninput`)
	c.Eval(`(second.text.value = "early", second.text.dispatchEvent(new Event("input")), window.released = true)`)
	c.Until(`second.text.value === "first tab\nearly"`)
	c.Eval(`(second.text.value = "/status", second.composer.requestSubmit())`)
	c.Until(`second.text.value === "" && ` + stored + `.includes("first tab") && !` + stored + `.includes("early")`)
	c.Eval(`second.close()`)
	c.open()
	c.expect("text.value", "first tab")
	c.clearBox()
}

// Chromium has no push service here, so the service worker's script is run with a stand-in for its surroundings.
func showsEveryPush(c chat) {
	worker, err := view.Static("sw.js")
	c.w.Must(err)
	c.expect(`(async () => {
		const [on, seen] = [{}, []];
		const registration = { showNotification: (title) => seen.push(title), getNotifications: () => [] };
		const self = { addEventListener: (type, handle) => { on[type] = handle; }, registration };
		const navigator = { setAppBadge: (count) => seen.push(count) };
		`+string(worker)+`
		for (const data of [null, { json: () => ({ title: "ada", decision: true }) }]) {
			await new Promise((waitUntil) => on.push({ data, waitUntil }));
		}
		return seen;
	})()`, "New message,ada,1")
}

func forgets(c chat) {
	slip := c.said("The door code is marzipan-4471.")
	c.Until(stored + `.includes("marzipan")`)
	if r := c.w.Owner("mem", "forget", "--reason", "a slip", fmt.Sprint("event:", slip.Seq)); r.Exit != 0 {
		c.t.Fatalf("forget: %+v", r)
	}
	c.Until(`messages.children.length > 0 && !(document.body.textContent + ` + stored + `).includes("marzipan")`)
	c.Wait("#messages", "This was erased")
}

func forgetsOnAnyPage(c chat) {
	slip := c.said("The safe opens with nougat-9920.")
	c.Until(stored + `.includes("nougat")`)
	c.Go("/tasks")
	if r := c.w.Owner("mem", "forget", "--reason", "a slip", fmt.Sprint("event:", slip.Seq)); r.Exit != 0 {
		c.t.Fatalf("forget: %+v", r)
	}
	c.Go("/tasks")
	c.Until(`!` + stored + `.includes("nougat")`)
	c.open()
}

func showsHistoryOffline(c chat) {
	c.said("See you tomorrow.")
	c.Wait("#messages", "See you tomorrow")
	c.Until("navigator.serviceWorker.controller")
	c.w.Must(config.SetValue(string(c.w.Home), "[web]", config.Web{Listen: strings.TrimPrefix(c.URL, "http://")}))
	c.ExpectRefusals()
	c.w.Stop()
	c.Go("/chat")
	c.Wait("#messages", "See you tomorrow")
	c.Wait("#stale", "not connected")
	c.expect(`messages.textContent.includes("salary")`, "false")
	c.look("chat-kept")
	c.w.Start()
	c.Wait("#messages", "this salary")
	c.expect(`messages.textContent.split("See you tomorrow").length - 1`, "1")
}

// The page was cached while private mode was off.
func knowsTheModeOffline(c chat) {
	c.switchElsewhere("/private", true)
	c.w.Stop()
	c.Go("/chat")
	c.Wait("#stale", "not connected")
	c.Type("#text", "my diagnosis")
	c.expect("text.placeholder", "Private message")
	c.expect(stored+`.includes("diagnosis")`, "false")
	c.clearBox()
	c.w.Start()
	c.switchElsewhere("/private off", false)
}

func keepsNothingOnceRevoked(c chat) {
	c.Type("#text", "half a thought")
	c.w.Must(c.w.App.Web.Devices.Revoke(c.w.App.Web.Devices.Of("owner")...))
	c.Wait("h1", "Pair with ada")
	c.Until(`localStorage.length + sessionStorage.length === 0`)
}
