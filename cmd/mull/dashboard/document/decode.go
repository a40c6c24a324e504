// Package document reads a file's bytes as what they are: text in some encoding, Markdown, or a table.
//
// The agent wrote the file, or fetched it from anywhere. So HTML in it stays text, nothing
// is loaded from another site, and the work done is in proportion to the file's length.
package document

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/mull-agent/mull/internal/text"
)

// Decode returns a file's text with plain newlines, or false if it is not text. Besides Unicode, it knows
// the encodings in which spreadsheets save on Korean, Japanese, Chinese and Western systems.
func Decode(data []byte) (_ string, ok bool) {
	isUTF16 := bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	if !isUTF16 && isBinary(data) {
		return "", false
	}
	if !isUTF16 && !isMostlyUTF8(data) {
		data = fromLegacy(data)
	}
	decoded := text.Decode(data)
	if !strings.Contains(decoded, "\n") {
		decoded = strings.ReplaceAll(decoded, "\r", "\n") // as Excel for the Mac saves
	}
	return decoded, !strings.ContainsRune(decoded, 0)
}

// isBinary looks for a zero byte, or for more control characters than any text has.
func isBinary(data []byte) bool {
	controls := 0
	for _, b := range data {
		if b < ' ' && !strings.ContainsRune("\t\n\r\f\b\x1b", rune(b)) {
			controls++
		}
	}
	return bytes.IndexByte(data, 0) >= 0 || controls > len(data)/20
}

// isMostlyUTF8 allows for a stray byte in a log, and for a last character that was cut in two.
func isMostlyUTF8(data []byte) bool {
	good, bad := 0, 0
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			bad++
		} else if size > 1 {
			good++
		}
		data = data[size:]
	}
	return bad <= good/4
}

// fromLegacy guesses an encoding from the letters that each would give.
func fromLegacy(data []byte) []byte {
	for _, guess := range []struct {
		encoding encoding.Encoding
		letters  *unicode.RangeTable
		// share is the part of all that is not ASCII which must be such letters.
		share float64
		// pairs is set if most characters are two bytes beyond ASCII, as accented letters seldom are.
		pairs bool
	}{
		{korean.EUCKR, unicode.Hangul, 0.85, true},
		{japanese.ShiftJIS, fullWidthKana(), 0.1, false},
		{simplifiedchinese.GBK, unicode.Han, 0.6, true},
	} {
		if guess.pairs && !comesInPairs(data) {
			continue
		}
		decoded, err := guess.encoding.NewDecoder().Bytes(data)
		if err == nil && shareOf(guess.letters, decoded) >= guess.share {
			return decoded
		}
	}
	if decoded, err := charmap.Windows1252.NewDecoder().Bytes(data); err == nil {
		return decoded
	}
	return data
}

func fullWidthKana() *unicode.RangeTable {
	return &unicode.RangeTable{R16: []unicode.Range16{{Lo: 'ぁ', Hi: 'ー', Stride: 1}}}
}

func comesInPairs(data []byte) bool {
	pairs, alone := 0, 0
	for i := 0; i < len(data); i++ {
		switch {
		case data[i] < utf8.RuneSelf:
		case i+1 < len(data) && data[i+1] >= utf8.RuneSelf:
			pairs++
			i++
		default:
			alone++
		}
	}
	return alone <= pairs/10
}

// shareOf returns how much of a text's characters beyond ASCII are these letters.
func shareOf(letters *unicode.RangeTable, decoded []byte) float64 {
	among, all := 0, 0
	for _, r := range string(decoded) {
		if r >= utf8.RuneSelf {
			all++
		}
		if unicode.Is(letters, r) {
			among++
		}
	}
	return float64(among) / float64(max(all, 1))
}
