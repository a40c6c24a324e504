package document_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/mull-agent/mull/cmd/mull/dashboard/document"
)

func TestDecodeKnowsHowSpreadsheetsSave(t *testing.T) {
	for want, saved := range map[string]encoding.Encoding{
		"이름,금액\n김민지,1200\n":            korean.EUCKR,
		"名前,メモ\n田中,よろしく\n":             japanese.ShiftJIS,
		"姓名,金额\n张伟,一千二百\n":             simplifiedchinese.GBK,
		"Café;Größe\nMüller;12,50 €\n": charmap.Windows1252,
		"이름\t금액\n":                     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"name,액수\n":                    unicode.UTF8BOM,
	} {
		for _, newline := range []string{"\n", "\r\n", "\r"} {
			data, err := saved.NewEncoder().String(strings.ReplaceAll(want, "\n", newline))
			if got, ok := document.Decode([]byte(data)); err != nil || !ok || got != want {
				t.Errorf("%q with %q came back as %q (%v)", want, newline, got, err)
			}
		}
	}
	if got, ok := document.Decode([]byte("PK\x03\x04\x00\x00")); ok {
		t.Errorf("an archive was read as %q", got)
	}
}

func TestRows(t *testing.T) {
	for _, c := range []struct {
		table string
		usual rune
		want  string
	}{
		{"a,b\n\"1,5\",\"x\ny \"\"z\"\"\"\n", ',', `[["a" "b"] ["1,5" "x\ny \"z\""]]`},
		{"name;price\ntea;1,50\nmilk;0,99\n", ',', `[["name" "price"] ["tea" "1,50"] ["milk" "0,99"]]`},
		{"sep=;\na,b;c\n", ',', `[["a,b" "c"]]`},
		{"a\tb\n1\t2\n", ',', `[["a" "b"] ["1" "2"]]`},
		{"Report\na,b,c\n\n1,2\n5\" nail,2,3,4", ',', `[["Report"] ["a" "b" "c"] ["1" "2"] ["5\" nail" "2" "3" "4"]]`},
		{"a\tb\n\"so\" he said\t1\n\"open\t2\n", '\t', `[["a" "b"] ["\"so\" he said" "1"] ["\"open" "2"]]`},
		{"a\tb\n\"x\ny\"\t1\n", '\t', `[["a" "b"] ["x\ny" "1"]]`},
		{"one\ntwo; three\nfour\n", ',', `[["one"] ["two; three"] ["four"]]`},
		{"", ',', `[]`},
	} {
		if got := fmt.Sprintf("%q", slices.Collect(document.Rows(c.table, c.usual))); got != c.want {
			t.Errorf("%q gave %s", c.table, got)
		}
	}
}

func locate(name string, picture bool) string {
	switch {
	case name != "here.png":
		return ""
	case picture:
		return "/raw/here.png"
	}
	return "/files/here.png"
}

func TestMarkdown(t *testing.T) {
	for written, want := range map[string]string{
		"one\ntwo":                           "<p>one\ntwo</p>",
		"![a](here.png)":                     `<img src="/raw/here.png" alt="a"`,
		"[b](here.png)":                      `<a href="/files/here.png">b</a>`,
		"![a](https://a.example/c.png)":      `<a href="https://a.example/c.png" target="_blank" rel="noopener`,
		"[a][1]\n\n[1]: https://a.example":   `<a href="https://a.example" target`,
		"[a](javascript:x) [b](/gone) <x:y>": "<p>a b &lt;x:y&gt;</p>",
		"<script>alert(1)</script>":          "&lt;script&gt;",
		"3~5, 6~8 and ~~no~~":                "3~5, 6~8 and <del>no</del>",
		"a|b\n-|-:\n1|2":                     `<td align="right">2</td>`,
		"---\nname: x\n---\n# Title":         "<pre><code>name: x\n</code></pre>\n<h1>Title</h1>",
		strings.Repeat("[a] ", 999) + "\n\n[a]: https://a.example/" + strings.Repeat("a", 9999): "<pre>[a] ",
	} {
		if got := string(document.Markdown(document.Parts(written)[0], locate)); !strings.Contains(got, want) {
			t.Errorf("%.60q gave %.300s", written, got)
		}
	}
}

func TestPartsKeepBlocksAndCharactersWhole(t *testing.T) {
	blocks := strings.Repeat("A paragraph.\n\n```\ncode\n\nmore code\n```\n\n", 5000)
	for _, whole := range []string{blocks, "a" + strings.Repeat("가", 50_000)} {
		parts := document.Parts(whole)
		if len(parts) < 2 || strings.Join(parts, "") != whole {
			t.Fatalf("%d parts do not add up to the text", len(parts))
		}
		for _, part := range parts {
			if strings.Count(part, "```")%2 != 0 || !utf8.ValidString(part) {
				t.Errorf("a part ends with %q", part[len(part)-30:])
			}
		}
	}
}

func FuzzAnyFile(f *testing.F) {
	f.Add([]byte("# a\n[![b](here.png)](//x) <i> [c](JaVaScRiPt:x) <tel:1>\n- [x] d\n\na|b\n-|-\n"))
	f.Add([]byte("\xff\xfes\x00e\x00p\x00=\x00\"\x00"))
	f.Add([]byte("a;\"b\n\xb0\xa1\t\"\r"))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, ok := document.Decode(data)
		if !ok {
			return
		}
		for row := range document.Rows(decoded, ',') {
			if len(row) == 0 || !utf8.ValidString(strings.Join(row, "")) {
				t.Fatalf("a row is %q", row)
			}
		}
		for _, part := range document.Parts(decoded) {
			checkInert(t, string(document.Markdown(part, locate)))
		}
	})
}

func checkInert(t *testing.T, formatted string) {
	tags := strings.Fields("p a img em strong del code pre ul ol li input blockquote hr br " +
		"h1 h2 h3 h4 h5 h6 table thead tbody tr th td")
	for tokens := html.NewTokenizer(strings.NewReader(formatted)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if token.Type == html.StartTagToken && !slices.Contains(tags, token.Data) {
			t.Fatalf("%s is in %s", token, formatted)
		}
		for _, a := range token.Attr {
			scheme, _, _ := strings.Cut(strings.ToLower(a.Val), ":")
			goodLink := slices.Contains([]string{"http", "https", "mailto", "/files/here.png"}, scheme)
			if (a.Key == "src" && a.Val != "/raw/here.png") || (a.Key == "href" && !goodLink) {
				t.Fatalf("%s is in %s", token, formatted)
			}
		}
	}
}
