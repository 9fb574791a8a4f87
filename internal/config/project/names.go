package project

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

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
	if name := strings.Join(parts, "+"); len(parts) > 1 && !strings.Contains(host+location, "+") && config.IsProjectName(name) {
		return name
	}
	return fmt.Sprintf("%s+%.8x", config.SafeNamePart(parts[len(parts)-1]), sha256.Sum256([]byte(strings.Join(parts, "/"))))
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
	return config.SafeNamePart(strings.TrimSuffix(filepath.Base(p.Folder), ".git"))
}
