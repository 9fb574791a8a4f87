package picture

import (
	"image"
	"image/color"
	"image/draw"
	"strings"
	"testing"
)

// stripes returns a picture of equally wide stripes.
func stripes(colors ...color.NRGBA) image.Image {
	picture := image.NewNRGBA(image.Rect(0, 0, 40*len(colors), 30))
	for i, fill := range colors {
		draw.Draw(picture, image.Rect(40*i, 0, 40*i+40, 30), image.NewUniform(fill), image.Point{}, draw.Src)
	}
	return picture
}

var black, white, unpainted = color.NRGBA{A: 255}, color.NRGBA{255, 255, 255, 255}, color.NRGBA{}

func TestTransparentPixelsAreNotDark(t *testing.T) {
	if got, want := Measure(stripes(black, white, unpainted, unpainted)), (Levels{Brightness: 0.5, Clipped: 0.5, Transparent: 0.5}); got != want {
		t.Errorf("the levels are %+v, want %+v", got, want)
	}
	if changed := Changed(stripes(black, black, white, white), stripes(black, unpainted, white, white)); changed != 0.25 {
		t.Errorf("%v of the pixels changed, want a quarter", changed)
	}
}

func TestASheetHoldsEachTileWhole(t *testing.T) {
	for count := 2; count <= 36; count++ {
		tiles := make([]Tile, count)
		for i := range tiles {
			tiles[i] = Tile{stripes(color.NRGBA{R: uint8(i + 1), A: 255}), "a label that is wider than its tile"}
		}
		columns := Columns(count, 2)
		sheet, pixels := Sheet(tiles, columns).(*image.RGBA), map[uint8]int{}
		for at := 0; at < len(sheet.Pix); at += 4 {
			if sheet.Pix[at+1] == 0 {
				pixels[sheet.Pix[at]]++
			}
		}
		for i := range tiles {
			if pixels[uint8(i+1)] != 40*30 || columns%2 != 0 {
				t.Fatalf("of %d tiles in %d columns, number %d has %d pixels", count, columns, i, pixels[uint8(i+1)])
			}
		}
	}
}

func TestAHugePictureIsNotDecoded(t *testing.T) {
	// This GIF's header claims 65,535 pixels each way.
	if _, err := Decode([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")); err == nil || !strings.Contains(err.Error(), "65535x65535") {
		t.Errorf("decoding gave %v", err)
	}
}
