package dashboard

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// voiceName is the name of a voice note, before its extension.
const voiceName = "voice"

// isAudioName reports whether a file is offered to be played. Its bytes cannot tell,
// since WebM and MP4 start the same way whether or not they hold a video.
func isAudioName(name string) bool {
	extensions := []string{".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav", ".weba"}
	return name == voiceName+".webm" || slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// audioFormat returns the media type and the extension of a recording that starts with head, or "" twice.
// http.DetectContentType knows neither FLAC nor the MP4 that Safari records.
func audioFormat(head []byte) (kind, extension string) {
	has := func(at int, mark string) bool { return len(head) >= at && bytes.HasPrefix(head[at:], []byte(mark)) }
	const frameSync = 0xe0 // an MP3 with no tag starts with eleven set bits
	switch {
	case has(0, "\x1a\x45\xdf\xa3"):
		return "audio/webm", ".webm"
	case has(4, "ftyp"):
		return "audio/mp4", ".m4a"
	case has(0, "OggS"):
		return "audio/ogg", ".ogg"
	case has(0, "RIFF") && has(8, "WAVE"):
		return "audio/wav", ".wav"
	case has(0, "fLaC"):
		return "audio/flac", ".flac"
	case has(0, "ID3"), has(0, "\xff") && len(head) > 1 && head[1]&frameSync == frameSync:
		return "audio/mpeg", ".mp3"
	}
	return "", ""
}
