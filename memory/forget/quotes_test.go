package forget

import "testing"

func TestQuotationsAreFoundAndTheRestIsKept(t *testing.T) {
	q := newQuotes(target{Passages: []string{"In 2024 the spare key went under the blue pot, PIN 4711", "金庫の鍵は台所の棚にある"}, Also: []string{"Mrs Hale"}})
	for text, want := range map[string]string{
		"She said: the SPARE key\nwent under the blue pot. Odd.": "She said: [forgotten]. Odd.",
		"try 4711 or 47110":               "try [forgotten] or 47110",
		`echo "a\n4711"`:                  `echo "a\n[forgotten]"`,
		"ask mrs. Hale, not Hale":         "ask [forgotten], not Hale",
		"「鍵は台所の棚」と言った":                    "「[forgotten]」と言った",
		"in 2024 a blue pot held a spare": "in 2024 a blue pot held a spare",
	} {
		if got := q.redact(text); got != want || q.in(got) {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestAQuotationIsFoundThroughItsEscapes(t *testing.T) {
	q := newQuotes(target{Passages: []string{"Zoë keeps bees in Köln"}})
	for written, want := range map[string]string{
		`{"note":"Zo\u00eb keeps\r\nbees in K\u00f6ln"}`:  `{"note":"[forgotten]"}`,
		"note=Zo%C3%AB%20keeps+bees%20in%20K%C3%B6ln&n=1": "note=[forgotten]&n=1",
		`100% of C:\users %zz \`:                          `100% of C:\users %zz \`,
	} {
		if got := q.redact(written); got != want {
			t.Errorf("%s became %s", written, got)
		}
	}
}
