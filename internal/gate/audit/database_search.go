package audit

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

const (
	// maxValues is the most values of one column that a search follows. A filter that takes more is so wide that
	// reading the log in order finds its records sooner.
	maxValues = 1000
	// maxDistinct is how many different tools, projects or folders are compared with a filter.
	maxDistinct = 50_000
)

// A search is a filter in terms of the table's indexes. It finds all rows that could pass, and [Filter.passes] has the last word.
type search struct {
	Filter
	// A row must fit each of the choices. The first is the one whose indexes are read.
	choices []choice
	// after is the key of the last row that was read.
	after *key
}

// A choice is fit by a row that has one of these values in one of these columns.
type choice []columnValues

type columnValues struct {
	column string
	values []string
}

// plan puts the choice first that is likely to be the narrowest.
func (d *database) plan(ctx context.Context, filter Filter) (*search, error) {
	s := &search{Filter: filter}
	var err error
	// find returns the values of a column that start with a prefix and pass, and whether those are all of them.
	find := func(column, prefix string, limit int, passes func(string) bool) (found columnValues, isWhole bool) {
		var values []string
		if err == nil {
			values, err = d.distinct(ctx, column, prefix, limit+1)
		}
		isWhole = len(values) <= limit
		values = slices.DeleteFunc(values, func(value string) bool { return passes != nil && !passes(value) })
		return columnValues{column, values}, isWhole && len(values) <= maxValues
	}
	require := func(found columnValues, isWhole bool) {
		if isWhole {
			s.choices = append(s.choices, choice{found})
		}
	}
	// The full id of every principal's agent has a common start, which no index can narrow.
	if agent := filter.Agent; agent != "" && !strings.HasPrefix(catalog.PrincipalPrefix, agent) {
		ids, isWhole := find("agent", name(agent), maxValues, nil)
		principals, clients := namesIn(agent)
		if strings.HasPrefix(agent, catalog.PrincipalPrefix) {
			more, areAll := find("principal", lowerName(catalog.PrincipalOf(agent)), maxValues, nil)
			principals, isWhole = append(principals, more.values...), isWhole && areAll
		}
		if isWhole {
			s.choices = append(s.choices, choice{ids, {"principal", principals}, {"client", clients}})
		}
	}
	if filepath.IsAbs(filter.Project) {
		require(find("folder", "", maxDistinct, func(folder string) bool { return Record{Folder: folder}.isIn(filter.Project) }))
	} else if filter.Project != "" {
		require(find("project", "", maxDistinct, func(project string) bool { return Record{Project: project}.isIn(filter.Project) }))
	}
	if filter.Tool != "" && !(Record{}).isOf(filter.Tool) { // a pattern such as * also takes the records without a tool
		require(find("tool", "", maxDistinct, func(tool string) bool { return Record{Tool: tool}.isOf(filter.Tool) }))
	}
	if only := filter.Only; only != nil {
		at := len(s.choices)
		if len(only.Roles) == 0 {
			at = 0
		}
		s.choices = slices.Insert(s.choices, at, choice{{"principal", mapped(only.Principals, lowerName)}, {"role", mapped(only.Roles, lowerName)}})
	}
	return s, err
}

// namesIn returns the principals and the clients that a text may name, by itself or as [Record.Who] writes them.
func namesIn(agent string) (principals, clients []string) {
	principals, clients = []string{lowerName(agent)}, []string{lowerName(agent)}
	for at := range agent {
		if principal, ok := strings.CutPrefix(agent[at:], " as "); ok {
			principals = append(principals, lowerName(principal))
		} else if strings.HasPrefix(agent[at:], " (") {
			clients = append(clients, lowerName(agent[:at]))
		}
	}
	return principals, clients
}

