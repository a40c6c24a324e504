package view

import "slices"

// FilePolicy is the content security policy of a file that is served as it is.
// It allows inline styles because a browser adds some to an image that it shows alone.
const FilePolicy = "default-src 'none'; style-src 'unsafe-inline'; sandbox"

// IsPlainImage reports whether a media type is that of a picture which can hold no script, as an SVG can.
func IsPlainImage(kind string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind)
}
