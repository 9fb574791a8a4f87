package main

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// databaseSettings are PostgreSQL's own defaults, but for those that any installation on such a machine would change.
// Only filling the log needs the last three.
var databaseSettings = []string{"fsync=on", "shared_buffers=1GB", "max_connections=300", "max_wal_size=4GB", "wal_level=minimal", "max_wal_senders=0", "maintenance_work_mem=1GB"}

const officeConfig = `%s
[team.groups]
platform = "admin"
design = "member"
audit = "inspector"
[team.limits]
requests_per_minute = 10_000_000
[roles.inspector]
[roles.nightly]
approvers = ["inspector"]
[servers.app]
url = %q
scope = "shared"
`

//go:embed team_log.sql
var fillLog string

// An office is a team's hub with two replicas. Its people are p0@example.com and so on, and all are at home on the first replica.
type office struct {
	*run
	*testkit.Team
	people, records int
	provider        *testkit.Provider
	database        *pgx.Conn
	cookies         map[string]string
}

// newOffice makes the people and their year of records in SQL. Each has a token, and a grant for the upstream's write.
func (r *run) newOffice(upstream string, people, records int) *office {
	o := &office{run: r, Team: testkit.NewTeam(r, 2, databaseSettings...), people: people, records: records, cookies: map[string]string{}}
	o.provider, o.database = testkit.StartProvider(r, o.URL), o.Postgres.Connect()
	o.Configure(officeConfig, o.provider.Config(), upstream)
	o.Replicas[0].Run("log") // which makes the tables
	if records > 0 {
		o.fill()
	}
	o.Start(officeConfig, o.provider.Config(), upstream)
	o.exec(`WITH numbers AS (SELECT 'p' || i AS p FROM generate_series(0, $1 - 1) AS i),
		people AS (INSERT INTO people (name, issuer, subject, groups) SELECT p || '@example.com', $2, p, '{design}' FROM numbers),
		clients AS (INSERT INTO sign_ins (id, person, kind, expires) SELECT p, p || '@example.com', 'client', now() + '1 day' FROM numbers)
		INSERT INTO access_tokens SELECT encode(sha256(('vmcp_at_' || p)::bytea), 'hex'), p, now() + '1 day' FROM numbers`, people, o.provider.Issuer)
	for account, group := range map[string]string{"admin": "platform", "p1": "design", "inspector": "audit"} {
		o.provider.SetGroups(account, group)
		o.cookies[account] = o.provider.Cookie(account)
	}
	o.grantWrites()
	return o
}

func (o *office) exec(statement string, arguments ...any) {
	_, err := o.database.Exec(context.Background(), statement, arguments...)
	o.check(err)
}

func (o *office) number(query string) (number float64) {
	o.check(o.database.QueryRow(context.Background(), query).Scan(&number))
	return number
}

// fill builds the indexes after the rows, which is many times quicker.
func (o *office) fill() {
	rows, _ := o.database.Query(context.Background(), `SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'audit' AND indexname <> 'audit_pkey' ORDER BY 1 DESC`)
	indexes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ Name, Definition string }])
	o.check(err)
	definitions := make(chan string, len(indexes))
	for _, index := range indexes {
		o.exec("DROP INDEX " + index.Name)
		definitions <- index.Definition
	}
	close(definitions)
	o.exec(fmt.Sprintf("SET bench.people = %d; SET bench.records = %d;", o.people, o.records) + fillLog)
	var building sync.WaitGroup
	for range runtime.NumCPU() {
		conn := o.Postgres.Connect()
		building.Go(func() {
			for definition := range definitions {
				_, err := conn.Exec(context.Background(), definition)
				o.check(err)
			}
		})
	}
	building.Wait()
	o.exec("VACUUM ANALYZE")
	o.exec("CHECKPOINT")
}

// grantWrites approves the first person's write for good, and copies that grant to the others.
func (o *office) grantWrites() {
	first := o.connect(0, 1)[0]
	first.caller("app__store", echoed, "awaiting_approval")()
	id := regexp.MustCompile(`call=(\w+)`).FindSubmatch(first.answers.Bytes())[1]
	o.console("admin", "decide", fmt.Sprintf(`{"id":%q,"approve":true,"span":"always"}`, id))
	first.caller("app__store", echoed, "lazy dog")()
	o.exec(`INSERT INTO grants SELECT name, name, convert_to((convert_from(body, 'UTF8')::jsonb || jsonb_build_object('id', name, 'principal', name))::text, 'UTF8')
		FROM grants, people WHERE subject ~ '^p[1-9]'`)
	testkit.Await(o.run, "the grants to be read", func() bool { return strings.Contains(o.console("p1", "grants", "").Body, "app__store") })
}

// console makes a request as someone who is signed in. With a body it posts.
func (o *office) console(account, route, body string) testkit.Response {
	method := "POST"
	if body == "" {
		method = "GET"
	}
	response := testkit.Fetch(o.run, method, o.Replicas[0].Direct()+"/api/"+route, body, o.cookies[account])
	if response.Status != 200 {
		o.Fatalf("%s: %s", route, response.Body)
	}
	return response
}

// connect opens connections to a replica, for each of the people in turn.
func (o *office) connect(replica, count int) []*poster {
	return o.connections(count, func(i int) *poster {
		p := o.newPoster(o.Replicas[replica].Direct()+"/mcp", fmt.Sprint("vmcp_at_p", i%o.people), withSessions)
		p.caller("app__echo", echoed, "lazy dog")() // the first call decides where a person is at home
		return p
	})
}

// checkLog makes sure that every write has both of its records, and that one replica served all.
func (o *office) checkLog() {
	testkit.Await(o.run, "the outcomes to be logged", func() bool { return o.number(`SELECT count(*) FROM audit_open`) == 0 })
	if o.number(`SELECT count(*) FROM audit WHERE is_change`) < inFlight || o.number(`SELECT count(DISTINCT replica) FROM homes`) != 1 {
		o.Fatalf("the writes were not logged, or not all on one replica")
	}
}