// distinct lists the values of a column that start with a prefix. It leaps through the index from each to the next,
// so its time does not depend on how many records have them.
func (d *database) distinct(ctx context.Context, column, prefix string, limit int) (values []string, err error) {
	statement := strings.ReplaceAll(`WITH RECURSIVE found (value) AS (
			(SELECT COLUMN FROM audit WHERE COLUMN >= $1 ORDER BY COLUMN LIMIT 1)
			UNION ALL
			SELECT (SELECT COLUMN FROM audit WHERE COLUMN > value ORDER BY COLUMN LIMIT 1) FROM found WHERE starts_with(value, $1)
		) SELECT value FROM found WHERE starts_with(value, $1) LIMIT $2`, "COLUMN", column)
	err = d.query(ctx, statement, []any{prefix, limit}, func(rows pgx.Rows) error {
		values = append(values, "")
		return rows.Scan(&values[len(values)-1])
	})
	return values, err
}

// parameters collects the arguments of a statement.
type parameters []any

func (p *parameters) add(value any) (placeholder string) {
	*p = append(*p, value)
	return fmt.Sprintf("$%d", len(*p))
}

// statement selects the next page. For each value of the first choice it takes the next keys from that value's part
// of an index, so a value that is rare, or was common long ago, costs no more than any other.
func (s *search) statement(size int) (string, []any) {
	var p parameters
	direction := " DESC"
	if s.OldestFirst {
		direction = " ASC"
	}
	where, order := s.conditions(&p), "key"+direction+" LIMIT "+p.add(size)
	keys := "SELECT key FROM audit WHERE " + where + " ORDER BY " + order
	if len(s.choices) > 0 {
		var parts []string
		for _, each := range s.choices[0] {
			if len(each.values) > 0 {
				// With a plain = the planner may instead walk the whole log in order, in the hope that the value is common.
				parts = append(parts, fmt.Sprintf(`SELECT key FROM unnest(%s::text[]) AS value, LATERAL (
					SELECT key FROM audit WHERE %[2]s = ANY (ARRAY[value]) AND %[3]s ORDER BY %[2]s%[4]s, %[5]s) AS next`,
					p.add(each.values), each.column, where, direction, order))
			}
		}
		if parts == nil {
			return "SELECT WHERE false", nil
		}
		keys = "SELECT DISTINCT key FROM (" + strings.Join(parts, " UNION ALL ") + ") AS found ORDER BY " + order
	}
	return `SELECT key, record, (SELECT ` + isOrphan + ` FROM audit_open WHERE audit_open.key = audit.key)
		FROM audit WHERE key = ANY (ARRAY(` + keys + `)) ORDER BY key` + direction, p
}

// conditions returns all that a row must fit besides the first choice.
func (s *search) conditions(p *parameters) string {
	all := []string{"true"}
	if !s.Since.IsZero() {
		all = append(all, "key >= "+p.add(firstKey(s.Since)))
	}
	if !s.Until.IsZero() {
		all = append(all, "key < "+p.add(firstKey(s.Until)))
	}
	if s.after != nil && s.OldestFirst {
		all = append(all, "key > "+p.add(*s.after))
	} else if s.after != nil {
		all = append(all, "key < "+p.add(*s.after))
	}
	if s.Changes {
		all = append(all, "is_change")
	}
	literal := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)
	for _, list := range s.Words {
		either := []string{"key = ANY (ARRAY(SELECT key FROM audit_open))"} // these rows have no words
		for _, word := range list {
			either = append(either, "words LIKE "+p.add("%"+literal.Replace(string(asInLine(word)))+"%"))
		}
		all = append(all, "("+strings.Join(either, " OR ")+")")
	}
	for _, other := range s.choices[min(1, len(s.choices)):] {
		either := []string{"false"}
		for _, each := range other {
			if len(each.values) > 0 {
				either = append(either, each.column+" = ANY ("+p.add(each.values)+")")
			}
		}
		all = append(all, "("+strings.Join(either, " OR ")+")")
	}
	return strings.Join(all, " AND ")
}
