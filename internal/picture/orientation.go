package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// upright is the Exif orientation of a picture that needs no turning.
const upright = 1

// orientation returns a JPEG's Exif orientation, from 1 to 8. Phones store a
// photograph as the sensor saw it, and note there which way up it is.
func orientation(data []byte) int {
	const (
		searched  = 1 << 17 // Exif is among the first segments, and each is at most 64 kB
		tag       = 0x0112
		entrySize = 12
	)
	_, tiff, found := bytes.Cut(data[:min(len(data), searched)], []byte("Exif\x00\x00"))
	if !found || len(tiff) < 8 || !bytes.HasPrefix(data, []byte("\xff\xd8")) {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	start := int64(order.Uint32(tiff[4:]))
	if start+2 > int64(len(tiff)) {
		return upright
	}
	entries := tiff[start+2:]
	for left := order.Uint16(tiff[start:]); left > 0 && len(entries) >= entrySize; left-- {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == tag && value >= 1 && value <= 8 {
			return int(value)
		}
		entries = entries[entrySize:]
	}
	return upright
}

// turned returns the picture the right way up.
func turned(m *image.RGBA, orientation int) *image.RGBA {
	if orientation == upright {
		return m
	}
	transpose := orientation >= 5
	flipX := orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7
	flipY := orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8
	width, height := m.Bounds().Dx(), m.Bounds().Dy()
	if transpose {
		width, height = height, width
	}
	out := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			fromX, fromY := x, y
			if flipX {
				fromX = width - 1 - x
			}
			if flipY {
				fromY = height - 1 - y
			}
			if transpose {
				fromX, fromY = fromY, fromX
			}
			out.SetRGBA(x, y, m.RGBAAt(fromX, fromY))
		}
	}
	return out
}
