package cli

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

const (
	// maxPartBytes bounds the memory for printing a log of any length.
	maxPartBytes = 16 << 20
	// recordBytes is roughly what a record takes without its arguments.
	recordBytes = 500
)

// A logPrinter prints records in parts, with the text of each script after the last of its calls.
type logPrinter struct {
	log    audit.Reader
	asJSON bool
	// unshown has, by id, the texts of the scripts that may have more calls in a later part.
	unshown map[string]audit.Record
}

// print takes records in the order of time.
func (p *logPrinter) print(ctx context.Context, records iter.Seq2[audit.Record, error]) error {
	p.unshown = map[string]audit.Record{}
	var part []audit.Record
	size := 0
	for record, err := range records {
		if err != nil {
			return err
		}
		if size >= maxPartBytes {
			if err := p.printPart(ctx, part, record.Time); err != nil {
				return err
			}
			part, size = part[:0], 0
		}
		part, size = append(part, record), size+recordBytes+len(record.Arguments)
	}
	if len(part) > 0 {
		return p.printPart(ctx, part, time.Time{})
	}
	if !p.asJSON {
		note("No record matches.")
	}
	return nil
}

// printPart is told the time at which the next part starts, which is zero if there is none.
func (p *logPrinter) printPart(ctx context.Context, part []audit.Record, next time.Time) error {
	scripts, last := map[string]bool{}, map[string]int{}
	for i, record := range part {
		if record.Script != "" && record.Category != catalog.Reads {
			scripts[record.Script], last[record.Script] = true, i
		}
	}
	texts, err := p.log.CodeOf(ctx, scripts, part[0].Time)
	if err != nil {
		return err
	}
	maps.Copy(p.unshown, texts)
	after := map[int][]audit.Record{} // by the index of the record that they follow
	for _, id := range slices.Sorted(maps.Keys(p.unshown)) {
		if text := p.unshown[id]; next.IsZero() || text.Time.Before(next) {
			at, hasCalls := last[id]
			if delete(p.unshown, id); !hasCalls {
				at = -1
			}
			after[at] = append(after[at], text)
		}
	}
	all := after[-1]
	for i, record := range part {
		all = append(append(all, record), after[i]...)
	}
	return p.show(all)
}

func (p *logPrinter) show(records []audit.Record) error {
	var rows [][]string
	for _, r := range records {
		switch {
		case p.asJSON:
			if err := sayJSON(r); err != nil {
				return err
			}
		case r.Event == audit.ScriptText:
			sayTable(rows)
			rows = nil
			say("  From this script:\n%s", display.Indented(r.Code, "    | "))
		default:
			who := r.Who()
			if r.SavedScript != "" {
				who += " through " + audit.WithAuthor(r.SavedScript, r.ScriptAuthor)
			}
			rows = append(rows, []string{r.Time.Local().Format(time.DateTime), r.Event, r.Tool, who, r.Project, r.By, string(r.Arguments)})
		}
	}
	sayTable(rows)
	return nil
}
