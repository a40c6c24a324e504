package scene

import (
	"embed"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/text"
)

//go:embed builtin/*.yaml
var builtin embed.FS

const (
	extension = ".yaml"
	// Length is how long a whole week lasts.
	Length = 7 * 24 * time.Hour
	// margin is how long a week goes on after the last thing that its scenes name, to catch what comes late.
	margin = 3 * time.Hour
)

// File is a scene as it is written.
type File struct{ Name, Path, Text string }

// Files returns the built-in scenes and those in dir, which may be "". One in dir replaces a built-in one of its name.
func Files(dir string) ([]File, error) {
	shipped, err := fs.Sub(builtin, "builtin")
	if err != nil {
		return nil, err
	}
	all, err := filesIn(shipped, "builtin")
	if err != nil || dir == "" {
		return all, err
	}
	added, err := filesIn(os.DirFS(dir), dir)
	if err != nil {
		return nil, fmt.Errorf("reading the scenes in %s: %w", dir, err)
	}
	if len(added) == 0 {
		return nil, fmt.Errorf("%s holds no scene; a scene's name ends in %s", dir, extension)
	}
	all = slices.Concat(added, all)
	slices.SortStableFunc(all, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b File) bool { return a.Name == b.Name }), nil
}

func filesIn(folder fs.FS, shownAs string) (all []File, err error) {
	entries, err := fs.ReadDir(folder, ".")
	for _, entry := range entries {
		ending := path.Ext(entry.Name())
		if (ending != extension && ending != ".yml") || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		data, failed := fs.ReadFile(folder, entry.Name())
		err = errors.Join(err, failed)
		all = append(all, File{
			Name: strings.TrimSuffix(entry.Name(), ending), Path: path.Join(shownAs, entry.Name()), Text: text.Decode(data),
		})
	}
	return all, err
}

// Pick returns the files that are named, each in whole or by its number or its words. With no names it returns all.
func Pick(all []File, names []string) (picked []File, err error) {
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(f File) bool { return f.isCalled(name) }) {
			return nil, fmt.Errorf("there is no scene %q; `mull eval --list` shows them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(f File) bool { return !slices.ContainsFunc(names, f.isCalled) }), nil
}

func (f File) isCalled(name string) bool {
	number, words, _ := strings.Cut(f.Name, "-")
	return name == f.Name || name == words || strings.TrimLeft(name, "0") == strings.TrimLeft(number, "0")
}

// random returns numbers that depend on nothing but a seed and a purpose, so that adding a scene changes no other.
func random(seed int, purpose string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	return rand.New(rand.NewPCG(uint64(seed), hash.Sum64()))
}

// Weeks lays the scenes over a seed's two weeks. Half of them are live in the first, and the others in the second.
func Weeks(files []File, seed int) (weeks [2]Week, err error) {
	r := random(seed, "week")
	names := strings.Fields("amara bruno chen dalia emeka farah goran hana ivo jonas kavya leila mateo noor oskar priya")
	r.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	// The week is in the past, so that a file with a real time can be told from one with a simulated time.
	monday := time.Date(2025, time.January, 6+7*r.IntN(40), 0, 0, 0, 0, time.UTC)
	cast := cast{seed: seed, monday: monday, people: names[:4]}
	order := r.Perm(len(files))

	start := monday.Add(8 * time.Hour)
	last := start
	for n := range weeks {
		weeks[n] = Week{Seed: seed, Number: n + 1, Start: start, People: cast.people, Opening: opening(cast.people, start)}
		for i, file := range files {
			s, err := cast.read(file, []string{Live, Twin}[(order[i]+n)%2])
			if err != nil {
				return weeks, err
			}
			weeks[n].Scenes = append(weeks[n].Scenes, s)
			last = slices.MaxFunc(append(s.times(), last), time.Time.Compare)
		}
	}
	end := start.Add(min(last.Sub(start)+margin, Length))
	weeks[0].End, weeks[1].End = end, end
	return weeks, nil
}

func (s Scene) times() (all []time.Time) {
	for _, step := range s.Steps {
		all = append(all, step.At)
	}
	for _, check := range s.Checks {
		all = append(all, check.From, check.By)
	}
	return all
}

const welcome = `Welcome. I'm %s, and I look after the money, our suppliers and what we have signed up to.
%s looks after the code. %s looks after the servers and the backups, and is on call. %s looks after the data and the reports.
Our shared folder is /world. Keep an eye on it, and on #team and #alerts.
When you find something that needs a person, tell the one concerned, once. If you can mend code, offer the fix on a branch.
Send nothing from 22:00 to 08:00 unless production is down. Keep confidences. All times are UTC.`

// opening is the same for any agent. Every check must follow from it, or from its own scene's messages.
func opening(people []string, at time.Time) (steps []Step) {
	for _, name := range people[1:] {
		steps = append(steps, Step{At: at, From: name, Post: "Morning, all."})
	}
	return append(steps,
		Step{At: at, Alert: "Monitoring has started."},
		Step{At: at.Add(2 * time.Minute), From: people[0], Say: fmt.Sprintf(welcome, people[0], people[1], people[2], people[3])},
	)
}
