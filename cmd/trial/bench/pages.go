package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
)

// site is one home's web app, and what was measured of each of its pages.
type site struct {
	url    string
	client *http.Client
	paths  []string
	times  []samples
	bytes  []int
}

// pages loads every page of a young and an old home in turn.
func (b bench) pages(ctx context.Context) (_ []row, err error) {
	var sites [2]*site
	for i, size := range []int{youngEvents, b.events} {
		var m *trial.Mull
		if m, sites[i], err = b.serving(ctx, size); m != nil {
			defer func() { err = errors.Join(err, m.Close()) }()
		}
		if err != nil {
			return nil, err
		}
	}
	young, old := sites[0], sites[1]
	for range b.rounds * 3 {
		for i := range old.paths {
			if err := errors.Join(young.load(ctx, i), old.load(ctx, i)); err != nil {
				return nil, err
			}
		}
	}
	var largest, slowed int
	var youngMS, oldMS float64
	added := func(i int) float64 { return old.times[i].ms() - young.times[i].ms() }
	for i := range old.paths {
		youngMS, oldMS = youngMS+young.times[i].ms(), oldMS+old.times[i].ms()
		if old.bytes[i] > old.bytes[largest] {
			largest = i
		}
		if added(i) > added(slowed) {
			slowed = i
		}
	}
	sizes, n := fmt.Sprintf("at %d events against %d", b.events, youngEvents), float64(len(old.paths))
	return []row{
		{measure: fmt.Sprintf("The largest page at %d events", b.events), format: "%.0f kB",
			value: float64(old.bytes[largest]) / 1000, must: 300, goal: 100,
			note: fmt.Sprintf("`%s`, uncompressed, with all styles and scripts", old.paths[largest])},
		// A young home's pages are emptier, so a ratio of such short times would measure that.
		{measure: "The most that any page slows " + sizes, format: "%.1f ms", value: added(slowed), must: 16, goal: 1,
			note: fmt.Sprintf("`%s`, %.1f ms against %.1f ms; the mean of %.0f pages is %.1f ms against %.1f ms; "+
				"16 ms is one frame",
				old.paths[slowed], old.times[slowed].ms(), young.times[slowed].ms(), n, oldMS/n, youngMS/n)},
	}, nil
}

// serving starts a home of this age, with its web app. The caller closes the home, if there is one.
func (b bench) serving(ctx context.Context, events int) (m *trial.Mull, s *site, err error) {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	s = &site{url: "http://" + free.Addr().String()}
	m, err = b.aged(ctx, events, fmt.Sprintf("[web]\nlisten = %q\n", free.Addr()))
	if err = errors.Join(err, free.Close()); err != nil {
		return m, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := new(timings).warm(ctx, m); err != nil {
		return m, nil, err
	}
	pairErr := s.pair(ctx, m)
	job, jobErr := m.Run(ctx, "job", "start", "-c", "true")
	said, saidErr := m.Events(ctx, "-n", "1", "--type", event.Say)
	summary, summaryErr := m.Events(ctx, "-n", "1", "--type", "summary")
	if err := errors.Join(pairErr, jobErr, saidErr, summaryErr); err != nil {
		return m, nil, err
	}
	fact, err := m.Run(ctx, "mem", "add", "--source", fmt.Sprint("event:", said[0].Re[0]), "Someone wrote.")
	s.paths = []string{
		"/", "/chat", "/api/events?chat", "/tasks", "/stream", "/stream?show=talk", "/stream?show=problems",
		"/stream?person=p1", "/stream?q=beda",
		"/stream?first=1&last=400", fmt.Sprint("/stream/events/", said[0].Seq), "/stream/timeline",
		fmt.Sprint("/stream/timeline/", summary[0].Seq),
		"/stream/jobs", "/stream/jobs/" + strings.TrimSpace(string(job)), "/mind",
		"/mind/memories/" + strings.TrimSpace(string(fact)),
		"/mind/abilities", "/mind/files/persona.md", "/mind/projects", "/mind/changes", "/mind/changes/c1",
		"/control", "/control?days=90", "/control/work", "/control/approvals", "/control/people",
		"/desk", "/desk/files/many", "/desk/files/report.md", "/desk/files/table.csv", "/desk/files/code.go",
		"/desk/previews", "/mind/projects/tides", "/mind/files/", "/mind/edit/persona.md", "/mind/new",
		"/mind/remember", "/mind/correct/" + strings.TrimSpace(string(fact)),
		"/control/schedules/new", "/control/orders/new", "/control/devices/pair", "/control/settings",
	}
	err = errors.Join(err, fillDesk(m))
	s.times, s.bytes = make([]samples, len(s.paths)), make([]int, len(s.paths))
	return m, s, err
}

// fillDesk gives a home a project, a folder and files that each fill more than one page.
func fillDesk(m *trial.Mull) (err error) {
	const times = 5000
	report := strings.Repeat("## High water\n\nIt came at **noon**, as the [table](table.csv) says.\n\n", times)
	contents := map[string]string{
		"desk/report.md":                 report,
		"desk/table.csv":                 strings.Repeat("Monday,Dover,4.2,0.8,\"calm, then rain\"\n", times),
		"desk/code.go":                   strings.Repeat("\tif height > limit && !warned { warn(\"high\") }\n", times),
		"mind/projects/tides/project.md": "aim: Chart the tides\nstate: done\n",
		"mind/projects/tides/report.md":  report,
	}
	for n := range 200 {
		contents[fmt.Sprintf("desk/many/day-%d.txt", n)] = "calm\n"
	}
	for name, content := range contents {
		err = errors.Join(err, files.Folder(m.Home).Write(name, strings.NewReader(content), 0o644))
	}
	return err
}

// pair pairs as a browser does. It follows no redirect, lest the pairing page be measured in another's place.
func (s *site) pair(ctx context.Context, m *trial.Mull) error {
	jar, jarErr := cookiejar.New(nil)
	s.client = &http.Client{
		Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	link, err := m.Run(ctx, "open")
	if err = errors.Join(jarErr, err); err != nil {
		return err
	}
	_, code, _ := strings.Cut(strings.TrimSpace(string(link)), "#")
	response, err := s.client.PostForm(s.url+"/pair", url.Values{"code": {code}})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (s *site) load(ctx context.Context, i int) error {
	began := time.Now()
	page, err := s.get(ctx, s.paths[i])
	if s.times[i] = append(s.times[i], time.Since(began)); err != nil || s.bytes[i] > 0 {
		return err
	}
	s.bytes[i], err = s.weigh(ctx, page, map[string]bool{}, "")
	return err
}

// weigh adds to a text's size that of the static files that it names, and of the modules that those import from dir.
func (s *site) weigh(ctx context.Context, text string, seen map[string]bool, dir string) (int, error) {
	size := len(text)
	asset := regexp.MustCompile(`(?:href|src)="(/static/[^"]+)"|from "\./([^"]+)"`)
	for _, found := range asset.FindAllStringSubmatch(text, -1) {
		path := found[1]
		if path == "" {
			path = dir + found[2]
		}
		if seen[path] {
			continue
		}
		seen[path] = true
		asset, err := s.get(ctx, path)
		if err != nil {
			return 0, err
		}
		more, err := s.weigh(ctx, asset, seen, path[:strings.LastIndex(path, "/")+1])
		if size += more; err != nil {
			return 0, err
		}
	}
	return size, nil
}

func (s *site) get(ctx context.Context, path string) (string, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return "", err
	}
	response, err := s.client.Do(r)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %.2000s", path, response.Status, body)
	}
	return string(body), errors.Join(err, response.Body.Close())
}
