package dashboard

import (
	"strings"
	"testing"
)

func FuzzAudioFormat(f *testing.F) {
	heads := []string{"", "\xff", "\xff\xfb", "RIFF1234WAVE", "OggS", "\x1a\x45\xdf\xa3", "1234ftyp", "fLaC"}
	for _, head := range heads {
		f.Add([]byte(head))
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		kind, extension := audioFormat(head)
		if kind != "" && (!strings.HasPrefix(kind, "audio/") || !isAudioName(voiceName+extension)) {
			t.Errorf("%q is %s, and would be named %s", head, kind, extension)
		}
	})
}
