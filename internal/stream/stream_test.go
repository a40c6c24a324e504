package stream_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

const (
	first        = "000000000001.jsonl"
	smallSegment = 900
)

var large = strings.Repeat("large ", 5500)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, fsys stream.FS) *stream.Stream {
	t.Helper()
	s := unrestored(t, fsys)
	must(t, s.Restore(stream.Snapshot{}, nil))
	return s
}

// unrestored is open for a test that adds a fold.
func unrestored(t testing.TB, fsys stream.FS) *stream.Stream {
	t.Helper()
	s, err := stream.Open(stream.Options{FS: fsys, Clock: clock.System{}, SegmentBytes: smallSegment})
	must(t, err)
	return s
}

func thoughts(texts ...string) (events []event.Event) {
	for _, text := range texts {
		events = append(events, event.Event{Type: event.Thought, Text: text})
	}
	return events
}

func all(t testing.TB, s *stream.Stream) (events []event.Event) {
	t.Helper()
	for e, err := range s.Scan(1) {
		must(t, err)
		events = append(events, e)
	}
	return events
}

func whole(t testing.TB, fsys stream.FS) stream.Report {
	t.Helper()
	report, err := stream.Verify(fsys)
	if must(t, err); len(report.Damage) > 0 {
		t.Fatal(report.Damage[0])
	}
	return report
}

func filled(t testing.TB, n int) *streamtest.Disk {
	disk := streamtest.New()
	s := open(t, disk)
	for i := range n {
		must(t, s.Record(thoughts(fmt.Sprint("thought ", i+1))...))
	}
	return disk
}

func TestEveryEventIsFoundOnARealDisk(t *testing.T) {
	opts := stream.Options{FS: stream.Dir(t.TempDir() + "/stream"), Clock: clock.System{}, SegmentBytes: 100 << 10}
	s, err := stream.Open(opts)
	must(t, err)
	var texts []string
	for i := range 300 {
		if texts = append(texts, strings.Repeat("é", i*i%97*i%19000)); i%30 == 29 {
			must(t, s.Record(thoughts(texts[i-29:]...)...))
		}
	}
	must(t, s.Close())
	s, err = stream.Open(opts)
	must(t, err)
	events := all(t, s)
	for i, e := range events {
		got, err := s.Get(int64(i + 1))
		if must(t, err); e.Seq != got.Seq || e.Text != texts[i] || got.Text != e.Text {
			t.Fatalf("event %d came back as %d", i+1, e.Seq)
		}
	}
	if must(t, s.Close()); len(events) != len(texts) {
		t.Errorf("reading stopped at %d", len(events))
	}
}

func TestAMissingLastSegmentIsDamageToWhoeverSawItsEvents(t *testing.T) {
	disk := streamtest.New()
	opts := stream.Options{FS: disk, Clock: clock.System{}}
	s, err := stream.Open(opts)
	must(t, err)
	must(t, s.Record(thoughts(slices.Repeat([]string{large[:30_000]}, 75)...)...))
	must(t, s.Record(thoughts("in the", "second segment")...))
	for _, name := range []string{"000000000076.jsonl", first} {
		must(t, errors.Join(disk.Remove(name), disk.SyncDir(".")))
		s, err = stream.Open(opts)
		must(t, err)
		if damage, ok := errors.AsType[*stream.Damage](s.Expect(77)); !ok || damage.Segment != name {
			t.Errorf("opened without %s: %v", name, damage)
		}
		copied := disk.Reboot(streamtest.Drop, 0)
		report, err := stream.Repair(copied, 77, clock.System{}.Now())
		if must(t, err); len(report.Damage) != 1 || report.Damage[0].Segment != name || open(t, copied).Last() != 77 {
			t.Errorf("repaired without %s: %+v", name, report)
		}
		whole(t, copied)
		must(t, s.Close())
	}
}

func TestAStreamThatIsShorterThanItWasSaysSo(t *testing.T) {
	s, err := stream.Open(stream.Options{FS: filled(t, 2), Clock: clock.System{}})
	must(t, err)
	must(t, errors.Join(s.Expect(5), s.Restore(stream.Snapshot{}, nil)))
	if e, err := s.Get(3); err != nil || e.To != event.Owner || !strings.Contains(e.Text, "ends at event 2, but the index had seen 5") {
		t.Errorf("%q, %v", e.Text, err)
	}
}

