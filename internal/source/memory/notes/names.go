// Package notes is the folder of notes as files: which names are allowed, how a note is read
// without leaving the folder, and what has changed in it.
//
// A path here is slash-separated, relative to the folder, and ends in the note's extension.
package notes

import (
	"path"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// Prefix is where notes are in a brain.
const Prefix = "models/public/"

// Extensions lists what makes a file a note. Of notes that share a name, the first is read.
var Extensions = []string{".md", ".txt", ".yaml", ".yml", ".json"}

const (
	maxPartBytes = 240 // leaves room for an extension within the usual 255
	maxNameBytes = 700 // leaves room for the brain's own path within macOS's 1,024
	maxParts     = 32
)

// HasExtension reports whether a name ends like a note's file.
func HasExtension(name string) bool { return slices.Contains(Extensions, path.Ext(name)) }

// Name returns what agents call the note at a path.
func Name(file string) string {
	if ScriptName(file) != "" {
		return file
	}
	return strings.TrimSuffix(file, path.Ext(file))
}

// IsNote reports whether a file at this path may be read, staged and written as a note.
func IsNote(file string) bool {
	return (HasExtension(file) || ScriptName(file) != "") && unsafeBecause(Name(file)) == ""
}

// CheckName refuses a name that would lead out of the notes.
func CheckName(name string) error { return refuse(name, unsafeBecause(name)) }

// CheckPortable refuses a name that some clone of the brain could not hold.
func CheckPortable(name string) error { return refuse(name, unportableBecause(name)) }

func refuse(name, cause string) error {
	if cause == "" {
		return nil
	}
	return failure.New(failure.InvalidArguments, "%s: %.200q", cause, name).WithNext("Use a plain name, such as lessons or projects/garden.")
}

// SecurityCheck opens the messages that Vant's clients know by these words.
const SecurityCheck = "Security check failed: "

func unsafeBecause(name string) string {
	const leaves = SecurityCheck + "Path traversal detected: "
	switch {
	case name == "":
		return "the name is empty"
	case len(name) > maxNameBytes || strings.Count(name, "/") >= maxParts:
		return "the name has over 700 bytes or 32 parts"
	case name[0] == '/' || name[0] == '\\' || strings.HasPrefix(name, "~/") || len(name) > 2 && name[1] == ':' && (name[2] == '/' || name[2] == '\\'):
		return leaves + "the name is an absolute path"
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return SecurityCheck + "the name holds a control character or is not UTF-8"
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(name, `\`, "/"), "/") {
		switch {
		case part == "..":
			return leaves + `the name holds ".."`
		case part == "" || part == ".":
			return `a part of the name is empty or "."`
		case len(part) > maxPartBytes:
			return "a part of the name has over 240 bytes"
		case meansGitFolder(part):
			return leaves + "the name leads into .git"
		}
	}
	folders := strings.Split(name, "/")
	folders = folders[:len(folders)-1]
	if slices.ContainsFunc(folders, meansGitFile) {
		return "a folder has the name of one of git's own files"
	}
	// Editors keep their settings, plug-ins' keys and deleted notes in such folders.
	if slices.ContainsFunc(folders, func(folder string) bool { return folder[0] == '.' }) {
		return "a folder whose name starts with a dot is hidden, and holds no notes"
	}
	if strings.Contains(name, `\`) {
		return `the name holds a backslash; folders are separated by "/"`
	}
	if runtime.GOOS == "windows" {
		return unportableBecause(name)
	}
	return ""
}

// gitSpelling returns a part of a path as git compares it with its own names on Windows and macOS.
func gitSpelling(part string) string {
	part, _, _ = strings.Cut(part, ":")
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, strings.TrimRight(part, ". "))
}

func meansGitFolder(part string) bool {
	part = gitSpelling(part)
	return part == ".git" || part == "git~1"
}

// meansGitFile knows the names that git wants to be files, and their short forms on Windows. A
// commit with such a folder fails git fsck, and no other machine could fetch it.
func meansGitFile(part string) bool {
	part = gitSpelling(part)
	if stem, number, _ := strings.Cut(part, "~"); len(part) == 8 && number != "" && strings.Trim(number, "0123456789") == "" {
		return slices.ContainsFunc([]string{"gitmod", "gitatt", "gi7eba", "gi7d29"}, func(short string) bool { return strings.HasPrefix(short, stem) })
	}
	return part == ".gitmodules" || part == ".gitattributes" || part == ".gitignore"
}

func unportableBecause(name string) string {
	if strings.ContainsAny(name, `<>:"|?*`) {
		return `the name holds one of <>:"|?*, which are reserved on Windows`
	}
	for part := range strings.SplitSeq(name, "/") {
		if strings.HasSuffix(part, ".") || strings.HasSuffix(part, " ") {
			return "a name that ends in a dot or a space is reserved on Windows"
		}
		device, _, _ := strings.Cut(part, ".")
		device = strings.ToUpper(strings.TrimRight(device, " "))
		port := len(device) > 3 && (device[:3] == "COM" || device[:3] == "LPT") &&
			utf8.RuneCountInString(device) == 4 && strings.Contains("0123456789¹²³", device[3:])
		if port || slices.Contains([]string{"CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"}, device) {
			return device + " is reserved on Windows"
		}
	}
	return ""
}

// Spellings returns a name as it was given, and then with the accents of its parts encoded the other
// way: as one character with their letter, as keyboards type them, or apart, as macOS often saves them.
func Spellings(name string) []string {
	const most = 16
	if norm.NFC.IsNormalString(name) && norm.NFD.IsNormalString(name) {
		return []string{name}
	}
	spellings := []string{""}
	for _, part := range strings.SplitAfter(name, "/") {
		var longer []string
		for _, form := range []string{part, norm.NFC.String(part), norm.NFD.String(part)} {
			for _, start := range spellings {
				if len(longer) < most && !slices.Contains(longer, start+form) {
					longer = append(longer, start+form)
				}
			}
		}
		spellings = longer
	}
	// Taking accents apart makes a name longer, possibly beyond what a file may be called.
	return slices.DeleteFunc(spellings, func(other string) bool { return other != name && unsafeBecause(other) != "" })
}

// Fold returns one spelling for all names that Windows or macOS take for the same.
func Fold(name string) string { return strings.Map(foldRune, norm.NFC.String(name)) }

func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// CaseClash is the refusal of a new name that folds to the same as an existing one.
func CaseClash(name, existing string) error {
	return failure.New(failure.InvalidArguments, "%q differs only by case or accent encoding from %q, and Windows and macOS cannot hold both", name, existing).
		WithNext("Use the existing spelling, or another name.")
}

// CaseInsensitive is whether this system's file names ignore case by default.
const CaseInsensitive = runtime.GOOS == "windows" || runtime.GOOS == "darwin"
