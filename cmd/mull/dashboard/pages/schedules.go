package pages

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/schedules"
)

// The ways in which the form can say when. It cannot say every cron line, so one of those may be left as it is.
const (
	once     = "once"
	weekly   = "weekly"
	monthly  = "monthly"
	interval = "interval"
	asItIs   = "same"
)

const clockLayout = "15:04"

type scheduleForm struct {
	// ID is 0 for a new schedule.
	ID                                  int64
	Kinds, People, Repeats, Days, Units []option
}

func (v *request) scheduleInPath() (schedules.Schedule, error) {
	id, err := v.id("id")
	if err != nil {
		return schedules.Schedule{}, err
	}
	s, err := v.home.Schedules.Get(id)
	if errors.Is(err, schedules.ErrEnded) {
		return s, notFoundError{err}
	}
	return s, err
}

func (v *request) scheduleForm() (_ any, err error) {
	s := schedules.Schedule{Kind: schedules.Note}
	s.Zone = v.home.Schedules.UsualZone(event.Owner, event.Owner)
	if v.r.PathValue("id") != "" {
		if s, err = v.scheduleInPath(); err != nil {
			return nil, err
		}
	}
	f := scheduleForm{
		ID: s.ID, People: v.members(),
		Kinds: []option{
			{schedules.Note, "Have " + v.Name + " do it"},
			{schedules.Remind, "Send it as a reminder"},
			{schedules.Command, "Run it as a script"},
		},
		Repeats: []option{
			{weekly, "On days of the week"}, {monthly, "Once a month"},
			{interval, "At an interval"}, {once, "Only once"},
		},
		Days: []option{
			{"1", "Mon"}, {"2", "Tue"}, {"3", "Wed"}, {"4", "Thu"}, {"5", "Fri"}, {"6", "Sat"}, {"0", "Sun"},
		},
		Units: []option{{"60", "minutes"}, {"3600", "hours"}, {"86400", "days"}},
	}
	if s.To != "" && !slices.ContainsFunc(f.People, func(o option) bool { return o.Value == s.To }) {
		f.People = append(f.People, option{s.To, s.To})
	}
	values := v.fieldsOf(s.When)
	if values.Get("repeat") == asItIs {
		f.Repeats = append(f.Repeats, option{asItIs, "As now: " + s.Describe(v.Zone)})
	}
	values.Set("text", s.Text)
	values.Set("kind", s.Kind)
	values.Set("to", s.To)
	v.fill(values)
	return f, nil
}

// fieldsOf puts a schedule's times into the form's fields. Those that it does not use get likely values.
func (v *request) fieldsOf(w schedules.When) url.Values {
	zone, err := schedules.LoadZone(w.Zone)
	if err != nil {
		zone = v.Zone
	}
	fields := url.Values{
		"repeat": {weekly}, "zone": {w.Zone}, "time": {"09:00"}, "days": {"1", "2", "3", "4", "5"}, "day": {"1"},
		"date": {v.now.In(zone).AddDate(0, 0, 1).Format(time.DateOnly)}, "every": {"1"}, "unit": {"3600"},
	}
	switch {
	case w.Cron != "":
		setCron(fields, w.Cron)
	case w.EverySeconds > 0:
		fields.Set("repeat", asItIs)
		for _, unit := range []int64{60, 3600, 86400} {
			if w.EverySeconds%unit == 0 {
				fields.Set("repeat", interval)
				fields.Set("every", fmt.Sprint(w.EverySeconds/unit))
				fields.Set("unit", fmt.Sprint(unit))
			}
		}
	case !w.At.IsZero():
		fields.Set("repeat", once)
		fields.Set("date", w.At.In(zone).Format(time.DateOnly))
		fields.Set("time", w.At.In(zone).Format(clockLayout))
	}
	return fields
}

// simpleCron matches a line with one time of day, and either one day of the month or some days of the week.
var simpleCron = text.Pattern(`^(\d\d?) (\d\d?) (?:(\d\d?) \* \*|\* \* (\*|[0-7](?:[,-][0-7])*))$`)

