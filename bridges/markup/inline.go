package markup

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	extended "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	gtext "github.com/yuin/goldmark/text"

	"github.com/mull-agent/mull/internal/text"
)

// longestWord bounds how far the rules below look on each side of a mark.
const longestWord = 300

// marks parses emphasis and strikethrough. It is stricter than CommonMark, since a mark that is
// wrongly taken away changes a number or a path, and one that is wrongly left only looks untidy.
type marks struct{}

func (marks) Trigger() []byte { return []byte("*_~") }

func (marks) IsDelimiter(b byte) bool { return b == '*' || b == '_' || b == '~' }

func (marks) CanOpenCloser(opener, closer *parser.Delimiter) bool { return opener.Char == closer.Char }

func (marks) OnMatch(length int) ast.Node { return ast.NewEmphasis(length) }

type strikes struct{ marks }

func (strikes) OnMatch(int) ast.Node { return extended.NewStrikethrough() }

func (m marks) Parse(_ ast.Node, block gtext.Reader, pc parser.Context) ast.Node {
	line, segment := block.PeekLine()
	length := len(line) - len(bytes.TrimLeft(line, string(line[:1])))
	before, after := wordAround(block.Source(), segment.Start, segment.Start+length)
	r := run{mark: string(line[:length]), before: before, after: after}
	block.Advance(length)
	if !r.isMark() || (!r.opens() && !r.closes()) {
		return ast.NewTextSegment(segment.WithStop(segment.Start + length))
	}
	var processor parser.DelimiterProcessor = m
	if line[0] == '~' {
		processor = strikes{}
	}
	node := parser.NewDelimiter(r.opens(), r.closes(), length, line[0], processor)
	node.Segment = segment.WithStop(segment.Start + length)
	pc.PushDelimiter(node)
	return node
}

// wordAround returns what comes before start and after end, as far as the nearest spaces.
func wordAround(source []byte, start, end int) (before, after string) {
	left := source[max(start-longestWord, 0):start]
	if space := bytes.LastIndexFunc(left, unicode.IsSpace); space >= 0 {
		_, size := utf8.DecodeRune(left[space:])
		left = left[space+size:]
	}
	right := source[end:min(end+longestWord, len(source))]
	if space := bytes.IndexFunc(right, unicode.IsSpace); space >= 0 {
		right = right[:space]
	}
	return string(left), string(right)
}

// run is one character repeated, and the rest of its word on each side.
type run struct{ mark, before, after string }

// isMark leaves out a single tilde, which means "about" or "to", and double underscores, which start names in code.
func (r run) isMark() bool {
	switch r.mark {
	case "*", "**", "***", "_", "~~":
		return true
	}
	return false
}

// glob matches what follows the stars that start a pattern such as **/build/**.
var glob = text.Pattern(`^/(\S*/)?\*`)

func (r run) opens() bool {
	last, _ := utf8.DecodeLastRuneInString(r.before)
	next, _ := utf8.DecodeRuneInString(r.after)
	single := len(r.mark) == 1
	switch {
	case r.after == "", glob().MatchString(r.after):
		return false
	case single && (next == last || strings.ContainsRune(`)]}.,;:/\`, next)): // as in count(*), "*" and *.go
		return false
	case r.before == "":
		return true
	case isWordRune(last):
		return !single && isUnspaced(last)
	case last == '/': // as in **this**/**that**
		return strings.HasSuffix(r.before, r.mark+"/") && isWordRune(next)
	case single:
		return last >= utf8.RuneSelf || strings.ContainsRune(`(["'>|*_~`, last)
	}
	return !strings.ContainsRune(`)]}\.`, last)
}

func (r run) closes() bool {
	next, size := utf8.DecodeRuneInString(r.after)
	following, _ := utf8.DecodeRuneInString(r.after[size:])
	single := len(r.mark) == 1
	switch {
	case r.before == "", single && strings.ContainsAny(r.before[len(r.before)-1:], `(/\`):
		return false
	case isWordRune(next):
		return !single && isUnspaced(next)
	case strings.ContainsRune(`./\`, next): // the word may go on, as a file's name or a path
		return !single && !strings.HasSuffix(r.before, "/") || next == '.' && !isWordRune(following)
	}
	return true
}

func isWordRune(r rune) bool { return unicode.In(r, unicode.L, unicode.N, unicode.M) }

// isUnspaced reports whether a letter is of a script in which a word may follow another with no space between.
func isUnspaced(r rune) bool {
	const longVowel = 'ー' // used in Japanese, but of no one script
	return r == longVowel || unicode.In(r, unicode.Hangul, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// backslash keeps a backslash as text, unless it escapes a mark in a word that is neither a path nor a pattern.
type backslash struct{}

// pathLike matches a word with a drive, with a backslash before anything but a mark,
// or with one that reads as a separator before a name such as _build or *.txt. It matches a shrug too.
var pathLike = text.Pattern(`[:¯]\\|\\([^*_~|#\[\]` + "`" + `]|$)|[\pL\pN.]\\(_\pL|\*\.\pL|[~#])`)

func (backslash) Trigger() []byte { return []byte{'\\'} }

func (backslash) Parse(_ ast.Node, block gtext.Reader, _ parser.Context) ast.Node {
	_, segment := block.PeekLine()
	before, after := wordAround(block.Source(), segment.Start, segment.Start)
	if !pathLike().MatchString(before + after) {
		return nil
	}
	block.Advance(1)
	kept := ast.NewString([]byte{'\\'})
	kept.SetRaw(true)
	return kept
}
