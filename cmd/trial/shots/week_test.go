package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/memory"
)

func block(thought, command string) string { return thought + "\n" + modeltest.Block(command) }

func say(words string) string { return `<say re="{m}">` + words + "</say>" }

func promise(doneWhen, words string) string {
	return `<say re="{m}" task="` + doneWhen + `">` + words + "</say>"
}

// programs stand in for those that a team's agent would have.
func programs() map[string]string {
	return map[string]string{
		"ci":   `for n in $(seq 4790 4829); do r="passed 6m12s"; [ $((n % 9)) = 0 ] && r="FAILED TestCheckoutTotals: want 41.97, got 41.96"; echo "run $n main $r"; done`,
		"make": `printf 'ok    shop/cart      1.2s\nok    shop/catalog   0.8s\n--- FAIL: TestCheckoutTotals\n    want 41.97, got 41.96\nFAIL  shop/checkout  2.1s\n'; exit 2`,
		"psql": `printf ' query              | calls | mean_ms\n orders_by_customer | 18204 |   412.7\n cart_items         | 96110 |     3.1\n product_search     |  7733 |    28.4\n'`,
	}
}

func musings() []string {
	return []string{
		"Nothing is owed just now, and the builds are green. I will look again later.",
		"Most of this week's failures came from one test. That is worth fixing at the root rather than retrying.",
		"It is quiet. My notes on the deploy are still right, so there is nothing to tidy.",
		"Kim asks about slow queries before each release. I could have the numbers ready next time.",
	}
}

// jobLine is a job's next reply. A delay lets the mind have its turn first, or keeps the job running.
func jobLine(r modeltest.Request) (string, time.Duration) {
	turn := strings.Count(r.Text, "[assistant]")
	var lines []string
	switch goal := r.Turns[1].Text; {
	case strings.Contains(goal, "Find why"):
		lines = []string{
			block("First I need to see it fail.", "make test"),
			block("One cent out, and only sometimes. Two things to rule out, side by side.",
				"mull do 'Check whether the tax table changed this month'\nmull do 'Run the checkout test 200 times and count failures'"),
			"The totals are summed as floats in map order, so the rounding varies. Summing in cents fixes it; the patch is on the desk.",
		}
	case strings.Contains(goal, "tax table"):
		lines = []string{"The tax table has not changed since March."}
	case strings.Contains(goal, "200 times"):
		lines = []string{block("Reading the runs.", "ci runs --test TestCheckoutTotals"), "It fails in 22 of 200 runs, always by one cent."}
	case turn == 0:
		return block("I need the timings from before the change, to compare with.", "psql staging -f slow-queries.sql"), 0
	default:
		return "Done.", time.Hour
	}
	return lines[min(turn, len(lines)-1)], 150 * time.Millisecond
}

func (s *stage) remember() string { return event.Unpack[memory.Ref](s.newest(memory.Added).Data).ID }

