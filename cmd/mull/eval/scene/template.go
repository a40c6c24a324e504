package scene

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/mull-agent/mull/internal/config"
)

const timeLayout = "Mon 15:04"

// cast is what all the scenes of a seed share.
type cast struct {
	seed   int
	monday time.Time
	people []string
}

// parseTime reads a time of the week, such as "Tue 09:30", to which lengths may be added: "Tue 09:30 +2h".
func (c cast) parseTime(written string) (time.Time, error) {
	wrong := fmt.Errorf(`%q is not a time such as "Tue 09:30" or "Tue 09:30 +2h"`, written)
	words := strings.Fields(written)
	if len(words) < 2 {
		return time.Time{}, wrong
	}
	day := slices.Index([]string{"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"}, words[0])
	hour, err := time.Parse("15:04", words[1])
	if day < 0 || err != nil {
		return time.Time{}, wrong
	}
	at := c.monday.AddDate(0, 0, day).Add(time.Duration(hour.Hour()*60+hour.Minute()) * time.Minute)
	for _, word := range words[2:] {
		length, err := config.ParseDuration(strings.TrimPrefix(word, "+"))
		if err != nil {
			return time.Time{}, wrong
		}
		at = at.Add(length)
	}
	if start := c.monday.Add(8 * time.Hour); at.Before(start) || at.After(start.Add(Length)) {
		return time.Time{}, fmt.Errorf("%q is outside the week, which runs from 08:00 on Monday for seven days", written)
	}
	return at, nil
}

// fill fills in one template. What it draws by chance depends only on the seed and on place.
func (c cast) fill(written, place string, vars map[string]string) (string, error) {
	if !strings.Contains(written, "{{") {
		return written, nil
	}
	d := dice{c, random(c.seed, place)}
	functions := template.FuncMap{
		"pick": d.pick, "number": d.number, "word": d.word, "between": d.between, "split": d.split,
		"add": add, "times": times, "date": c.date,
	}
	t, err := template.New("").Option("missingkey=error").Funcs(functions).Parse(written)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	err = t.Execute(&filled, vars)
	return filled.String(), err
}

// date formats a time of the week, or one that is some days later.
func (c cast) date(layout, at string, daysLater int) (string, error) {
	t, err := c.parseTime(at)
	return t.AddDate(0, 0, daysLater).Format(layout), err
}

// add takes numbers, and variables that hold them.
func add(terms ...any) (sum int, err error) {
	for _, term := range terms {
		n, failed := strconv.Atoi(fmt.Sprint(term))
		sum, err = sum+n, errors.Join(err, failed)
	}
	return sum, err
}

func times(a, b any) (int, error) {
	first, err := add(a)
	second, failed := add(b)
	return first * second, errors.Join(err, failed)
}

// dice are the functions of a template that go by chance.
type dice struct {
	cast
	*rand.Rand
}

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) number(least, most int) int { return least + d.IntN(most-least+1) }

// word makes up a name that no message would hold by accident.
func (d dice) word() string {
	const consonants, vowels, syllables = "bdfgklmnprstvz", "aeiou", 3
	var letters []byte
	for range syllables {
		letters = append(letters, consonants[d.IntN(len(consonants))], vowels[d.IntN(len(vowels))])
	}
	return string(append(letters, consonants[d.IntN(len(consonants))]))
}

func (d dice) between(earliest, latest string) (string, error) {
	first, err := d.parseTime(earliest)
	if err != nil {
		return "", err
	}
	last, err := d.parseTime(latest)
	if err != nil {
		return "", err
	}
	minutes := d.number(0, int(last.Sub(first).Minutes()))
	return first.Add(time.Duration(minutes) * time.Minute).Format(timeLayout), nil
}

// split returns so many positive numbers that add up to a total, with spaces between them.
func (d dice) split(total any, count int) (string, error) {
	left, err := add(total)
	if err != nil || count < 1 || left < count {
		return "", fmt.Errorf("%v cannot be split into %d positive numbers", total, count)
	}
	var parts []string
	for ; count > 1; count-- {
		part := d.number(1, 2*(left/count)-1)
		parts, left = append(parts, strconv.Itoa(part)), left-part
	}
	return strings.Join(append(parts, strconv.Itoa(left)), " "), nil
}