func TestDamageAtAnyByteIsNamedAndRepaired(t *testing.T) {
	sound := filled(t, 9)
	content := sound.Files()[first]
	for at := range content {
		disk, damaged := sound.Reboot(streamtest.Drop, 0), bytes.Clone(content)
		damaged[at] = 1
		disk.Put(first, damaged)
		report, err := stream.Verify(disk)
		if must(t, err); len(report.Damage) == 0 || report.Damage[0].Segment != first || report.Damage[0].Line != 1+bytes.Count(content[:at], []byte("\n")) {
			t.Fatalf("byte %d: %+v", at, report.Damage)
		}
		s, err := stream.Open(stream.Options{FS: disk, Clock: clock.System{}})
		must(t, err)
		if _, met := errors.AsType[*stream.Damage](s.Restore(stream.Snapshot{}, nil)); !met && at > bytes.IndexByte(content, '\n') {
			t.Fatalf("byte %d: a reader skipped the damage", at)
		}
		report, err = stream.Repair(disk, 0, clock.System{}.Now())
		if must(t, err); report.Lost > 1 || !bytes.Equal(disk.Files()[strings.TrimPrefix(report.Copies[0], "stream/")], damaged) {
			t.Fatalf("byte %d: %+v", at, report)
		}
		if must(t, open(t, disk).Record(thoughts("next")...)); whole(t, disk).Events != 10 {
			t.Fatalf("byte %d: seqs moved", at)
		}
	}
}

func TestAnAlteredLastEventIsDamageAndNotATornTail(t *testing.T) {
	disk := filled(t, 2)
	disk.Put(first, bytes.Replace(disk.Files()[first], []byte("thought 2"), []byte("thought 7"), 1))
	_, err := stream.Open(stream.Options{FS: disk, Clock: clock.System{}})
	if _, damaged := errors.AsType[*stream.Damage](err); !damaged {
		t.Errorf("open: %v", err)
	}
	report, err := stream.Repair(disk, 0, clock.System{}.Now())
	if must(t, err); len(report.Damage) != 1 || report.Damage[0].Seq != 2 || whole(t, disk).Lost != 1 {
		t.Errorf("%+v", report)
	}
}

func TestRepairMendsLinesThatAreDroppedRepeatedOrMoved(t *testing.T) {
	sound := streamtest.New()
	s, err := stream.Open(stream.Options{FS: sound, Clock: clock.System{}})
	must(t, err)
	must(t, errors.Join(s.Record(thoughts("a")...), s.Record(thoughts("b", "c", "d")...), s.Record(thoughts("e")...), s.Record(thoughts("f", "g")...)))
	lines := bytes.SplitAfter(sound.Files()[first], []byte("\n"))
	for seed := range uint64(500) {
		dice, mixed := rand.New(rand.NewPCG(seed, 0)), slices.Clone(lines)
		for range 1 + dice.IntN(3) {
			mixed[dice.IntN(len(lines))] = lines[dice.IntN(len(lines))]
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { repairs(t, bytes.Join(mixed, nil)) })
	}
}

func TestAMissingSegmentOrBlobIsNamedAndRepaired(t *testing.T) {
	sound := filled(t, 9)
	must(t, open(t, sound).Record(thoughts(large, "and", "more", "after", "it")...))
	must(t, open(t, sound).Record(thoughts("last")...))
	for name := range sound.Files() {
		if name == "000000000015.jsonl" {
			continue // only the index can tell that the last is missing
		}
		disk := sound.Reboot(streamtest.Drop, 0)
		must(t, disk.Remove(name))
		report, err := stream.Repair(disk, 0, clock.System{}.Now())
		if must(t, err); len(report.Damage) == 0 {
			t.Errorf("the loss of %s went unnoticed", name)
		}
		if whole(t, disk); len(all(t, open(t, disk))) != 15 {
			t.Errorf("without %s, seqs moved", name)
		}
	}
}

func TestAPackedSegmentIsReadErasedAndRepairedLikeAPlainOne(t *testing.T) {
	disk := filled(t, 40)
	s := open(t, disk)
	_, err := s.Compress()
	must(t, err)
	for _, want := range []string{"thought 2", "erased 1", "erased 2"} {
		if want != "thought 2" {
			must(t, s.Erase(map[int64]string{2: want}))
		}
		if e, err := s.Get(2); err != nil || e.Text != want {
			t.Fatalf("got %q, want %q: %v", e.Text, want, err)
		}
	}
	packed := disk.Files()[first+".gz"]
	disk.Put(first+".gz", packed[:len(packed)/2])
	report, err := stream.Repair(disk, 0, clock.System{}.Now())
	if must(t, err); report.Lost == 0 || whole(t, disk).Events != 40 {
		t.Errorf("%+v", report)
	}
}

