package main

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// forgeSettings follow ContextForge's tuning guide for the most MCP calls a second. Its rate limits are off. Of its
// records of a call only the cheapest is on: a row of tool_metrics, which it buffers. The guide advises against
// sessions, but only within one does this version keep its connection to a server, which makes it three times as fast.
const forgeSettings = `
MCPGATEWAY_UI_ENABLED=false MCPGATEWAY_ADMIN_API_ENABLED=false MCPGATEWAY_A2A_ENABLED=false MCPGATEWAY_CATALOG_ENABLED=false LLMCHAT_ENABLED=false
PLUGINS_ENABLED=false OBSERVABILITY_ENABLED=false ENABLE_METRICS=false AUDIT_TRAIL_ENABLED=false SECURITY_LOGGING_ENABLED=false
STRUCTURED_LOGGING_DATABASE_ENABLED=false CORRELATION_ID_ENABLED=false MCPGATEWAY_PERFORMANCE_NET_CONNECTIONS_ENABLED=false
PERFORMANCE_TRACKING_ENABLED=false METRICS_AGGREGATION_ENABLED=false TOKEN_USAGE_LOGGING_ENABLED=false COMPRESSION_ENABLED=false
DISABLE_ACCESS_LOG=true LOG_LEVEL=ERROR RATE_LIMITING_ENABLED=false
CACHE_TYPE=redis AUTH_CACHE_ENABLED=true AUTH_CACHE_BATCH_QUERIES=true REGISTRY_CACHE_ENABLED=true
AUTH_CACHE_USER_TTL=300 AUTH_CACHE_TEAM_TTL=300 AUTH_CACHE_ROLE_TTL=300 AUTH_CACHE_REVOCATION_TTL=120
USE_STATEFUL_SESSIONS=true JSON_RESPONSE_ENABLED=true DB_POOL_CLASS=queue DB_POOL_SIZE=50 DB_MAX_OVERFLOW=10 REDIS_MAX_CONNECTIONS=100
DB_METRICS_RECORDING_ENABLED=true METRICS_BUFFER_FLUSH_INTERVAL=5
SSRF_ALLOW_LOCALHOST=true PASSWORD_CHANGE_ENFORCEMENT_ENABLED=false
JWT_SECRET_KEY=Zq7vN2xKp9LmT4wRb8YcH3sJd6FgA1uEo5iWnXtV AUTH_ENCRYPTION_SECRET=Hs4Jd8KqL2mPz6XcV9bNw3RtY7uGf1AeTi5oWkCy
PLATFORM_ADMIN_PASSWORD=Bv6!rTq9#Lm2xWz8Kp4sJd7N DEFAULT_USER_PASSWORD=Gh3!nYw7#Pq5zXc1Vb9mRt2L BASIC_AUTH_PASSWORD=Mk8!dFs2#Wx6cZq4Tn7bHy3P`

// A contextForge is the peer, with a worker for each core, Redis, and a database of its own on our server.
type contextForge struct {
	*run
	address, token string
	database       *pgx.Conn
}

func (r *run) startContextForge(server *testkit.Postgres, upstream string) *contextForge {
	_, err := server.Connect().Exec(context.Background(), `CREATE DATABASE contextforge`)
	r.check(err)
	database := strings.Replace(server.URL, "/postgres?", "/contextforge?", 1)
	p, python, redisPort, listen := testkit.NewProduct(r), testkit.Need(r, "contextforge/bin/python"), r.freePort(), "127.0.0.1:"+r.freePort()
	p.Env = append(append(p.Env, strings.Fields(forgeSettings)...), "REDIS_URL=redis://127.0.0.1:"+redisPort+"/0",
		"DATABASE_URL="+strings.Replace(database, "postgres:", "postgresql+psycopg:", 1))
	r.keepRunning(p, testkit.Need(r, "redis/bin/redis-server"), "--bind", "127.0.0.1", "--port", redisPort, "--save", "")
	run := func(arguments ...string) string {
		var problems bytes.Buffer
		command := p.Command(python, arguments...)
		command.Stderr = &problems
		output, err := command.Output()
		if err != nil {
			r.Fatalf("%v: %v\n%s", arguments, err, &problems)
		}
		return strings.TrimSpace(string(output))
	}
	run("-m", "mcpgateway.bootstrap_db")
	log := r.keepRunning(p, python, "-m", "gunicorn", "--worker-class", "uvicorn.workers.UvicornWorker", "--preload", "--timeout", "600", "--keep-alive", "600",
		"--workers", strconv.Itoa(runtime.NumCPU()), "--reuse-port", "--bind", listen, "mcpgateway.main:app")
	f := &contextForge{run: r, address: "http://" + listen, token: run("-m", "mcpgateway.utils.create_jwt_token", "--username", "admin@example.com", "--admin", "--exp", "600")}
	for deadline, probe := time.Now().Add(5*time.Minute), (&http.Client{Timeout: 5 * time.Second}); ; time.Sleep(200 * time.Millisecond) {
		if response, err := probe.Get(f.address + "/health"); err == nil && response.Body.Close() == nil {
			break
		} else if time.Now().After(deadline) {
			text, _ := os.ReadFile(log)
			r.Fatalf("ContextForge did not start:\n%s", text)
		}
	}
	added := testkit.Fetch(r, "POST", f.address+"/gateways", testkit.JSON(object{"name": "app", "url": upstream, "transport": "STREAMABLEHTTP", "visibility": "public"}),
		"Authorization: Bearer "+f.token, "Content-Type: application/json")
	if added.Status != http.StatusOK {
		r.Fatalf("ContextForge did not add the server: %d %s", added.Status, added.Body)
	}
	f.database, err = pgx.Connect(context.Background(), database)
	r.check(err)
	return f
}

func (f *contextForge) connect(int) *poster {
	return f.newPoster(f.address+"/mcp/", f.token, withSessions)
}

// checkLog makes sure that the peer did record calls.
func (f *contextForge) checkLog() {
	var rows int
	if f.check(f.database.QueryRow(context.Background(), `SELECT count(*) FROM tool_metrics`).Scan(&rows)); rows == 0 {
		f.Fatalf("ContextForge recorded no call")
	}
}

// keepRunning starts a server that is stopped with the section, and returns the path of its output.
func (r *run) keepRunning(p *testkit.Product, program string, arguments ...string) string {
	output, err := os.Create(filepath.Join(r.TempDir(), "output"))
	r.check(err)
	defer output.Close()
	command := p.Command(program, arguments...)
	command.Stdout, command.Stderr = output, output
	group, err := child.Start(command) // ContextForge's workers have children that would outlive them
	r.check(err)
	r.Cleanup(group.Kill)
	return output.Name()
}

func (r *run) freePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