func setCron(fields url.Values, line string) {
	found := simpleCron().FindStringSubmatch(line)
	if found == nil {
		fields.Set("repeat", asItIs)
		return
	}
	minute, hour, day, weekdays := found[1], found[2], found[3], found[4]
	fields.Set("time", fmt.Sprintf("%02s:%02s", hour, minute))
	if day != "" {
		fields.Set("repeat", monthly)
		fields.Set("day", day)
		return
	}
	fields.Del("days")
	for span := range strings.SplitSeq(strings.Replace(weekdays, "*", "0-6", 1), ",") {
		from, to := int(span[0]-'0'), int(span[len(span)-1]-'0')
		if from > to { // it runs over the end of the week
			to += 7
		}
		for d := from; d <= to; d++ {
			fields.Add("days", strconv.Itoa(d%7))
		}
	}
}

// typedSchedule reads the form. was holds the times that the form was filled from, if any.
func (v *request) typedSchedule(was schedules.When) (s schedules.Schedule, err error) {
	s = schedules.Schedule{Text: v.field("text"), Kind: v.field("kind")}
	if s.Kind == schedules.Remind {
		s.To = cmp.Or(v.field("to"), event.Owner)
	}
	name := cmp.Or(v.field("zone"), v.home.Schedules.UsualZone(s.To, event.Owner))
	zone, err := schedules.LoadZone(name)
	if err != nil {
		return s, err
	}
	s.When, err = v.typedTimes(was, zone)
	s.Zone = name
	return s, err
}

// typedTimes returns was itself where the form has not changed it, so that an interval keeps its beat.
func (v *request) typedTimes(was schedules.When, zone *time.Location) (w schedules.When, err error) {
	repeat := v.field("repeat")
	if repeat == asItIs {
		return was, nil
	}
	if repeat == interval {
		every, everyErr := strconv.ParseUint(v.field("every"), 10, 16)
		unit, unitErr := strconv.ParseUint(v.field("unit"), 10, 17)
		if w.EverySeconds = int64(every * unit); everyErr != nil || unitErr != nil || w.EverySeconds == 0 {
			return w, errors.New("the interval is a whole number from 1 to 65,535")
		}
		if w.EverySeconds == was.EverySeconds {
			return was, nil
		}
		return w, nil
	}
	clock, err := time.Parse(clockLayout, v.field("time"))
	if err != nil {
		return w, errors.New("give a time of day, such as 09:00")
	}
	switch repeat {
	case once:
		w.At, err = v.typedMoment(was.At, zone)
	case monthly:
		day, notNumber := strconv.Atoi(v.field("day"))
		if notNumber != nil || day < 1 || day > 31 {
			return w, errors.New("give a day of the month, from 1 to 31")
		}
		w.Cron = fmt.Sprintf("%d %d %d * *", clock.Minute(), clock.Hour(), day)
	case weekly:
		days := slices.DeleteFunc(strings.Split("0123456", ""), func(day string) bool {
			return !slices.Contains(v.r.PostForm["days"], day)
		})
		if len(days) == 0 {
			return w, errors.New("tick at least one day of the week")
		}
		w.Cron = fmt.Sprintf("%d %d * * %s", clock.Minute(), clock.Hour(), strings.Join(days, ","))
	default:
		err = errors.New("choose how often it should happen")
	}
	return w, err
}

func (v *request) typedMoment(was time.Time, zone *time.Location) (time.Time, error) {
	at, err := time.ParseInLocation(time.DateOnly+" "+clockLayout, v.field("date")+" "+v.field("time"), zone)
	switch {
	case err != nil || at.Year() > 9998:
		return at, errors.New("give a date, such as " + v.now.In(zone).Format(time.DateOnly))
	case at.Equal(was.Truncate(time.Minute)):
		return was, nil
	case !at.After(v.now):
		return at, errors.New("that time has passed; choose a later one")
	}
	return at, nil
}

func (v *request) addSchedule() error {
	s, err := v.typedSchedule(schedules.When{})
	if err == nil {
		_, err = v.home.Schedules.Add(kernel.TheOwner(), s)
	}
	return err
}

func (v *request) changeSchedule(id int64) error {
	old, err := v.home.Schedules.Get(id)
	if err != nil {
		return err
	}
	s, err := v.typedSchedule(old.When)
	if err == nil {
		_, err = v.home.Schedules.Change(id, s)
	}
	return err
}

// Times says when a schedule happens, in words.
func (s screen) Times(w schedules.When) string {
	return capitalised(text.Line(w.Describe(s.Zone), 160))
}
