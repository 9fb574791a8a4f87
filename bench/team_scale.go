package main

import (
	"flag"
	"fmt"
	"net/url"
	"strings"
	"time"
)

var teamRecords = flag.Int("records", 10_000_000, "how many records the large team's log has, from 100,000 up, or 0 to leave it out; each million takes about 1 GB of disk")

const largeTeam, smallTeam = 1000, 10

// teamAtScale compares a large team with a small one whose people have as many records each.
func teamAtScale(r *run) {
	upstream := r.startUpstream()
	large, small := r.newOffice(upstream, largeTeam, *teamRecords), r.newOffice(upstream, smallTeam, *teamRecords/largeTeam*smallTeam)
	bytes := large.number(`SELECT pg_total_relation_size('audit')`)
	r.comparePages(large, small)

	replica := large.Replicas[0].Pid()
	before := memory(replica, "VmRSS")
	many, few := large.connect(0, largeTeam), small.connect(0, inFlight)
	each := (memory(replica, "VmRSS") - before) * 1024 / largeTeam
	for _, call := range teamCalls {
		steps := [][]func(){callers(many, "app__"+call.tool), callers(few, "app__"+call.tool)}
		alone, loads := medians(10, 100, steps[0][0], steps[1][0]), underLoad(steps...)
		compare(call.name+", one in flight", alone[0], "small team", alone[1], "1.5x")
		compare(call.name+", 50 in flight", loads[0].latency, "small team", loads[1].latency, "1.5x")
		large.showCosts(call.name, steps[0])
	}
	large.checkLog()

	row("Disk for a record, with its indexes", fmt.Sprintf("%.0f bytes", bytes/float64(large.records)), "", "", "")
	row("A replica's memory for each person who is connected", fmt.Sprintf("%.0f KiB", each), "", "", "")
	time.Sleep(2 * time.Second) // in which it gives its spare memory back
	idle := processorTime(replica)
	time.Sleep(10 * time.Second)
	row("Its processor time in an idle second", short((processorTime(replica)-idle)/10), "", "", "")
	large.showManyGrants()
}

func (r *run) comparePages(large, small *office) {
	longAgo := time.Now().AddDate(0, 0, -200)
	for _, page := range []struct{ measure, account, route, shows string }{
		{"The console's page of the log", "admin", "", "app__"},
		{"Changes only", "admin", "changes=true", "app__update"},
		{"Until long ago", "admin", "until=" + url.QueryEscape(longAgo.Format(time.RFC3339)), "app__"},
		{"A common word", "admin", "query=codex", "codex"},
		{"One person's calls", "admin", "query=as+p1@example.com", "p1@"},
		{"A person's name anywhere in a record", "admin", "query=p1@example.com", "p1@"},
		{"A rare word", "admin", "query=zebra", "zebra"},
		{"A rare outcome", "admin", "query=expired", "zebra"},
		{"A word that no record has", "admin", "query=nowhere", ""},
		{"A member's own page", "p1", "", "p1@"},
		{"A member's changes", "p1", "changes=true", "p1@"},
		{"A word that none of a member's records has", "p1", "query=zebra", ""},
		{"The page of who approves for a quiet role", "inspector", "", "zebra"},
	} {
		r.compareOffices(page.measure, large, small, page.shows, func(o *office) string { return o.console(page.account, "activity?limit=50&"+page.route, "").Body })
	}
	for _, account := range []string{"admin", "p1"} {
		r.compareOffices("The plot of "+account, large, small, "failed", func(o *office) string { return o.console(account, "plot", "").Body })
	}
	for _, flags := range []string{"", "--changes", "--until 200d", "--agent p1@example.com", "--agent zed", "--agent sweep", "--tool purge", "--tool get_*", "--project attic", "--agent p1@example.com --tool get_item_7"} {
		r.compareOffices("`"+strings.TrimSpace("log "+flags)+"`", large, small, "", func(o *office) string {
			return o.Replicas[0].Run(append([]string{"log"}, strings.Fields(flags)...)...)
		})
	}
}

func (r *run) compareOffices(measure string, large, small *office, shows string, read func(*office) string) {
	step := func(o *office) func() {
		return func() {
			if text := read(o); !strings.Contains(text, shows) {
				r.Fatalf("%s: %.500s", measure, text)
			}
		}
	}
	times := medians(9, 1, step(large), step(small))
	compare(measure, times[0], "small team", times[1], "1.5x")
}

// showCosts gives the processor time that a call takes under load. More replicas add to the first figure's supply, but not to the second's.
func (o *office) showCosts(name string, steps []func()) {
	pids := []int{o.Replicas[0].Pid(), int(o.number(`SELECT pid FROM pg_stat_activity WHERE query LIKE '%WITH lease%' AND pid <> pg_backend_pid() ORDER BY query_start DESC LIMIT 1`))}
	before := []time.Duration{processorTime(pids[0]), processorTime(pids[1])}
	calls := time.Duration(len(repeatTogether(steps, 2*loadTurn)))
	row(name+": processor time of one", "replica: "+short((processorTime(pids[0])-before[0])/calls)+", database: "+short((processorTime(pids[1])-before[1])/calls), "", "", "")
}

// showManyGrants starts a replica with a grant for each of 100,000 people, since every replica holds them all.
func (o *office) showManyGrants() {
	replica := o.Replicas[1]
	restart := func() (time.Duration, float64) {
		replica.Kill()
		start := time.Now()
		replica.Start()
		return time.Since(start), memory(replica.Pid(), "VmRSS")
	}
	fewTime, fewMemory := restart()
	o.Replicas[0].Kill()
	replica.Kill()
	o.exec(`INSERT INTO grants SELECT name, name, convert_to((convert_from(body, 'UTF8')::jsonb || jsonb_build_object('id', name, 'principal', name))::text, 'UTF8')
		FROM (SELECT body FROM grants LIMIT 1) AS model, generate_series(1, 99000) AS i, concat('more', i) AS name`)
	manyTime, manyMemory := restart()
	row("A replica's start and memory with 100,000 grants", fmt.Sprintf("%s, %.0f MiB", short(manyTime), manyMemory), fmt.Sprintf("1,000 grants: %s, %.0f MiB", short(fewTime), fewMemory), "", "")
}
