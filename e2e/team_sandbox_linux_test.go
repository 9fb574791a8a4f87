package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestATeamsServersAreConfinedAndNeverSeeItsKey(t *testing.T) {
	t.Parallel()
	if err := sandbox.Check(); err != nil {
		t.Skip(err)
	}
	team := testkit.NewTeam(t, 1)
	replica, manuals := team.Replicas[0], t.TempDir()
	replica.Env = append(replica.Env, "VANTAGE_DATABASE_URL="+team.Postgres.URL, "PGPASSWORD=of-the-database")
	// Git runs this for its remote, as it would a credential helper.
	seenByGit, ssh := filepath.Join(replica.User, "seen"), filepath.Join(replica.User, "ssh")
	if err := os.WriteFile(ssh, []byte("#!/bin/sh\nenv > "+seenByGit+"\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	replica.Env = append(replica.Env, "GIT_SSH="+ssh, "GIT_SSH_VARIANT=simple")
	// It copies what it can read into its own environment, which the fake server shows.
	const script = `export MANUAL="$(cat $0/page)" CONFIG="$(cat $HUB/config.toml)"; exec "$1"`
	arguments := testkit.JSON([]string{"-c", script, manuals, testkit.Build(t, "internal/testkit/fakeserver")})
	if err := os.WriteFile(filepath.Join(manuals, "page"), []byte("readable"), 0o600); err != nil {
		t.Fatal(err)
	}
	team.Start("[memory]\nremote = \"localhost:brain\"\n[servers.boxed]\ncommand = \"/bin/sh\"\nargs = %s\nenv.HUB = %q\n"+
		"[servers.free]\ncommand = \"/bin/sh\"\nargs = %[1]s\nenv.HUB = %[2]q\nunconfined = true\n", arguments, replica.Home)
	bot := connectThrough(t, team, 0, team.Token("bot", "member"))

	boxed, free := bot.must("boxed__environment", `{}`).Text(), bot.must("free__environment", `{}`).Text()
	wantText(t, boxed, "MANUAL=readable", "CONFIG=\n")
	wantText(t, free, "CONFIG=[team]")
	wantNoText(t, boxed, team.Postgres.URL)
	wantEqual(t, "a write without its remote", bot.call("vant_set_memory", `{"file":"a","content":"b"}`).Token(), "source_unavailable")
	git, _ := os.ReadFile(seenByGit)
	wantText(t, string(git), "GIT_TERMINAL_PROMPT")
	wantNoText(t, boxed+free+string(git), testkit.TeamKey, "VANTAGE_DATABASE_URL", "of-the-database")
}

func TestATeamsNpxServerIsDownloadedAndThenHasNoNetwork(t *testing.T) {
	t.Parallel()
	if err := sandbox.Check(); err != nil {
		t.Skip(err)
	}
	team := testkit.NewTeam(t, 1)
	replica, server := team.Replicas[0], testkit.ReferenceServer(t, "filesystem")[1]
	manual := replica.WriteFile("manuals/a.txt", "how to")
	registry, _ := serveDocsPackage(t, replica.Product, manual, server)
	// The table says nothing of a sandbox. The server's own code is among its arguments, so that it may read that.
	team.Start("[servers.docs]\ncommand = 'npx'\nargs = %s\nenv = { API_TOKEN = 'a-private-value', npm_config_registry = %q }\n",
		testkit.JSON([]string{"-y", "docs", filepath.Dir(manual), filepath.Dir(server)}), registry)
	bot := connectThrough(t, team, 0, team.Token("bot", "member"))
	wantEqual(t, "the manual", bot.must("docs__read_text_file", testkit.JSON(atPath(manual))).Text(), "how to")
}
