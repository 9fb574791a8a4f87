package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/pyodide"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

const (
	noticesFile   = "THIRD_PARTY_NOTICES.txt"
	pyodideNotice = `Pyodide is under the Mozilla Public License 2.0: https://mozilla.org/MPL/2.0/
Its npm package is embedded unchanged. Its source, with the notices of the libraries that its
WebAssembly build links, is at https://github.com/pyodide/pyodide
`
	modelNotice = `This model is under the Apache License 2.0, whose text is in this file with other software that it covers.
It is embedded in a changed form: its weights are rounded to one byte each. The original is at https://huggingface.co/` + meaning.Repository + "\n"
)

// writeNotices gathers the licences of all that is linked into the program on any system.
func writeNotices(path, pythonLicense string) error {
	folders, err := linkedModules()
	if err != nil {
		return err
	}
	python, err := os.ReadFile(pythonLicense)
	if err != nil {
		return err
	}
	notices := map[string]string{"Pyodide " + pyodide.Version: pyodideNotice, "CPython, as built by Pyodide": string(python), meaning.Repository: modelNotice}
	isNotice := regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-.].*)?$`)
	for module, folder := range folders {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			if isNotice.MatchString(file.Name()) && !strings.HasSuffix(file.Name(), ".go") {
				text, _ := os.ReadFile(filepath.Join(folder, file.Name()))
				notices[module] += string(text) + "\n"
			}
		}
		if strings.TrimSpace(notices[module]) == "" {
			return fmt.Errorf("%s has no licence file in %s", module, folder)
		}
	}
	text := []byte("vantage-mcp includes the following software.\n")
	for _, name := range slices.Sorted(maps.Keys(notices)) {
		text = fmt.Appendf(text, "\n%s\n%s\n%[1]s\n\n%[3]s\n", strings.Repeat("=", 79), name, strings.TrimSpace(notices[name]))
	}
	return os.WriteFile(path, text, 0o644)
}

// linkedModules maps the name and version of each module, and of Go itself, to its folder.
func linkedModules() (map[string]string, error) {
	listed, err := exec.Command("go", "env", "GOROOT").Output()
	listed = append([]byte("The Go standard library\t"), listed...)
	for _, system := range []string{"linux", "darwin", "windows"} {
		if err != nil {
			break
		}
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./cmd/vantage-mcp")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0"), os.Stderr
		var more []byte
		more, err = list.Output()
		listed = append(listed, more...)
	}
	folders := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		if module, folder, found := strings.Cut(strings.TrimSpace(line), "\t"); found {
			folders[module] = folder
		}
	}
	return folders, err
}
