// Package picture makes a picture fit for a model: in a format that every provider
// takes, and within their limits on bytes and pixels.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"net/http"
	"sync"

	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	"golang.org/x/image/webp"
)

const (
	// MaxSide is the longest side that providers take without scaling the picture themselves.
	MaxSide = 1568
	// MaxBytes bounds a fitted picture, so that a request can hold twenty.
	MaxBytes = 1 << 20
	// MaxFile bounds the file that is read.
	MaxFile = 50 << 20
	// MaxPixels bounds what is decoded. It is above a 50-megapixel photograph.
	MaxPixels = 64_000_000
)

// largePixels is above any picture that has been fitted already.
const largePixels = 4_000_000

// decodingLarge lets one large picture be in memory at a time. It is the process's, as the memory is.
var decodingLarge sync.Mutex

// ErrFormat means that the file is not a picture of a kind that can be read.
var ErrFormat = errors.New("it is not a PNG, JPEG, GIF, WebP or BMP picture; convert it to one")

// Picture is a picture that any provider takes.
type Picture struct {
	MediaType     string
	Data          []byte
	Width, Height int
	// Scaled is set if it has fewer pixels than the original.
	Scaled bool
}

// A provider charges about a token for so many pixels, and a little for each picture.
const (
	pixelsPerToken = 750
	tokensEach     = 85
	// bytesPerToken makes a large file count as more, so that a bound on tokens is one on bytes too.
	bytesPerToken = 1000
)

// Tokens is about what a provider charges for the picture.
func (p Picture) Tokens() int {
	return max(p.Width*p.Height/pixelsPerToken+tokensEach, len(p.Data)/bytesPerToken)
}

// Tokens is about what a provider charges for the picture in a file. One that cannot be read counts as large.
func Tokens(data []byte) int {
	p := Picture{Data: data, Width: MaxSide, Height: MaxSide / 2}
	if f, known := formatOf(http.DetectContentType(data)); known {
		if size, err := f.config(bytes.NewReader(data)); err == nil {
			p.Width, p.Height = min(size.Width, MaxSide), min(size.Height, MaxSide)
		}
	}
	return p.Tokens()
}

// SideFor returns the side of the largest square picture that costs at most so many tokens.
func SideFor(tokens int) int {
	return int(math.Sqrt(float64(max(tokens-tokensEach, 0) * pixelsPerToken)))
}

type format struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	// sent is set if providers take the format as it is.
	sent bool
}

func formatOf(mediaType string) (format, bool) {
	switch mediaType {
	case "image/png":
		return format{png.DecodeConfig, png.Decode, true}, true
	case "image/jpeg":
		return format{jpeg.DecodeConfig, jpeg.Decode, true}, true
	case "image/webp":
		return format{webp.DecodeConfig, webp.Decode, true}, true
	case "image/gif": // some providers refuse one that is animated
		return format{gif.DecodeConfig, gif.Decode, false}, true
	case "image/bmp":
		return format{bmp.DecodeConfig, bmp.Decode, false}, true
	}
	return format{}, false
}

// Fit reads a picture, and returns it upright, with no side over side pixels and
// within MaxBytes. One that fits already keeps its bytes. The same input always
// gives the same output. A side of 0 means MaxSide.
func Fit(r io.Reader, side int) (Picture, error) {
	if side <= 0 || side > MaxSide {
		side = MaxSide
	}
	data, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if err != nil {
		return Picture{}, err
	}
	if len(data) > MaxFile {
		return Picture{}, fmt.Errorf("it is over %d MB; make a smaller copy", MaxFile>>20)
	}
	mediaType := http.DetectContentType(data)
	f, known := formatOf(mediaType)
	if !known {
		return Picture{}, ErrFormat
	}
	size, err := f.config(bytes.NewReader(data))
	if err != nil {
		return Picture{}, fmt.Errorf("the picture is damaged: %w", err)
	}
	if size.Width <= 0 || size.Height <= 0 || size.Width > MaxPixels/size.Height {
		return Picture{}, fmt.Errorf("it is %d by %d pixels, and the most that can be read is %d million; crop it",
			size.Width, size.Height, MaxPixels/1_000_000)
	}
	if size.Width*size.Height > largePixels {
		decodingLarge.Lock()
		defer decodingLarge.Unlock()
	}
	// One that fits is decoded too, since a provider refuses the whole request for a damaged picture.
	whole, err := f.decode(bytes.NewReader(data))
	if err != nil {
		return Picture{}, fmt.Errorf("the picture is damaged: %w", err)
	}
	turn := orientation(data)
	if f.sent && turn == upright && len(data) <= MaxBytes && max(size.Width, size.Height) <= side {
		return Picture{MediaType: mediaType, Data: data, Width: size.Width, Height: size.Height}, nil
	}
	for {
		small := scale(whole, side)
		p, err := encode(turned(small, turn), mediaType == "image/jpeg")
		p.Scaled = small.Bounds().Size() != whole.Bounds().Size()
		if err != nil || len(p.Data) <= MaxBytes {
			return p, err
		}
		side = side * 3 / 4
	}
}

// scale draws the picture on white, with no side over side pixels.
func scale(whole image.Image, side int) *image.RGBA {
	width, height := whole.Bounds().Dx(), whole.Bounds().Dy()
	if longest := max(width, height); longest > side {
		width, height = max(1, width*side/longest), max(1, height*side/longest)
	}
	small := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(small, small.Bounds(), image.NewUniform(color.White), image.Point{}, draw.Src)
	// Scale would be quicker, but for a large photograph it needs 300 MB of its own.
	from := whole.Bounds()
	x, y := float64(width)/float64(from.Dx()), float64(height)/float64(from.Dy())
	shrink := f64.Aff3{x, 0, -x * float64(from.Min.X), 0, y, -y * float64(from.Min.Y)}
	draw.BiLinear.Transform(small, shrink, whole, from, draw.Over, nil)
	return small
}

// encode prefers PNG, which keeps a screenshot's text sharp, unless the picture is a photograph or too large.
func encode(m *image.RGBA, photograph bool) (Picture, error) {
	p := Picture{MediaType: "image/png", Width: m.Bounds().Dx(), Height: m.Bounds().Dy()}
	var out bytes.Buffer
	if !photograph {
		if err := png.Encode(&out, m); err != nil {
			return Picture{}, err
		}
	}
	if photograph || out.Len() > MaxBytes {
		out.Reset()
		p.MediaType = "image/jpeg"
		if err := jpeg.Encode(&out, m, &jpeg.Options{Quality: 85}); err != nil {
			return Picture{}, err
		}
	}
	p.Data = out.Bytes()
	return p, nil
}
