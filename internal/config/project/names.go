package project

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxName is in bytes, and leaves room for what is added to a name that is taken.
const maxName = 80

// CheckName refuses a name that is not safe as one folder's name on every system. Notes are filed under it.
func CheckName(name string) error {
	if parts := strings.Split(name, "+"); len(name) > maxName+20 || name != safeName(parts[0])+name[len(parts[0]):] || !arePlain(parts[1:]) {
		return fmt.Errorf("%q cannot be a project's name: use up to %d lower-case letters, digits, - and _, as in %q", name, maxName, safeName(name))
	}
	return nil
}

// safeName makes a name of any text. It is in lower case, since some file systems do not tell cases apart.
func safeName(text string) string {
	var name strings.Builder
	for _, r := range norm.NFC.String(strings.ToLower(text)) {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' {
			r = '-'
		}
		if name.Len()+len(string(r)) > maxName {
			break
		}
		name.WriteRune(r)
	}
	safe := strings.Trim(name.String(), ".-")
	stem, _, _ := strings.Cut(safe, ".")
	isDevice := slices.Contains([]string{"con", "prn", "aux", "nul"}, stem) ||
		len(stem) == 4 && unicode.IsDigit(rune(stem[3])) && (stem[:3] == "com" || stem[:3] == "lpt")
	if safe == "" || isDevice {
		return safeName("project-" + safe)
	}
	return safe
}

func arePlain(parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return part != safeName(part) })
}

// nameFromRemote gives every spelling of one repository's address the same name, such as example.com+acme+shop,
// and no two repositories the same one. So it is the same on each of the owner's machines, whatever else they hold.
func nameFromRemote(remote string) string {
	host, location := "", strings.ReplaceAll(remote, `\`, "/")
	if address, err := url.Parse(remote); err == nil && strings.Contains(remote, "://") {
		host, location = address.Hostname(), address.Path
	} else if before, after, ok := strings.Cut(location, ":"); ok && len(before) > 1 && !strings.Contains(before, "/") {
		host, location = before[strings.LastIndex(before, "@")+1:], after // as in git@example.com:acme/shop
	}
	location = strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+strings.ToLower(location)), ".git"), "/")
	parts := strings.Split(strings.ToLower(host)+location, "/")
	if name := strings.Join(parts, "+"); len(parts) > 1 && len(name) <= maxName && arePlain(parts) {
		return name
	}
	return fmt.Sprintf("%s+%.8x", safeName(parts[len(parts)-1]), sha256.Sum256([]byte(strings.Join(parts, "/"))))
}

// remoteName returns the name that the repository's remote gives it, or "" if it has none.
func (p Place) remoteName() string {
	remote := p.remote()
	if remote == "" {
		return ""
	}
	if strings.HasPrefix(remote, ".") {
		remote = filepath.Join(p.Folder, remote)
	}
	return nameFromRemote(remote)
}

func (p Place) folderName() string {
	return safeName(strings.TrimSuffix(filepath.Base(p.Folder), ".git"))
}
