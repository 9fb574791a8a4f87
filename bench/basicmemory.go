package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// basicMemory gives the peer the notes as files, lets it index them, and searches through its MCP server.
// It has its default settings, which search by words and meaning, unless BASIC_MEMORY_* variables say otherwise.
func (r *run) basicMemory(p *testkit.Product, notes map[string]string) noteSearch {
	program, folder := testkit.Need(r, "basic-memory/bin/basic-memory"), r.TempDir()
	r.writeNotes(folder, notes)
	p.Env = append(p.Env, "BASIC_MEMORY_HOME="+folder, "BASIC_MEMORY_NO_PROMOS=1", "BASIC_MEMORY_AUTO_UPDATE=false",
		"FASTEMBED_CACHE_PATH="+filepath.Join(testkit.ToolsDir(), "basic-memory-model"))
	for _, variable := range os.Environ() { // It downloads its model.
		for _, prefix := range []string{"BASIC_MEMORY_", "HF_", "SSL_CERT_", "HTTPS_PROXY="} {
			if strings.HasPrefix(variable, prefix) {
				p.Env = append(p.Env, variable)
			}
		}
	}
	if output, err := p.Command(program, "reindex").CombinedOutput(); err != nil {
		r.Fatalf("basic-memory reindex: %v\n%s", err, output)
	}
	command := p.Command(program, "mcp")
	command.Stderr = new(strings.Builder)
	peer := testkit.Start(r, command).Greet("2025-11-25", "bench")
	return func(query string) (names []string) {
		answer := peer.Must("search_notes", object{"query": query, "page_size": 5, "output_format": "json"})
		if !answer.Get("results").IsArray() {
			r.Fatalf("basic-memory answers %q with %s", query, answer.Text())
		}
		for _, file := range texts(answer.Get("results.#.file_path")) {
			names = append(names, strings.TrimSuffix(file, ".md"))
		}
		return names
	}
}
