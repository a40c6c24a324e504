package memory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
)

// Tally is how an import went.
type Tally struct {
	Added   int `json:"added"`
	Known   int `json:"known"`
	Skipped int `json:"skipped"`
}

// Import adds many memories, with their sources kept as given and marked imported.
// It calls skip with the index of each draft that is unfit. One with the text and
// source of a memory that is already there is not added again.
func (s *Store) Import(ctx context.Context, drafts []Draft, by Author, skip func(i int, why error)) (Tally, error) {
	var tally Tally
	// skip may wait on the caller, so it is done before the lock is taken.
	var fit []Draft
	for i, d := range drafts {
		if err := s.accept(&d); err != nil {
			tally.Skipped++
			skip(i, err)
			continue
		}
		d.turn = i + 1
		fit = append(fit, d)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	known, err := s.known(ctx)
	if err != nil {
		return tally, err
	}
	var fresh []Draft
	for _, d := range fit {
		key := digest(d.Text) + d.Source
		if known[key] {
			tally.Known++
			continue
		}
		known[key] = true
		fresh = append(fresh, d)
	}
	if len(known) > maxEntries {
		return tally, fmt.Errorf("that would make more than the limit of %d memories; import fewer", maxEntries)
	}
	const batchSize = 1000
	for batch := range slices.Chunk(fresh, batchSize) {
		if err = s.importBatch(ctx, batch, by); err != nil {
			break
		}
		tally.Added += len(batch)
	}
	s.Changed()
	if len(fresh) > 0 {
		err = errors.Join(err, files.SyncTree(filepath.Join(string(s.k.Mind), Dir)))
	}
	return tally, errors.Join(err, s.Sweep(ctx))
}

func (s *Store) known(ctx context.Context) (map[string]bool, error) {
	known := map[string]bool{}
	err := s.read(ctx, func(r reader) error {
		keys, err := r.column(ctx, "SELECT digest || source FROM files")
		for _, key := range keys {
			known[key] = true
		}
		return err
	})
	return known, err
}

func (s *Store) importBatch(ctx context.Context, batch []Draft, by Author) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ids := make([]string, len(batch))
	proofs := make([]event.Event, len(batch))
	for i, d := range batch {
		ids[i] = newID()
		proofs[i] = added(ids[i], Proof{Source: d.Source, Check: Imported, Digest: digest(d.Text)}, by)
	}
	if err := s.k.Stream.Record(proofs...); err != nil {
		return err
	}
	return s.k.Mind.Do(func(root *os.Root) error {
		if err := root.MkdirAll(Dir, 0o755); err != nil {
			return err
		}
		for i, d := range batch {
			content, err := d.file()
			if err != nil {
				return err
			}
			if err := root.WriteFile(Path(ids[i]), content, 0o644); err != nil {
				return err
			}
		}
		return nil
	})
}

const maxImport = 128 << 20

// scalar is a JSON string, or a number taken as its digits.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	if raw[0] == '-' || (raw[0] >= '0' && raw[0] <= '9') {
		*s = scalar(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(s))
}

// recordsIn yields the elements of a file that is one JSON array, and the lines of any other.
func recordsIn(file string) iter.Seq[string] {
	var elements []json.RawMessage
	if !strings.HasPrefix(strings.TrimSpace(file), "[") || json.Unmarshal([]byte(file), &elements) != nil {
		return strings.Lines(strings.ReplaceAll(file, "\r", "\n"))
	}
	return func(yield func(string) bool) {
		for _, element := range elements {
			if !yield(string(element)) {
				return
			}
		}
	}
}

// ImportLines is Import for JSON Lines, or a JSON array. It calls skip with
// the number of each bad line or element, and loads the rest.
func (s *Store) ImportLines(
	ctx context.Context, in io.Reader, by Author, skip func(line int, why error),
) (Tally, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxImport+1))
	if err != nil {
		return Tally{}, err
	}
	if len(data) > maxImport {
		return Tally{}, fmt.Errorf("the file is over the limit of %d MiB; split it", maxImport>>20)
	}
	var drafts []Draft
	var numbers []int
	var number, bad int
	for line := range recordsIn(text.Decode(data)) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		d, err := parseLine(line, s.Zone())
		if err != nil {
			bad++
			skip(number, err)
			continue
		}
		drafts = append(drafts, d)
		numbers = append(numbers, number)
	}
	tally, err := s.Import(ctx, drafts, by, func(i int, why error) { skip(numbers[i], why) })
	tally.Skipped += bad
	return tally, err
}

func parseLine(line string, zone *time.Location) (d Draft, err error) {
	var in struct{ Text, Source, Time, From, Thread, Kind, Scope, Expires scalar }
	if err := json.Unmarshal([]byte(line), &in); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return d, fmt.Errorf("it is not JSON: %w", syntax)
		}
		return d, errors.New(`it should be an object of strings, such as {"text":"…","source":"…"}`)
	}
	d = Draft{
		Text: string(in.Text), Source: string(in.Source), Kind: string(in.Kind), Scope: string(in.Scope),
		From: string(in.From), Thread: string(in.Thread),
	}
	if d.Time, err = ParseTime(string(in.Time), zone); err != nil {
		return d, err
	}
	d.Expires, err = ParseTime(string(in.Expires), zone)
	return d, err
}

// Adopt imports anew the memories of a mind that came without the stream whose
// events they cite. One that is broken or has no source stays as it is.
func (s *Store) Adopt(ctx context.Context, by Author) (Tally, error) {
	var ids []string
	err := s.read(ctx, func(r reader) (err error) {
		ids, err = r.column(ctx, "SELECT id FROM files WHERE problem = '' ORDER BY item")
		return err
	})
	if err != nil {
		return Tally{}, err
	}
	drafts := make([]Draft, len(ids))
	for i, id := range ids {
		if drafts[i], err = s.Read(id); err != nil {
			return Tally{}, err
		}
		if err := s.k.Mind.Do(func(root *os.Root) error { return root.Remove(Path(id)) }); err != nil {
			return Tally{}, err
		}
	}
	s.Changed()
	var unfit error
	tally, err := s.Import(ctx, drafts, by, func(i int, why error) {
		unfit = errors.Join(unfit, fmt.Errorf("%s: %w", Path(ids[i]), why))
	})
	return tally, errors.Join(err, unfit)
}
