package testkit

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// A Postgres is a real database server of one test, reached by a Unix socket.
type Postgres struct {
	// URL leads to its one database, which starts empty.
	URL string

	t        T
	programs string
	folder   string
	settings []string
	server   *exec.Cmd
}

// StartPostgres starts a server that ends with the test. Settings are as in "fsync=on"; by default nothing is synced.
func StartPostgres(t T, settings ...string) *Postgres {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(Need(t, "postgres/initdb"))
	if err != nil {
		t.Fatalf("%v", err)
	}
	// The folder is outside the test's own, because a socket's path must be short, and the server may run as another user.
	folder, err := os.MkdirTemp("", "pg")
	if err == nil {
		err = os.Chmod(folder, 0o777)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	p := &Postgres{URL: "postgres://hub@/postgres?host=" + folder, t: t, programs: filepath.Dir(initdb), folder: folder}
	p.settings = append([]string{"fsync=off", "listen_addresses=", "unix_socket_directories=" + folder}, settings...)
	t.Cleanup(func() {
		p.Kill()
		os.RemoveAll(folder)
	})
	if output, err := p.command("initdb", "--no-sync", "--auth=trust", "--username=hub", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	p.Start()
	return p
}

func (p *Postgres) command(program string, arguments ...string) *exec.Cmd {
	words := append([]string{filepath.Join(p.programs, program), "-D", filepath.Join(p.folder, "data")}, arguments...)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		words = append([]string{Need(p.t, "setpriv"), "--reuid=postgres", "--regid=postgres", "--clear-groups", "--pdeathsig=QUIT"}, words...)
	}
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = p.folder, []string{}
	return command
}

// Start starts the server again after Kill, and waits until it takes connections.
func (p *Postgres) Start() {
	p.t.Helper()
	var arguments []string
	for _, setting := range p.settings {
		arguments = append(arguments, "-c", setting)
	}
	p.server = p.command("postgres", arguments...)
	if err := p.server.Start(); err != nil {
		p.t.Fatalf("%v", err)
	}
	Await(p.t, "PostgreSQL", func() bool {
		conn, err := pgx.Connect(context.Background(), p.URL)
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Kill ends the server without a checkpoint, so that its next start recovers as from a crash.
func (p *Postgres) Kill() {
	if p.server != nil {
		_ = p.server.Process.Signal(syscall.SIGQUIT)
		_ = p.server.Wait()
		p.server = nil
	}
}

// Connect returns a connection that is closed when the test ends.
func (p *Postgres) Connect() *pgx.Conn {
	p.t.Helper()
	conn, err := pgx.Connect(context.Background(), p.URL)
	if err != nil {
		p.t.Fatalf("%v", err)
	}
	p.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}
