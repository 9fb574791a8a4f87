package picture

import (
	"image"
	"image/color"
	"iter"
	"math"
)

const (
	// sampledSide is roughly how many pixels of each row and column are measured.
	sampledSide = 512
	// clippedLevel allows for dithering, which takes white down by a level or so.
	clippedLevel = 253
	// visibleChange is the least difference between two levels that counts as a change.
	visibleChange = 8
)

// Levels are figures from 0 to 1 by which a script can judge a picture.
type Levels struct {
	// Brightness is the mean of the pixels that are not transparent.
	Brightness float64 `json:"brightness"`
	// Clipped is the share of those pixels in which a channel is at its limit.
	Clipped     float64 `json:"clipped"`
	Transparent float64 `json:"transparent,omitzero"`
}

// Measure returns the levels of the pictures taken together.
func Measure(pictures ...image.Image) Levels {
	var all, covered, light, clipped float64
	for _, picture := range pictures {
		for at := range samples(picture.Bounds().Size()) {
			pixel := pixelAt(picture, at)
			weight := float64(pixel.A) / 255
			pixel.A = 255
			all, covered = all+1, covered+weight
			light += weight * float64(color.GrayModel.Convert(pixel).(color.Gray).Y) / 255
			if max(pixel.R, pixel.G, pixel.B) >= clippedLevel {
				clipped += weight
			}
		}
	}
	return Levels{share(light, covered), share(clipped, covered), share(all-covered, all)}
}

// Changed returns the share of pixels that visibly differ. Pictures of different sizes differ everywhere.
func Changed(before, after image.Image) float64 {
	size := before.Bounds().Size()
	if size != after.Bounds().Size() {
		return 1
	}
	var all, changed float64
	distance := func(a, b uint8) uint8 { return max(a, b) - min(a, b) }
	for at := range samples(size) {
		a, b := pixelAt(before, at), pixelAt(after, at)
		if all++; max(distance(a.R, b.R), distance(a.G, b.G), distance(a.B, b.B), distance(a.A, b.A)) >= visibleChange {
			changed++
		}
	}
	return share(changed, all)
}

func samples(size image.Point) iter.Seq[image.Point] {
	step := 1 + (max(size.X, size.Y)-1)/sampledSide
	return func(yield func(image.Point) bool) {
		for y := 0; y < size.Y; y += step {
			for x := 0; x < size.X; x += step {
				if !yield(image.Pt(x, y)) {
					return
				}
			}
		}
	}
}

func pixelAt(picture image.Image, at image.Point) color.NRGBA {
	at = at.Add(picture.Bounds().Min)
	return color.NRGBAModel.Convert(picture.At(at.X, at.Y)).(color.NRGBA)
}

// share rounds to three places.
func share(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(part/whole*1000) / 1000
}
