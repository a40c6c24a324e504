package document

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
)

// Rows yields the rows of a table, however ragged they are and however loosely they are quoted.
// usual is the separator that the file's name promises. Another is used if the text says or shows so.
func Rows(table string, usual rune) iter.Seq[[]string] {
	firstLine, rest, _ := strings.Cut(table, "\n")
	named, isHint := strings.CutPrefix(strings.Trim(firstLine, `"`), "sep=") // a line that Excel obeys
	if isHint && len(named) == 1 && strings.Contains(separators, named) {
		return split(rest, rune(named[0]))
	}
	best, bestScore := usual, score(table, usual)
	for _, other := range separators {
		if s := score(table, other); s > bestScore {
			best, bestScore = other, s
		}
	}
	return split(table, best)
}

const separators = "\t;,|"

// score is higher the more of the first rows a separator splits into the same number of cells.
// It is 0 if that is fewer than half of them.
func score(table string, separator rune) (best int) {
	const sampleBytes, sampleRows = 64 << 10, 20
	widths := map[int]int{}
	read := 0
	for row := range split(table[:min(len(table), sampleBytes)], separator) {
		if len(row) > 1 {
			widths[len(row)]++
			best = max(best, widths[len(row)])
		}
		if read++; read == sampleRows {
			break
		}
	}
	if 2*best < read {
		return 0
	}
	return best
}

func split(table string, separator rune) iter.Seq[[]string] {
	if separator == '\t' && !isQuoted(table) {
		return splitAtTabs(table)
	}
	return func(yield func([]string) bool) {
		reader := newReader(table, separator)
		reader.LazyQuotes = true
		for {
			// With lazy quotes and rows of any length, the only error is the end of the text.
			row, err := reader.Read()
			if err != nil || !yield(row) {
				return
			}
		}
	}
}

func newReader(table string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(table))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	return reader
}

// isQuoted reports whether a tab-separated text uses quotation marks as a spreadsheet does. Most
// programs write them as they are, and then one at the start of a cell must not swallow the next rows.
func isQuoted(table string) bool {
	if !strings.Contains(table, `"`) {
		return false
	}
	reader := newReader(table, '\t')
	reader.ReuseRecord = true
	for {
		if _, err := reader.Read(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func splitAtTabs(table string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(table) {
			if line = strings.TrimSuffix(line, "\n"); line != "" && !yield(strings.Split(line, "\t")) {
				return
			}
		}
	}
}
