package install

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

func (c *Client) uninstall(_ context.Context, setup Setup) (string, error) {
	var r Report
	return r.WithJournal(setup, func(j *Journal) {
		paths := slices.Concat(c.Files, j.filesOf(c))
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			if err := c.uninstallFrom(path, setup, j, &r); err != nil {
				r.Errors = append(r.Errors, fmt.Errorf("%w\nThe file was left alone. Mend it and run this again", err))
			}
		}
		if len(r.lines) == 0 && len(r.Errors) == 0 {
			r.Add("was not installed.")
		}
		if !setup.DryRun {
			r.Errors = append(r.Errors, j.RemoveUnusedSources(&r))
		}
	})
}

func (c *Client) uninstallFrom(path string, setup Setup, j *Journal, r *Report) error {
	file, err := clientfile.Open(path, c.Syntax)
	record := j.Files[path]
	if err != nil {
		if record == nil && !mentionsUs(path) {
			return nil
		}
		return err
	}
	restored := record != nil && j.restore(file)
	if IsOurEntry(file.Get(c.EntryPath()...), setup.Program) || record != nil && !restored && slices.Contains(clientfile.Strings(file.Get(c.EntryPath("args")...)), stdioFlag) {
		file.Remove(c.EntryPath())
	}
	if record != nil && !restored {
		if c.autoApproval != nil && c.autoApproval.file != "" && filepath.Base(path) == filepath.Base(c.autoApproval.file) {
			file.RemoveItem(c.autoApproval.list, c.autoApproval.item)
		}
		for _, server := range record.Moved {
			if at := []string{c.ServersKey, server.Name}; !file.Get(at...).Exists() {
				file.Paste(at, server.Text)
			}
		}
		for _, created := range slices.Backward(record.Created) {
			file.RemoveIfEmpty(created)
		}
	}
	if err := r.save(setup, file, "removed from", func() error { return j.saveAndDropRecord(c, file) }); err != nil || record == nil || setup.DryRun {
		return err
	}
	for _, server := range record.Moved {
		at, moved := []string{c.ServersKey, server.Name}, clientfile.New(c.Syntax)
		if moved.Paste(at, server.Text); reflect.DeepEqual(moved.Get(at...).Value(), file.Get(at...).Value()) {
			r.Add("%s is back in it.", server.Name)
		} else if source := j.Sources[server.Source]; source != nil {
			r.Add("%s now has another server named %s.", path, server.Name)
			source.Written = ""
		}
	}
	return j.Write()
}
