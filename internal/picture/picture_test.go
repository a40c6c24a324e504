package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func noise(t testing.TB, width, height int) []byte {
	m := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(m.Pix)
	var out bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&out, m); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAPictureThatFitsKeepsItsBytes(t *testing.T) {
	data := noise(t, 40, 30)
	if p, err := Fit(bytes.NewReader(data), 0); err != nil || !bytes.Equal(p.Data, data) || p.Scaled {
		t.Errorf("got %d bytes, scaled %v, %v", len(p.Data), p.Scaled, err)
	}
}

func TestALargePictureIsScaledInProportion(t *testing.T) {
	p, err := Fit(bytes.NewReader(noise(t, 2400, 600)), 400)
	if err != nil || p.Width != 400 || p.Height != 100 || !p.Scaled || len(p.Data) > MaxBytes {
		t.Errorf("got %d by %d in %d bytes, %v", p.Width, p.Height, len(p.Data), err)
	}
}

func TestWhatCannotBeShownIsRefusedWithTheReason(t *testing.T) {
	huge := noise(t, 1, 1)
	binary.BigEndian.PutUint32(huge[16:], 100_000)
	binary.BigEndian.PutUint32(huge[20:], 100_000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for want, data := range map[string][]byte{"100000 by 100000": huge, "damaged": noise(t, 40, 30)[:200]} {
		if _, err := Fit(bytes.NewReader(data), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Fit(strings.NewReader("%PDF-1.4"), 0); !errors.Is(err, ErrFormat) {
		t.Errorf("a PDF gave %v", err)
	}
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	m := image.NewGray(image.Rect(0, 0, 32, 16))
	draw.Draw(m, image.Rect(0, 0, 16, 16), image.White, image.Point{}, draw.Src)
	var plain bytes.Buffer
	if err := jpeg.Encode(&plain, m, nil); err != nil {
		t.Fatal(err)
	}
	// Orientation 6 asks for a quarter turn clockwise, which takes the left half to the top.
	exif := "\xff\xe1\x00\x1eExif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"
	p, err := Fit(bytes.NewReader(slices.Insert(plain.Bytes(), 2, []byte(exif)...)), 0)
	if err != nil || p.Width != 16 || p.Height != 32 {
		t.Fatalf("got %d by %d, %v", p.Width, p.Height, err)
	}
	got, err := jpeg.Decode(bytes.NewReader(p.Data))
	if err != nil {
		t.Fatal(err)
	}
	if top, _, _, _ := got.At(8, 4).RGBA(); top < 0xf000 {
		t.Errorf("the top is %x, and should be white", top)
	}
}

func FuzzFit(f *testing.F) {
	f.Add(noise(f, 9, 5))
	f.Add([]byte("\xff\xd8\xffExif\x00\x00II*\x00\x08\x00\x00\x00\x09\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		orientation(data)
		if p, err := Fit(bytes.NewReader(data), 8); err == nil && max(p.Width, p.Height) > 8 {
			t.Errorf("got %d by %d", p.Width, p.Height)
		}
	})
}
