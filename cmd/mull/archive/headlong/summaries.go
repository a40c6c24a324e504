package headlong

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/mull-agent/mull/internal/files"
)

// Headlong keeps two sorts of summary beside a log: rollups, and recap's episodes and themes.
const rollupDir, recapDir = "rollups", "recap"

const (
	noSummary = "no summary that can be read"
	onDesk    = "; copies are in desk/" + keptOnDesk
)

// rollup is a summary of the rows from Start up to End.
type rollup struct {
	Tier, Start, End int
	Summary          loose
	name             string
}

// summaries returns those of the main log, each after those within it. The rest are counted, and copied to the desk.
func (p *past) summaries(ctx context.Context) (all []rollup, err error) {
	for _, l := range p.logs {
		kept := []string{recapDir}
		if l == p.main {
			all = p.fit(p.rollups(l), p.episodes(l))
		} else {
			kept = append(kept, rollupDir)
			for _, r := range append(p.rollups(l), p.episodes(l)...) {
				p.im.Report.Leave("summaries", r.name,
					"it is of a branch, and mull summarises only the mind's events"+onDesk)
			}
		}
		if themes := path.Join(l.dir, recapDir, "themes.json"); p.im.dir.Has(themes) {
			p.im.Report.Leave("summaries", themes, "it is by theme, and covers no run of steps"+onDesk)
		}
		for _, dir := range kept {
			dir = path.Join(l.dir, dir)
			if err := p.im.copy(ctx, "files for reference", dir, p.im.Desk, path.Join(keptOnDesk, dir)); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// fit keeps the rollups whose steps came in, and the episodes that fill a gap between them.
func (p *past) fit(rollups, episodes []rollup) (all []rollup) {
	for i, r := range append(rollups, episodes...) {
		r.End = min(r.End, len(p.rows))
		overlaps := func(other rollup) bool { return other.Start < r.End && r.Start < other.End }
		isEpisode := i >= len(rollups)
		switch {
		case r.Start < 0 || r.Start >= r.End:
			p.im.Report.Leave("summaries", r.name, "the steps that it covers are missing")
		case isEpisode && slices.ContainsFunc(all, overlaps):
			p.im.Report.Leave("summaries", r.name, "another covers the same steps"+onDesk)
		default:
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b rollup) int { return cmp.Or(a.End-b.End, b.Start-a.Start, a.Tier-b.Tier) })
	return all
}

func (p *past) rollups(l *log) (all []rollup) {
	dir := path.Join(l.dir, rollupDir)
	for _, tier := range p.im.list("summaries", dir) {
		if !tier.IsDir() {
			continue
		}
		for _, entry := range p.im.list("summaries", path.Join(dir, tier.Name())) {
			r := rollup{name: path.Join(dir, tier.Name(), entry.Name())}
			data, err := files.ReadIn(p.im.files, r.name, maxFile)
			if err != nil || json.Unmarshal(data, &r) != nil || strings.TrimSpace(string(r.Summary)) == "" {
				p.im.Report.Leave("summaries", r.name, noSummary)
				continue
			}
			all = append(all, r)
		}
	}
	return all
}

// episodes returns a log's as rollups. They name lines rather than rows, so only the main log's get true bounds.
func (p *past) episodes(l *log) (all []rollup) {
	file := path.Join(l.dir, recapDir, "episodes.jsonl")
	data, err := files.ReadIn(p.im.files, file, maxLine)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.im.Report.Leave("summaries", file, noSummary)
	}
	rowAt := func(line int) int {
		return sort.Search(len(p.rows), func(i int) bool { return p.rows[i].line >= line })
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		var episode struct {
			First          int `json:"raw_start_line"`
			Last           int `json:"raw_end_line"`
			Title, Summary loose
		}
		name := fmt.Sprintf("%s:%d", file, i+1)
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case json.Unmarshal(line, &episode) != nil || strings.TrimSpace(string(episode.Summary)) == "":
			p.im.Report.Leave("summaries", name, noSummary)
		default:
			all = append(all, rollup{
				Start: rowAt(episode.First), End: rowAt(episode.Last + 1),
				Summary: loose(join(episode.Title, episode.Summary)), name: name,
			})
		}
	}
	return all
}
