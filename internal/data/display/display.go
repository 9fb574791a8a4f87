// Package display makes text from agents and servers safe to show to a person.
package display

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const blankBraille = '\u2800'

// Text spells out each character that could steer a terminal, reorder text or hide in it.
func Text(text string) string {
	var shown strings.Builder
	for _, r := range text {
		hidden := !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
		if hidden && r != '\n' && r != '\t' {
			fmt.Fprintf(&shown, `\u{%x}`, r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// Indented puts a margin before each line, so that none can pose as the text around it.
func Indented(text, margin string) string {
	return margin + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+margin)
}

// Line is Text for what must not pose as further lines or columns.
func Line(text string) string { return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Text(text)) }

// JSON spreads a value over lines, with all its digits and in its order. What is not valid is shown as it is.
func JSON(value jsontext.Value) string {
	value = value.Clone()
	value.Indent(jsontext.WithIndent("  ")) //nolint:errcheck // see above
	return string(value)
}
