package pages_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop/unprompted"
)

// visit is the owner's tab on a running home.
type visit struct {
	*webtest.Tab
	w    *apptest.World
	size webtest.Size
}

// TestInABrowser does each thing as the owner would. At each size they share a home, and each has a tab.
func TestInABrowser(t *testing.T) {
	second := strings.Replace(apptest.FreeModel, `"fake"`, `"other"`, 1)
	webtest.Sizes(t, func(t *testing.T, size webtest.Size) {
		w := webtest.World(t, longRests+apptest.FreeModel+second).Start()
		for _, step := range []struct {
			name string
			do   func(*testing.T, visit)
		}{
			{"desk", browseTheDesk}, {"preview", openAPreview}, {"project", followAProject},
			{"persona", editThePersona}, {"memory", keepAMemory}, {"schedule", setASchedule},
			{"order", giveAnOrder}, {"settings", changeSettings}, {"spend", seeSpend},
			{"held", settleHeldMessages}, {"questions", answerQuestions}, {"devices", pairAndRevoke},
		} {
			t.Run(step.name, func(t *testing.T) { step.do(t, visit{webtest.Open(t, w, event.Owner, size), w, size}) })
		}
	})
}

// press clicks the link or button that has these words, and waits for the next page.
func (v visit) press(words string) {
	const find = `[...document.querySelectorAll("main :is(a, button), .nav a")]
		.find(e => e.checkVisibility() && e.textContent.trim().startsWith(%q))`
	v.Until(fmt.Sprintf(find, words))
	v.Look(v.size.Name + "-before-" + strings.ReplaceAll(words, "/", "-"))
	v.Eval(fmt.Sprintf(find+`.dataset.pressed = "yes"`, words))
	v.Click("[data-pressed]")
	v.Until(`!document.querySelector("[data-pressed]") && document.readyState === "complete"`)
}

func (v visit) set(name, value string) {
	v.Eval(fmt.Sprintf(`document.querySelector("main [name=%s]").value = %q`, name, value))
}

func (v visit) confirmed(words string) { v.Wait("[role=status]", words) }

func browseTheDesk(t *testing.T, v visit) {
	var picture bytes.Buffer
	v.w.Must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 900, 30))))
	for name, content := range map[string]string{
		"chart.png": picture.String(),
		"chart.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="70" height="9"><script>throw 1</script></svg>`,
		"매출.csv":    "\uFEFF이름;금액\r\n" + strings.Repeat("김민지;1.200,50\r\n", 201),
		"plot.py":   "print(1)\n\n" + strings.Repeat("long ", 200),
		"report.md": "# 주간 보고\n![a](chart.png) ![b](chart.svg) ![c](https://a.example/c.png)\n\n" +
			"[The figures](매출.csv) <script>throw 1</script>",
	} {
		put(v.w, v.w.Desk, "week/"+name, content)
	}
	v.press("Desk")
	v.press("week/report.md")
	v.Wait(".document h1", "주간 보고")
	v.Until(`[...document.querySelectorAll(".document img")].map(i => i.naturalWidth).join() === "900,70"`)
	v.press("The figures")
	v.Wait("th", "금액")
	v.press("Next")
	cells := v.Eval(`[...document.querySelectorAll("td")].map(e => e.textContent).join("|")`)
	if cells != "김민지|1.200,50" {
		t.Errorf("the second page has %s", cells)
	}
	v.press("week")
	v.press("plot.py")
	v.Until(`(e => e.scrollWidth > e.clientWidth)(document.querySelector(".code"))`)
	if got := v.Eval(`fetch(document.querySelector("[download]").href).then(r => r.text())`); len(got) != 1010 {
		t.Errorf("the download is %q", got)
	}
	v.press("week")
	v.press("chart.png")
	v.Until(`document.querySelector(".picture img").naturalWidth === 900`)
	v.Look(v.size.Name + "-picture")
}

func openAPreview(t *testing.T, v visit) {
	put(v.w, v.w.Desk, "site/index.html", `<link rel="icon" href="data:,"><h1>Tides</h1>`)
	v.Go("/desk/files/site/index.html")
	v.Wait(".code", "<h1>Tides</h1>")
	v.press("Open as a site")
	v.Until(`location.pathname.startsWith("/preview/") && document.querySelector("iframe[sandbox]")`)
	v.Go("/desk/previews")
	v.Wait(".list", "site")
	v.press("End")
	v.press("End the preview")
	if v.confirmed("ended"); len(v.w.App.Previews.List()) != 0 {
		t.Error("the preview is still open")
	}
}

