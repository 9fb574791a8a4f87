package install

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

func (c *client) uninstall(_ context.Context, setup Setup) (string, error) {
	var r report
	return r.withJournal(setup, func(j *journal) {
		paths := slices.Concat(c.files, j.filesOf(c))
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			if err := c.uninstallFrom(path, setup, j, &r); err != nil {
				r.errs = append(r.errs, fmt.Errorf("%w\nThe file was left alone. Mend it and run this again", err))
			}
		}
		if len(r.lines) == 0 && len(r.errs) == 0 {
			r.add("was not installed.")
		}
		if !setup.DryRun {
			r.errs = append(r.errs, j.releaseSources(&r))
		}
	})
}

func (c *client) uninstallFrom(path string, setup Setup, j *journal, r *report) error {
	file, err := clientfile.Open(path, c.syntax)
	record := j.Files[path]
	if err != nil {
		if record == nil && !mentionsUs(path) {
			return nil
		}
		return err
	}
	restored := record != nil && j.restore(file)
	if isOurs(file.Get(c.entry()...), setup.Program) || record != nil && !restored && slices.Contains(clientfile.Strings(file.Get(c.entry("args")...)), stdioFlag) {
		file.Remove(c.entry())
	}
	if record != nil && !restored {
		if c.allow != nil && c.allow.file != "" && filepath.Base(path) == filepath.Base(c.allow.file) {
			file.RemoveItem(c.allow.list, c.allow.item)
		}
		for _, server := range record.Moved {
			if at := []string{c.servers, server.Name}; !file.Get(at...).Exists() {
				file.Paste(at, server.Text)
			}
		}
		for _, created := range slices.Backward(record.Created) {
			file.RemoveIfEmpty(created)
		}
	}
	if err := r.save(setup, file, "removed from", func() error { return j.forget(c, file) }); err != nil || record == nil || setup.DryRun {
		return err
	}
	for _, server := range record.Moved {
		at, moved := []string{c.servers, server.Name}, clientfile.New(c.syntax)
		if moved.Paste(at, server.Text); reflect.DeepEqual(moved.Get(at...).Value(), file.Get(at...).Value()) {
			r.add("%s is back in it.", server.Name)
		} else if source := j.Sources[server.Source]; source != nil {
			r.add("%s now has another server named %s.", path, server.Name)
			source.Written = ""
		}
	}
	return j.write()
}
