package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxProjectName is in bytes. What is added to a name to tell it from another may be addedToName longer.
const maxProjectName, addedToName = 80, 20

// A ProjectName is safe as the name of one folder on every system, since notes are filed under it.
// It is one or more parts with + between them, each of which is as SafeNamePart returns it.
type ProjectName string

func (n *ProjectName) UnmarshalText(text []byte) error {
	name := norm.NFC.String(strings.ToLower(string(text)))
	if !IsProjectName(name) {
		return fmt.Errorf("%.100q cannot be a project's name: use up to %d letters, digits, - and _, as in %q", text, maxProjectName, SafeNamePart(name))
	}
	*n = ProjectName(name)
	return nil
}

// IsProjectName reports whether a text is a ProjectName as it stands.
func IsProjectName(name string) bool {
	return len(name) <= maxProjectName+addedToName &&
		!slices.ContainsFunc(strings.Split(name, "+"), func(part string) bool { return part != SafeNamePart(part) })
}

// SafeNamePart makes a name of any text. It is in lower case, since some file systems do not tell cases apart.
func SafeNamePart(text string) string {
	var name strings.Builder
	for _, r := range norm.NFC.String(strings.ToLower(text)) {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' {
			r = '-'
		}
		if name.Len()+len(string(r)) > maxProjectName {
			break
		}
		name.WriteRune(r)
	}
	safe := strings.Trim(name.String(), ".-")
	stem, _, _ := strings.Cut(safe, ".")
	isDevice := slices.Contains([]string{"con", "prn", "aux", "nul"}, stem) ||
		len(stem) == 4 && unicode.IsDigit(rune(stem[3])) && (stem[:3] == "com" || stem[:3] == "lpt")
	if safe == "" || isDevice {
		return SafeNamePart("project-" + safe)
	}
	return safe
}
