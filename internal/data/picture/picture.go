// Package picture decodes, shrinks, measures and arranges pictures for an agent to look at.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/gif" // registers the format
	"image/jpeg"
	"image/png"
	"math"

	_ "golang.org/x/image/bmp" // registers the format
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the format
)

const (
	// MaxPixels is the size of the largest picture that is decoded. It takes about 256 MiB of memory.
	MaxPixels = 64 << 20

	// maxModelSide is the longest side that model APIs take.
	maxModelSide = 8000

	jpegQuality = 85
	checkerSide = 8
)

// Decode reads a PNG, JPEG, GIF, BMP or WebP picture.
func Decode(data []byte) (image.Image, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if config.Width < 1 || config.Height < 1 || config.Width > MaxPixels/config.Height {
		return nil, fmt.Errorf("the picture has %dx%d pixels, and at most %d million can be read", config.Width, config.Height, MaxPixels/1_000_000)
	}
	decoded, _, err := image.Decode(bytes.NewReader(data))
	return decoded, err
}

// ForModel checks that a picture is whole, and returns it in a format and with sides that model APIs take.
// They refuse a conversation that holds any other.
func ForModel(data []byte) ([]byte, error) {
	decoded, err := Decode(data)
	if errors.Is(err, png.FormatError("invalid checksum")) {
		// Other readers overlook this in a chunk that holds no pixels, and real servers send such pictures.
		if config, err := png.DecodeConfig(bytes.NewReader(data)); err == nil && max(config.Width, config.Height) <= maxModelSide {
			return data, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if size := decoded.Bounds().Size(); max(size.X, size.Y) > maxModelSide || bytes.HasPrefix(data, []byte("BM")) {
		return PNG(Shrink(decoded, maxModelSide))
	}
	return data, nil
}

// PNG encodes a picture without loss.
func PNG(picture image.Image) ([]byte, error) {
	var encoded bytes.Buffer
	err := png.Encode(&encoded, picture)
	return encoded.Bytes(), err
}

// Shrink scales a picture down so that its longer side has at most so many pixels.
func Shrink(picture image.Image, longest int) image.Image {
	size := picture.Bounds().Size()
	side := max(size.X, size.Y)
	if side <= longest {
		return picture
	}
	small := image.NewRGBA(image.Rect(0, 0, max(1, size.X*longest/side), max(1, size.Y*longest/side)))
	draw.BiLinear.Scale(small, small.Rect, picture, picture.Bounds(), draw.Src, nil)
	return small
}

// JPEGWithin encodes a picture in at most maxBytes, and shrinks it as far as that takes. It returns the size that is left.
func JPEGWithin(picture image.Image, maxBytes int) ([]byte, image.Point, error) {
	for {
		size := picture.Bounds().Size()
		flat := image.NewRGBA(image.Rectangle{Max: size})
		drawOnCheckers(flat, flat.Rect, picture)
		var encoded bytes.Buffer
		if err := jpeg.Encode(&encoded, flat, &jpeg.Options{Quality: jpegQuality}); err != nil || encoded.Len() <= maxBytes {
			return encoded.Bytes(), size, err
		}
		// The bytes go roughly with the area. Aiming a tenth lower usually saves another round.
		longest := int(0.9 * float64(max(size.X, size.Y)) * math.Sqrt(float64(maxBytes)/float64(encoded.Len())))
		if longest < 1 {
			return nil, size, fmt.Errorf("no picture fits in %d bytes", maxBytes)
		}
		picture = Shrink(picture, longest)
	}
}

// drawOnCheckers draws a picture over gray checkers, which is how painting programs show transparency.
func drawOnCheckers(canvas *image.RGBA, place image.Rectangle, picture image.Image) {
	for y := place.Min.Y; y < place.Max.Y; y++ {
		for x := place.Min.X; x < place.Max.X; x++ {
			gray := uint8(110 + 40*((x/checkerSide+y/checkerSide)%2))
			canvas.SetRGBA(x, y, color.RGBA{gray, gray, gray, 255})
		}
	}
	draw.Draw(canvas, place, picture, picture.Bounds().Min, draw.Over)
}
