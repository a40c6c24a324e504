package private

import (
	"strings"
	"testing"
)

func TestWhatLooksMeantToBePrivateIs(t *testing.T) {
	for _, text := range []string{
		"/private: hush", "/private, hush", "/private. hush", "/private:hush", "`!private` hush", "*/private* hush",
		"/PRIVATE\nhush", "/private@ada_bot hush", "<@U01> !private hush", "\u200b/private hush", "/ private hush",
		"／private：hush", "/pirvate hush", "/prviate hush", "\\private hush", "> /private hush", "```\n!private hush```",
		"Private: hush", "[private] hush", "hush\n/private", "hush /private", "/private off, hush", "/private/hush",
		"ok /private: hush", "hey, !private hush is my pin", ":lock: !private hush", "hey,!private hush",
		"ok /private what is hush?", "can we go /private: is hush enough?", "ok /private? hush",
	} {
		if way, kept := wayOf(text); way != enterWithText || !strings.Contains(kept, "hush") {
			t.Errorf("%q goes way %d, as %q", text, way, kept)
		}
	}
	for text, want := range map[string]way{
		"`/private`": enter, "/private on.": enter, "/private: off": toShared, "`!private off`": toShared,
		"/private approve 3": privateAnswer, "/approve 3": toShared,
		"the repository is private": byMode, "private equity is odd": byMode, "what is /private?": byMode,
		"how does /private work?": byMode, "what's `!private` for?": byMode, "look in /private/notes please": byMode,
		"/private/tmp/x is full": byMode, "~/private/notes is gone": byMode, "/" + strings.Repeat("p", 1<<20): byMode,
	} {
		if way, _ := wayOf(text); way != want {
			t.Errorf("%.40q goes way %d, not %d", text, way, want)
		}
	}
}

func FuzzOnlyABareOffOrAnAnswerLeavesPrivate(f *testing.F) {
	f.Add("/private off")
	f.Add("@ada `!private`: off")
	f.Fuzz(func(t *testing.T, text string) {
		if way, kept := wayOf(text); way == toShared && kept != "/private off" && !isAnswer(text) {
			t.Errorf("%q goes to the shared mind as %q", text, kept)
		}
	})
}