func followAProject(_ *testing.T, v visit) {
	put(v.w, v.w.Mind, "projects/tides/project.md", "aim: Chart the tides\nstate: active\nnext: Add the moon\n")
	put(v.w, v.w.Mind, "projects/tides/report.md", "High water is at **noon**.")
	v.Go("/desk")
	v.press("Projects")
	v.press("tides")
	v.Wait("section:first-child", "Chart the tides")
	v.Wait(".document strong", "noon")
	v.press("Pause")
	v.press("Pause the project")
	v.Wait(".tag", "paused")
	v.press("Drop")
	v.press("Drop the project")
	v.Wait(".tag", "dropped")
	v.press("Resume")
	v.Wait(".tag", "active")
}

func editThePersona(t *testing.T, v visit) {
	long := strings.Repeat("짧게 답합니다.\n", 2000) // which is more than any other request may carry
	v.Go("/mind")
	v.press("Persona")
	v.press("Edit")
	v.set("text", "You speak in rhyme.\n")
	put(v.w, v.w.Mind, "persona.md", "The agent wrote this meanwhile.\n")
	v.ExpectRefusals()
	v.press("Save")
	v.Wait(".diff del", "meanwhile")
	v.Type("textarea", "Always.")
	v.press("Save mine anyway")
	v.confirmed("Saved")
	prompt := v.w.Owner("prompt").Stdout
	if !strings.Contains(prompt, "in rhyme") || !strings.Contains(prompt, "Always.") {
		t.Error("the edit is not in force")
	}
	v.press("How it has changed")
	v.Wait(".list li:first-child", "By you")

	v.press("Files")
	v.press("New file")
	v.set("name", "notes/메모.md")
	v.set("text", long)
	v.press("Save")
	if v.confirmed("Saved"); v.w.ReadFile("mind/notes/메모.md") != long {
		t.Error("the new file is not what was typed")
	}
}

func keepAMemory(t *testing.T, v visit) {
	v.Go("/mind")
	v.press("Add a memory")
	v.Type("textarea", "The wifi password is on the fridge.")
	v.press("Save")
	v.press("The wifi password")
	v.press("Correct")
	v.set("text", "The wifi password is in the drawer.")
	v.press("Save")
	v.confirmed("Corrected")
	if got := v.w.Owner("mem", "recall", "wifi password").Stdout; !strings.Contains(got, "drawer") {
		t.Errorf("recall gives:\n%s", got)
	}
	v.press("Erase")
	v.Wait(".form", "cannot be undone")
	v.Type("[name=reason]", "It is a secret")
	v.press("Erase it for good")
	if v.confirmed("erased"); strings.Contains(v.Eval("document.body.innerText"), "drawer") {
		t.Error("the memory is still listed")
	}
}

func setASchedule(t *testing.T, v visit) {
	v.Go("/control/work")
	v.press("Add a schedule")
	v.Type("textarea", "Summarise the builds")
	v.press("Save")
	v.Wait("#schedules", "weekday at 09:00")
	v.press("Change")
	v.set("repeat", "interval")
	v.Until(`!document.querySelector("[name=time]").checkVisibility()`)
	v.Type("[name=every]", "1")
	v.press("Save")
	if s := onlySchedule(v.w); s.EverySeconds != 11*3600 || s.Text != "Summarise the builds" {
		t.Errorf("it is now %+v", s)
	}
	v.press("Remove")
	v.press("Cancel")
	v.press("Remove")
	v.press("Remove the schedule")
	v.Wait("#schedules", "Nothing is scheduled")
}

func giveAnOrder(t *testing.T, v visit) {
	v.Go("/control/work")
	v.press("Add an order")
	v.Type("textarea", "Review each branch")
	v.press("Save")
	v.press("Change")
	v.set("text", "새 브랜치를 검토하기")
	v.press("Save")
	v.Wait("#orders", "새 브랜치를 검토하기")
	if open, err := v.w.App.Tasks.List(""); err != nil || len(open) != 1 || !open[0].Standing {
		t.Errorf("the tasks are %+v, %v", open, err)
	}
	v.press("End")
	v.press("End the order")
	v.Wait("#orders", "There are none")
}

