package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// manual maps the path of each page that people wrote to its text.
func manual() map[string]string {
	paths, _ := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	guides, _ := filepath.Glob(filepath.Join(testkit.Root(), "docs", "guides", "*.md"))
	pages := map[string]string{}
	for _, path := range slices.Concat(paths, guides, []string{filepath.Join(testkit.Root(), "README.md")}) {
		text, _ := os.ReadFile(path)
		pages[path] = string(text)
	}
	return pages
}

// pageName tells a guide from the reference page that has the same file name.
func pageName(path string) string {
	name, _ := filepath.Rel(testkit.Root(), path)
	return strings.TrimPrefix(filepath.ToSlash(name), "docs/")
}

func found(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func TestDocsLinkToWhatExistsAndExplainEachKey(t *testing.T) {
	t.Parallel()
	var all string
	for path, page := range manual() {
		all += page
		for _, link := range found(`\]\(([\w./-]+)(?:#[\w-]+)?\)`, page) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link)); err != nil {
				t.Errorf("%s links to %s", pageName(path), link)
			}
		}
		for _, example := range found("(?s)```toml\n(.*?)```", page) {
			if strings.HasPrefix(pageName(path), "team") && !strings.Contains(example, "[team]") {
				example = "[team]\nurl = 'https://hub.example.com'\n" + example // some keys exist only on a team's hub
			}
			_, err := config.Parse("", []byte(example))
			if strings.HasPrefix(example, "# "+projectFile) {
				_, err = config.ParseProjectFile("", []byte(example))
			}
			if err != nil {
				t.Errorf("an example in %s: %v", pageName(path), err)
			}
		}
	}
	for table, rows := range allConfigKeys() {
		for _, row := range rows {
			if !regexp.MustCompile("[`.]" + row[0] + "[` ]").MatchString(all) {
				t.Errorf("no page explains %s under [%s]", row[0], table)
			}
		}
	}
}

// wantKnownWords checks a command that cannot be run as it stands: its name and its flags must exist.
func wantKnownWords(t *testing.T, p *testkit.Product, line string) {
	t.Helper()
	line, _, _ = strings.Cut(line, " -- ")
	words := strings.Fields(found(`^vantage-mcp((?: [a-z]+){0,2})`, line)[0])
	help := p.Try("", append(words, "--help")...)
	if help.Status != 0 {
		t.Errorf("%s: %s", line, help.Stderr)
	}
	for _, flag := range found(` (--[a-z-]+)`, line) {
		if !strings.Contains(help.Stdout, flag+" ") {
			t.Errorf("%s: there is no flag %s", line, flag)
		}
	}
}

// A reader follows one page in an empty home, with local stand-ins for what the page takes from elsewhere.
type reader struct {
	*testkit.Product
	t    *testing.T
	vant string
	// absent are the sources whose `add` could not be run.
	absent []string
	// ownValues turns the home folder and the address that a transcript names into this test's.
	ownValues *strings.Replacer
	// waiting is the transcript's command that awaits approval while the next ones run.
	waiting *typedCommand
}

