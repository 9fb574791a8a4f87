package main

import (
	"archive/zip"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

type object = map[string]any

// writeBundle makes an MCP bundle, which Claude Desktop installs when it is opened: a zip with a manifest.
func writeBundle(program, extras, version, system, output string) error {
	entryPoint := "server/" + filepath.Base(program)
	launch := object{"command": "${__dirname}/" + entryPoint, "args": []string{"--stdio"}}
	if system != "windows" { // some builds of Claude Desktop unpack a bundle without the files' modes
		launch = object{"command": "/bin/sh", "args": []string{"-c", `[ -x "$0" ] || /bin/chmod u+x "$0"; exec "$0" --stdio`, "${__dirname}/" + entryPoint}}
	}
	manifest, err := json.Marshal(object{
		"manifest_version": "0.3",
		"name":             buildinfo.Name,
		"version":          version,
		"description":      "Safe, cheap access to a live 3D application, a git-backed memory, and any MCP server or OpenAPI app.",
		"author":           object{"name": "The vantage-mcp authors"},
		"license":          "MIT",
		"server": object{
			"type": "binary", "entry_point": entryPoint,
			"mcp_config": launch,
		},
		"tools_generated": true,
		"compatibility":   object{"platforms": []string{strings.Replace(system, "windows", "win32", 1)}},
	}, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	files := map[string][]byte{"manifest.json": manifest}
	for name, path := range map[string]string{entryPoint: program, "LICENSE": "LICENSE", noticesFile: filepath.Join(extras, noticesFile)} {
		if files[name], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	bundle, err := os.Create(output)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(bundle)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
		if header.SetMode(0o644); name == entryPoint {
			header.SetMode(0o755)
		}
		member, err := archive.CreateHeader(header)
		if err == nil {
			_, err = member.Write(files[name])
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), bundle.Close())
}