func changeSettings(t *testing.T, v visit) {
	v.Go("/control")
	v.press("Settings")
	v.set("usd", "$12.50")
	v.press("Save the budget")
	v.Click(`[value="2 other"]`)
	v.press("Use this model")
	v.Wait(".pick:has(.tag)", "other")
	if !strings.Contains(v.w.ReadFile("config.toml"), "daily_usd = 12.5") || v.w.Budget.Today().Cap != 12.5 {
		t.Errorf("the budget is not saved, or not in force:\n%s", v.w.ReadFile("config.toml"))
	}
}

func seeSpend(_ *testing.T, v visit) {
	v.w.Owner("task", "add", "The audit is done")
	opened := v.w.Events("task")
	task := opened[len(opened)-1].Seq
	for person, usd := range map[string]float64{"sam": 1.25, "kim": 0.5} {
		entry := budget.Entry{
			Day: v.w.Clock.Now().UTC().Format("2006-01-02"), Origin: budget.Origin{Person: person, Task: task},
			Bill: model.Bill{USD: usd},
		}
		v.w.Must(v.w.Stream.Record(event.Event{Type: budget.Spent, Data: event.Pack(entry)}))
	}
	v.Go("/control")
	for list, words := range map[string][]string{"person": {"sam", "$1.25"}, "task": {"The audit is done", "$1.75"}} {
		v.Wait("#by-"+list+" li:first-child a", words[0])
		v.Wait("#by-"+list+" li:first-child b", words[1])
	}
}

func settleHeldMessages(t *testing.T, v visit) {
	for _, words := range []string{"The build is green.", "An owl flew by."} {
		v.w.Must(v.w.Stream.Record(event.Event{
			Type: unprompted.Held, To: event.Owner, Conversation: "terminal:owner", Text: words,
			Data: []byte(`{"stays":true}`),
		}))
	}
	v.Go("/")
	v.press("2 messages held back")
	v.press("Send now")
	v.press("Drop")
	v.Wait(".subject", "An owl")
	v.press("Drop the message")
	if v.confirmed("not be sent"); !v.w.Mentions(event.Say, "is green") || v.w.Mentions(event.Say, "An owl") {
		t.Error("the first message, and only that, should have been sent")
	}
}

func answerQuestions(t *testing.T, v visit) {
	v.w.Owner("job", "start", "-c", "sleep 500")
	v.w.Owner("task", "add", "The fence is painted")
	v.Go("/control/work")
	if v.press("Stop"); !v.w.App.Jobs.Any() {
		t.Fatal("the job was stopped without a question")
	}
	v.press("Stop the job")
	v.Wait("#jobs", "None is running")
	owed := v.w.App.Tasks.Count()
	v.press("Drop")
	v.Type("[name=reason]", "Not needed")
	v.press("Drop the task")
	if v.confirmed("dropped"); v.w.App.Tasks.Count() != owed-1 {
		t.Error("no task was dropped")
	}
	v.w.Owner("task", "add", "The gate is oiled")
	v.Go("/control/work")
	v.press("It is done")
	v.press("Yes, it is done")
	v.confirmed("closed")
}

func pairAndRevoke(t *testing.T, v visit) {
	v.Go("/control/people")
	v.press("Pair a device")
	v.Type("[name=newcomer]", "Lee")
	v.press("Make a code")
	v.Until(`document.querySelector(".qr path").getBBox().width > 20`)
	v.Look(v.size.Name + "-code")
	link := v.Eval(`document.getElementById("link").textContent`)
	if !strings.HasSuffix(link, "/pair#"+v.Eval(`document.getElementById("code").textContent`)) {
		t.Errorf("the link is %s", link)
	}
	theirs := webtest.Unpaired(t, v.w, v.size)
	theirs.ExpectRefusals() // its chat is cut off below
	theirs.Eval(fmt.Sprintf("location.href = %q", link))
	theirs.Until(`location.pathname === "/chat"`)

	v.press("Back to the devices")
	v.Wait("#devices li:first-child", "Speaks as lee")
	v.press("Revoke")
	v.press("Revoke the device")
	theirs.Go("/tasks")
	theirs.Until(`location.pathname === "/pair"`)

	v.press("Remove")
	v.press("Remove lee")
	v.confirmed("removed")

	v.press("Revoke")
	v.Wait(".form", "the device that you are using")
	v.press("Revoke the device")
	v.Until(`location.pathname === "/pair"`)
}