func TestASegmentTooLargeToUnpackStaysPlain(t *testing.T) {
	disk := filled(t, 40)
	s := open(t, disk)
	disk.Put(first, make([]byte, 35<<20))
	packed, err := s.Compress()
	if files := disk.Files(); !packed || err != nil || files[first] == nil || files[first+".gz"] != nil {
		t.Errorf("packed another: %v, %v", packed, err)
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	disk := filled(t, 2)
	disk.Put(first, append(disk.Files()[first], "damage\n"...))
	disk.Put("000000000003.jsonl", []byte(`{"format":"mull-stream","version":2}`+"\n{\"torn"))
	before := disk.Files()
	_, opening := stream.Open(stream.Options{FS: disk, Clock: clock.System{}})
	_, repairing := stream.Repair(disk, 0, clock.System{}.Now())
	if !errors.Is(opening, stream.ErrNewer) || !errors.Is(repairing, stream.ErrNewer) || !maps.EqualFunc(before, disk.Files(), bytes.Equal) {
		t.Errorf("open: %v; repair: %v; %d files", opening, repairing, len(disk.Files()))
	}
}

func TestAStrayFileIsNoSegment(t *testing.T) {
	disk := filled(t, 2)
	disk.Put("2026.jsonl", []byte("an export\n"))
	if open(t, disk).Last() != 2 || whole(t, disk).Events != 2 {
		t.Error("the file was read")
	}
}

func TestSecretsAreRemovedAndDetailStaysJSON(t *testing.T) {
	disk := streamtest.New()
	scrub := strings.NewReplacer("nightowl", "[secret]", "12345678", "[secret]", `a","b":"`, "[secret]").Replace
	s, err := stream.Open(stream.Options{FS: disk, Clock: clock.System{}, Scrub: scrub})
	must(t, err)
	for detail, want := range map[string]string{
		`{"key":"x nightowl\""}`: `{"key":"x [secret]\""}`,
		`["\u006eightowl"]`:      `["[secret]"]`,
		`["\nightowl\\"]`:        `["\nightowl\\"]`,
		`{"n":123456789}`:        `{"n":123456789}`,
		`{"k":"a","b":"c"}`:      `{"k":"a","b":"c"}`,
	} {
		stored, err := s.Append(event.Event{Type: event.Say, Text: "nightowl", Detail: json.RawMessage(detail), Files: []event.File{{Name: "nightowl.txt"}}})
		must(t, err)
		e, err := event.Parse(stored[0].Line())
		if must(t, err); string(e.Detail) != want || e.Text != "[secret]" || e.Files[0].Name != "[secret].txt" {
			t.Errorf("%s was stored as %s", detail, e.Line())
		}
	}
}

func TestAnEventThatAFoldNamesCanBeRead(t *testing.T) {
	s := unrestored(t, streamtest.New())
	read := stream.NewFold(s, "read", func(read *string, e event.Event) {
		got, err := s.Get(e.Seq) // as another goroutine may, the instant that a fold has it
		must(t, err)
		*read = got.Text
	})
	must(t, s.Record(thoughts("new")...))
	if got := stream.View(read, func(read *string) string { return *read }); got != "new" {
		t.Errorf("read %q", got)
	}
}

func TestASnapshotOfAnotherStreamIsNotUsed(t *testing.T) {
	count := func(disk stream.FS, from stream.Snapshot) (stream.Snapshot, []string) {
		s := unrestored(t, disk)
		chains := stream.NewFold(s, "chains", func(chains *[]string, e event.Event) { *chains = append(*chains, e.Chain) })
		must(t, s.Restore(from, nil))
		snapshot, err := s.Snapshot()
		must(t, err)
		return snapshot, stream.View(chains, func(chains *[]string) []string { return *chains })
	}
	other, _ := count(filled(t, 3), stream.Snapshot{})
	disk := filled(t, 5)
	_, want := count(disk, stream.Snapshot{})
	if _, got := count(disk, other); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTextOverTheLimitIsRefusedForGood(t *testing.T) {
	disk := filled(t, 1)
	s := open(t, disk)
	err := s.Retry(t.Context(), func() error { return s.Record(thoughts(large, strings.Repeat("x", stream.MaxText+1))...) })
	if !errors.Is(err, stream.ErrTooLarge) || s.Last() != 1 || len(disk.Files()) != 1 {
		t.Errorf("%v, with %d files", err, len(disk.Files()))
	}
}

// Whatever a segment holds, nothing panics, and Repair leaves a stream that works.
func FuzzReader(f *testing.F) {
	disk := filled(f, 1)
	must(f, open(f, disk).Record(thoughts("a", "batch")...))
	content := disk.Files()[first]
	for _, seed := range [][]byte{content, content[:len(content)-9], content[60:], content[:bytes.IndexByte(content, '\n')], append(bytes.Clone(content), content...), nil} {
		f.Add(seed)
	}
	f.Fuzz(repairs)
}

func repairs(t *testing.T, content []byte) {
	disk := streamtest.New()
	disk.Put(first, content)
	if s, err := stream.Open(stream.Options{FS: disk.Reboot(streamtest.Drop, 0), Clock: clock.System{}}); err == nil {
		want := int64(1)
		for e, err := range s.Scan(1) {
			if err == nil && e.Seq != want {
				t.Fatalf("event %d was skipped", want)
			}
			want++
		}
	}
	if _, err := stream.Repair(disk, 0, clock.System{}.Now()); !errors.Is(err, stream.ErrNewer) {
		must(t, err)
		must(t, open(t, disk).Record(thoughts("next")...))
		whole(t, disk)
	}
}
