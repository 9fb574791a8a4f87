package toolsearch

import (
	"net/netip"
	"path"
	"strings"
	"time"
	"unicode"
)

// kindOf returns the words by which tools speak of a value such as a path or an address, or "" for a plain word.
func kindOf(token string) string {
	token = strings.ToLower(token)
	if !strings.ContainsAny(token, `/\.@:-$€£#`) {
		return ""
	}
	extension := path.Ext(strings.ReplaceAll(token, `\`, "/"))
	fileKind, isFile := kindOfFile(strings.TrimPrefix(extension, "."))
	local, domain, hasAt := strings.Cut(token, "@")
	switch {
	case strings.Contains(token, "://") || strings.HasPrefix(token, "www."):
		return "url webpage " + fileKind
	case hasAt && local != "" && strings.Contains(domain, ".") && !strings.ContainsAny(domain[:1], "0123456789"):
		return "email"
	case isFile && (len(token) > len(extension) || strings.HasPrefix(token, ".")):
		return "file " + fileKind
	case isPath(token) && extension != "" && !strings.HasSuffix(token, "/"+extension):
		return "file"
	case isPath(token):
		return "directory path"
	case strings.Contains(" .com .org .net .io .dev .edu .gov ", " "+extension+" "):
		return "url website domain"
	case strings.IndexAny(token, "$€£") == 0 && strings.ContainsFunc(token, unicode.IsDigit):
		return "price"
	case token[0] == '#' && len(token) > 1 && strings.Trim(token[1:], "0123456789") == "":
		return "number"
	}
	if _, err := netip.ParseAddr(token); err == nil {
		return "ip address"
	}
	if _, err := time.Parse(time.DateOnly, token[:min(len(token), len(time.DateOnly))]); err == nil {
		return "date"
	}
	return ""
}

func isPath(token string) bool {
	for _, start := range []string{"/", "./", "../", "~/", `.\`, `\\`} {
		if strings.HasPrefix(token, start) && !strings.Contains(token, "{") { // braces make it an API's route
			return true
		}
	}
	return strings.Index(token, `:\`) == 1
}

func kindOfFile(extension string) (kind string, known bool) {
	switch extension {
	case "pdf", "json", "xml", "yaml", "html", "svg", "csv", "sql", "zip":
		return extension, true
	case "md":
		return "markdown", true
	case "txt", "log":
		return "text", true
	case "doc", "docx", "odt":
		return "word document docx", true
	case "xls", "xlsx", "ods":
		return "excel spreadsheet", true
	case "ppt", "pptx":
		return "presentation", true
	case "png", "jpg", "jpeg", "gif", "webp":
		return "image", true
	case "mp3", "wav", "flac", "m4a":
		return "audio", true
	case "mp4", "mov", "mkv", "webm":
		return "video", true
	case "blend", "fbx", "glb", "gltf", "obj":
		return "scene", true
	case "py", "go", "rs", "java", "ts", "tsx", "sh", "css", "yml", "toml", "ini", "env":
		return "", true
	}
	return "", false
}
