package dashboard

import "testing"

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"0", "42", "42.7", "-1", "1.2.3", "9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if c, err := parseCursor(s); err == nil {
			if again, err := parseCursor(c.String()); err != nil || again != c || c.shifted(+1)[0] <= 0 {
				t.Errorf("%q became %v, and then %v, %v", s, c, again, err)
			}
		}
	})
}
