package picture

import (
	"image"
	"image/color"
	"math"
	"strings"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/inconsolata"
	"golang.org/x/image/math/fixed"
)

const (
	gap         = 4
	labelHeight = 20
	baseline    = 14
)

// A Tile is one picture of a sheet.
type Tile struct {
	Picture image.Image
	Label   string
}

// Columns returns how many of so many tiles go in a row. Tiles that belong together in runs of
// the given length stay in one row, unless that would make the sheet very wide.
func Columns(tiles, run int) int {
	columns := int(math.Ceil(math.Sqrt(float64(tiles))))
	if run < 1 || run > columns+1 {
		return columns
	}
	return (columns + run - 1) / run * run
}

// Sheet arranges tiles in rows, each with its label below it. A single tile is returned as it is.
func Sheet(tiles []Tile, columns int) image.Image {
	if len(tiles) == 1 {
		return tiles[0].Picture
	}
	face := inconsolata.Regular8x16
	var largest image.Point
	for _, tile := range tiles {
		size := tile.Picture.Bounds().Size()
		largest = image.Pt(max(largest.X, size.X), max(largest.Y, size.Y))
	}
	labels, lines := make([][]string, len(tiles)), 1
	for i, tile := range tiles {
		labels[i] = wrap(tile.Label, max(largest.X/face.Advance, 1))
		lines = max(lines, len(labels[i]))
	}
	cell := largest.Add(image.Pt(gap, lines*labelHeight+gap))
	columns = min(columns, len(tiles))
	rows := (len(tiles) + columns - 1) / columns
	sheet := image.NewRGBA(image.Rect(0, 0, columns*cell.X+gap, rows*cell.Y+gap))
	draw.Draw(sheet, sheet.Rect, image.NewUniform(color.Gray{24}), image.Point{}, draw.Src)
	for i, tile := range tiles {
		corner := image.Pt(gap+i%columns*cell.X, gap+i/columns*cell.Y)
		drawOnCheckers(sheet, image.Rectangle{corner, corner.Add(tile.Picture.Bounds().Size())}, tile.Picture)
		for line, text := range labels[i] {
			pen := font.Drawer{Dst: sheet, Src: image.White, Face: face, Dot: fixed.P(corner.X, corner.Y+largest.Y+line*labelHeight+baseline)}
			pen.DrawString(text)
		}
	}
	return sheet
}

// wrap breaks a label into at most two lines, at a space if it can. If it is longer still, its middle is left out.
func wrap(label string, width int) []string {
	letters := []rune(label)
	if len(letters) <= width {
		return []string{label}
	}
	end := width
	for space := width; space > 0 && len(letters)-space-1 <= width; space-- {
		if letters[space] == ' ' {
			end = space
			break
		}
	}
	return []string{string(letters[:end]), strings.TrimSpace(string(letters[max(end, len(letters)-width):]))}
}