func newReader(t *testing.T, page string) *reader {
	p := testkit.NewProduct(t)
	if strings.Contains(page, "$ vantage-mcp call vantage_start") {
		p = testkit.NewBlenderProduct(t)
		p.Configure("[scene]\nprogram = %q\n", testkit.Blender(t)) // a reader has the default policy
	}
	if strings.Contains(page, "install blender") {
		testkit.Blender(t)
	}
	agents, fake := p.PrepareAgents(), testkit.Build(t, "internal/testkit/fakeserver")
	for name, command := range map[string]string{
		"vantage-mcp": p.Program, "claude": agents.Claude, "codex": agents.Codex, "gemini": agents.Gemini, "tracker-mcp": fake, "shop-mcp": fake,
		"npx": strings.Join(testkit.ReferenceServer(t, "filesystem"), " ") + ` "$PWD" #`,
	} {
		p.Output("chmod", "+x", p.WriteFile("bin/"+name, "#!/bin/sh\nexec "+command+` "$@"`+"\n"))
	}
	if strings.Contains(page, "$ createdb ") {
		database := testkit.StartPostgres(t).Connect().Config()
		p.Env = append(p.Env, "PGHOST="+database.Host, "PGUSER="+database.User)
		for _, name := range []string{"postgres/createdb", "postgres/dropdb", "curl", "openssl"} {
			p.Output("ln", "-s", testkit.Need(t, name), "bin")
		}
	}
	p.Env = append(p.Env, "API_TOKEN=a-token", "PATH="+filepath.Join(p.User, "bin")+":"+strings.TrimSpace(p.Output("printenv", "PATH")))
	p.Output("cp", "-r", filepath.Join(testkit.Root(), "examples"), filepath.Join(testkit.Root(), "LICENSE"), ".")
	return &reader{Product: p, t: t, ownValues: strings.NewReplacer("/home/you", p.User, trialAddress, testkit.FreeAddress(t))}
}

func (r *reader) follow(line string) {
	r.t.Helper()
	matches := func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }
	if strings.HasPrefix(line, "vantage-mcp --server &") {
		r.vant = r.Vant().URL
		return
	}
	// The addresses that a page names are somebody's. Only those that stand for this test's own servers are used.
	addresses := found(`((?:\w+://|git@)[^\s'"]+)`, line)
	switch {
	case len(addresses) == 1 && r.vant != "" && strings.HasPrefix(addresses[0], "http://localhost:3456/"):
		line = strings.Replace(line, "http://localhost:3456", r.vant, 1)
	case len(addresses) == 1 && strings.HasPrefix(addresses[0], "http://127.0.0.1:8788/"):
		line = strings.Replace(line, "http://127.0.0.1:8788", strings.TrimSuffix(r.URL(), "/"), 1)
	case matches(`^vantage-mcp memory connect git@\S+$`):
		r.Output("git", "init", "--bare", "remote.git")
		line = strings.Replace(line, addresses[0], filepath.Join(r.User, "remote.git"), 1)
	case !matches(`^(vantage-mcp|claude|codex|gemini) `):
		return // building, packaging and measuring have tests of their own
	case addresses != nil, matches(`&\s*(#|$)| (ID|NAME|URL|FILE|TARGET)\b|then approve|^vantage-mcp (hub|console|login|--stdio|--ping|--wait)|--openapi|--url|--sandbox`),
		slices.ContainsFunc(r.absent, func(source string) bool { return matches(`\b` + source + `(__|\b)`) }):
		r.absent = append(r.absent, found(`^vantage-mcp add ([\w-]+)`, line)...)
		if strings.HasPrefix(line, "vantage-mcp ") {
			wantKnownWords(r.t, r.Product, line)
		}
		r.t.Logf("not run, as it needs an address, a download, an id or a person: %s", line)
		return
	}
	if outcome := testkit.Finish(r.Command("bash", "-o", "pipefail", "-c", line), testkit.Passphrase+"\n"); outcome.Status != 0 {
		r.t.Errorf("%s: status %d\n%s%s", line, outcome.Status, outcome.Stdout, outcome.Stderr)
	}
}

func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	for path, page := range manual() {
		t.Run(pageName(path), func(t *testing.T) {
			r := newReader(t, page)
			if pageName(path) == "projects.md" {
				r.RunWith(testkit.Passphrase+"\n", "passphrase")
				r.Product = newProject(r.Product, "shop", "")
			}
			for _, block := range found("(?s)```((?:sh|console)\n.*?)```", page) {
				language, text, _ := strings.Cut(block, "\n")
				if language == "console" {
					r.replay(text)
					continue
				}
				for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
					r.follow(strings.TrimSpace(line))
				}
			}
			for _, mention := range found("`(vantage-mcp [^`\n]+)`", page) {
				wantKnownWords(t, r.Product, mention)
			}
		})
	}
}