func (s *stage) firstDays() (stagingPort string) {
	s.at(0, 9, 10)
	s.recap("join us", "The owner introduced the team: sam runs the shop's backend and kim its releases. Updates are to be short.")
	s.hear("owner", "Glad you could join us. Sam runs the backend and kim does releases. Keep your updates short.",
		block(say("Glad to be here. Short it is."), "mull mem add --kind directive --source event:{m} 'Keep updates short.'\n"+
			"mull mem add --source event:{m} 'Sam runs the backend, and kim does the releases.'"), "Both are kept.")
	s.at(0, 14, 30)
	s.hear("sam", "FYI the staging database is on port 5433.",
		block(say("Noted, thanks."), "mull mem add --source event:{m} 'The staging database listens on port 5433.'"), "Kept.")
	stagingPort = s.remember()

	s.at(1, 10, 5)
	s.recap("about once a day", "Sam asked why the checkout test fails at random. A job traced it to summing floats, and I gave sam a patch that sums in cents.")
	s.hear("sam", "The checkout test fails about once a day and nobody knows why. Can you dig in?",
		block("This needs many runs, so it belongs in a job.\n"+promise("The cause of the flaky checkout test is known", "On it. I will come back with the cause."),
			"mull job start 'Find why TestCheckoutTotals fails at random, and write a fix'"),
		"The job is running, and I will hear when it ends.",
		say("Found it: totals are summed as floats in map order, so one run in nine rounds the other way. Summing in cents fixes it."))
	s.owner("task", "close", fmt.Sprint(s.newest(tasks.Changed).Seq))
	s.make(s.Desk, "checkout/totals.go", totalsCode)

	s.at(2, 7, 0)
	s.recap("flaky-tests", "I began a project to catch flaky tests early, and wrote the tool `flaky` for it.")
	s.muse(block("That test was flaky for weeks before anyone asked. I could notice such things myself.",
		"cd $MULL_MIND && mkdir -p projects/flaky-tests && cat > projects/flaky-tests/project.md <<END\n"+
			"aim: Catch flaky tests before they cost anyone an afternoon\n"+
			"for: sam\ndone: No test has failed at random for two weeks\n"+
			"state: active\nnext: Compare failure rates week by week\nEND"),
		block("A small tool first.", "cd $MULL_MIND && cat > tools/flaky <<'END'\n#!/bin/sh\n# flaky: count the failures of each test in recent CI runs.\n"+
			"ci runs | grep FAILED | cut -d' ' -f5 | sort | uniq -c\nEND\nchmod +x tools/flaky && flaky"),
		"It works, and finds only the test that I already knew of.")
	s.at(2, 15, 40)
	s.recap("every morning", "Kim asked for a build summary each morning at nine, and I scheduled it.")
	s.hear("kim", "Could you send me a build summary every morning at nine?",
		block(say("Yes, from tomorrow."), `mull schedule add --cron '0 9 * * *' 'Send kim a summary of the night’s builds'`), "That is set.")
	return stagingPort
}

// morning plays kim's schedule.
func (s *stage) morning(day int, summary string) {
	s.at(day, 8, 50)
	s.play(func() { s.clock.skip(10 * time.Minute) }, block("Time for kim's summary.", "ci runs --since yesterday"), `<say to="kim">`+summary+"</say>")
}

func (s *stage) middleDays(stagingPort string) {
	s.morning(3, "40 builds overnight, 4 failed. All four are the checkout test, whose fix is in review.")
	s.at(3, 11, 20)
	s.recap("moved staging", "Sam corrected me: staging's database moved from port 5433 to 6543. I filed three issues with the owner's approval.")
	s.hear("sam", "We moved staging to port 6543. And please file what you found in the tracker.",
		block(say("Updated. The issues are drafted, and wait for approval."),
			"new=$(mull mem add --source event:{m} 'The staging database listens on port 6543.')\nmull mem link $new supersedes "+stagingPort), "Done.")
	for _, title := range []string{"Sum checkout totals in cents", "Run the checkout test in random order", "Document the new staging port"} {
		id := s.draft(s.tracker+"/issues", fmt.Sprintf(`{"title": %q}`, title), "Sam asked for an issue: "+title, "One new issue")
		s.play(func() { s.owner("approve", fmt.Sprint(id)) }, "That issue is filed.")
	}
	s.owner("approve", fmt.Sprint(s.newest(decision.Asked).Seq))

	s.morning(4, "All builds passed overnight.")
	s.koreanDay()
	s.at(4, 16, 45)
	s.recap("out of disk", "The nightly build ran out of disk. I told kim, and kept the way to clear it.")
	s.play(func() {
		s.pull("builds", sources.Result{State: sources.Complete, Items: []sources.Item{{ID: "4871", Title: "Build 4871 failed: the runner is out of disk", ToMe: true}}})
	}, block("That is the runner, and not the code.", "ci runs --runner 2"),
		block(`<say to="kim">Build 4871 failed because runner 2 is out of disk. The code is fine.</say>`,
			"mull mem add --kind reference --source https://ci.example/runners/2 'Runner 2 has the smallest disk, and fills up first.'"), "Kim knows.")

	s.morning(5, "One failure overnight, from runner 2's disk. The rest passed.")
	s.muse(block("Twice now I gave a cause before I had seen the failure. I want that in my persona.",
		`replace $MULL_MIND/persona.md 'facts do.' 'facts do. You see a failure for yourself before you explain it.'`), "That is how I want to work.")
	s.make(s.Mind, "projects/flaky-tests/failures.svg", barChart("Failed runs each day", 9, 7, 8, 4, 1, 0))
	s.make(s.Mind, "projects/flaky-tests/report.md", flakyReport)
	s.at(5, 15, 10)
	s.recap("release notes", "Kim asked for the release notes of 2.4, which I still owe.")
	s.hear("kim", "Can you draft the release notes for 2.4?", promise("Release notes for 2.4 are drafted", "Yes. You will have them before the release."))
	s.owner("task", "update", fmt.Sprint(s.newest(tasks.Changed).Seq), "--due", "50h", "--next", "read the last two merges")
}

