package testkit

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// NewTeamBehindNginx is NewTeam with a real nginx as the balancer, which is configured by deploy/nginx.conf and does the TLS.
// Requests to the team's URL need the team's Authority.
func NewTeamBehindNginx(t T, replicas int) *Team {
	t.Helper()
	nginx, team := Need(t, "nginx"), newTeam(t, replicas)
	address, servers := FreeAddress(t), ""
	team.URL, team.Authority = "https://"+address, NewAuthority(t)
	for _, replica := range team.Replicas {
		replica.Flags = []string{"--listen", FreeAddress(t)}
		servers += "server " + replica.Flags[1] + "${1}"
	}

	p := NewProduct(t)
	certificate, key := filepath.Join(p.User, "fullchain.pem"), filepath.Join(p.User, "privkey.pem")
	team.Authority.Issue(certificate, key)
	site := strings.NewReplacer("listen 443", "listen "+address, "/etc/ssl/hub", p.User, "/var/log/nginx", p.User).Replace(Deployed(t, "nginx.conf"))
	site = regexp.MustCompile(`(?:server 10\.[\d.:]+(.*\n)\s*)+`).ReplaceAllString(site, servers)
	settings := "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		settings += fmt.Sprintf("%s_temp_path %[1]s;\n", kind)
	}
	process := p.Command(nginx, "-p", p.User, "-e", "error.log", "-c", p.WriteFile("nginx.conf", settings+site+"}\n"))
	process.Stderr = os.Stderr
	if err := process.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	Await(t, "nginx", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return team
}

// FreeAddress returns a loopback address on which nothing listens just now.
func FreeAddress(t T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Deployed returns a file of the folder deploy.
func Deployed(t T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(), "deploy", name))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return string(content)
}

// unitSetting returns the value of a key in the systemd unit that operators install.
func unitSetting(t T, key string) string {
	t.Helper()
	_, rest, _ := strings.Cut(Deployed(t, "vantage-mcp.service"), "\n"+key+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// BeginStop sends the replica the signal that its systemd unit names. The balancer is not told. Wait returns once the replica has ended.
func (r *Replica) BeginStop() (wait func()) {
	r.T.Helper()
	r.Send(map[string]os.Signal{"SIGTERM": syscall.SIGTERM, "SIGINT": os.Interrupt}[unitSetting(r.T, "KillSignal")])
	return func() {
		r.T.Helper()
		err := r.process.Wait()
		r.address.Store(nil)
		if r.process = nil; err != nil {
			r.T.Fatalf("the replica did not end in good order: %v\n%s", err, r.Log())
		}
	}
}