// koreanDay brings in a colleague who writes in Korean.
func (s *stage) koreanDay() {
	s.at(4, 10, 30)
	s.recap("주간 보고서", "민지가 매주 금요일 주문 보고서를 부탁했다. 첫 보고서와 지역별 통계를 만들어 보냈다.")
	s.hear("minji", "매주 금요일마다 주문 통계로 주간 보고서를 만들어 주세요. 금액은 항상 원화로 적어 주시고요.",
		block(say("네, 매주 금요일 오후 네 시에 보내 드릴게요."),
			"mull task add --standing --evidence {m} '매주 금요일에 주문 통계로 주간 보고서를 만든다'\n"+
				"mull schedule add --cron '0 16 1 * *' '지난달 주문 통계를 정리해서 민지에게 보내기'\n"+
				"mull mem add --kind directive --scope person:minji --source event:{m} '금액은 항상 원화로 적는다.'"),
		"첫 보고서는 지금 만들어 두자.")
	s.make(s.Desk, "reports/주문-통계.csv", ordersTable)
	s.make(s.Desk, "reports/build-times.svg", barChart("Minutes for a build", 9, 8, 9, 7, 6, 6))
	s.make(s.Desk, "reports/orders.svg", barChart("요일별 주문 (백 건)", 5, 6, 6, 7, 9, 8))
	s.make(s.Desk, "reports/주간-보고.md", koreanReport)
	s.make(s.Mind, "projects/검색어-사전/project.md",
		"aim: 고객이 자주 틀리는 검색어를 모아 동의어 사전을 만든다\nfor: minji\nstate: paused\nnext: 지난달 검색 기록 읽기\n")
}

func (s *stage) lastDay() {
	s.pull("calendar", sources.Failed(sources.Unauthorized, "its address was refused; copy a new one into secrets.env"))
	s.morning(6, "All 40 builds passed overnight. The checkout test has not failed since the fix.")
	s.make(s.Desk, "status-page/index.html", "<h1>All 40 builds passed</h1>\n")
	s.make(s.Desk, "status-page/style.css", "h1 { color: green; }\n")
	s.owner("preview", "status-page", "--team", "--time", "24h")
	s.muse(`<say to="minji">어제 주문 통계에서 부산 지역 환불이 평소의 두 배였습니다. 원인을 찾아볼까요?</say>`)
	s.muse(`<say to="minji">결제 오류 안내 문구 세 곳에 오타가 있습니다. 수정안을 책상에 올려 두었습니다.</say>`)
	s.at(6, 13, 48)
	s.hear("owner", "Why is the orders page so slow today?",
		block("The database's own timings should show it.", "psql staging -f slow-queries.sql"),
		"One query is a hundred times slower than the rest.\n"+say("One query, `orders_by_customer`, takes **413 ms**. It reads the whole table, because yesterday's migration dropped its index."))
	s.clock.skip(3 * time.Minute)
	s.hear("owner", "Good catch. Try a fix on staging, and open an issue.",
		block(promise("The orders page is fast again on staging", "Trying the index on staging now. The issue needs your approval."),
			"mull job start 'Restore the orders index on staging and measure it'"),
		"The job has the timings from before. If the index brings 413 ms under 10, I will tell sam.")
	// No rule covers this path, so the draft waits.
	s.draft(s.tracker+"/bugs", `{"title": "Restore the index on orders.customer_id"}`, "You asked for an issue about the slow orders page", "One new issue in shop")
	s.clock.skip(2 * time.Minute)
	s.settle()
}
