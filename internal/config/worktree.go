package config

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/where"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// ProjectVariable stands for the top of the caller's worktree.
const ProjectVariable = where.Project

// A Worktree is what this machine adds to the tables of a project's file. It is nil for the tables of config.toml.
type Worktree struct {
	Project *catalog.Project
	// SearchPath is the PATH that the owner had when trusting the file. The file itself names no folder of one machine.
	SearchPath string
}

// In returns the server as it runs in a worktree: with ${project} filled in, and starting at the worktree's top.
func (s Server) In(w *Worktree) Server {
	if w == nil {
		return s
	}
	sandbox := s.Sandbox // it fills in ${project} itself, and checks that no link leads out of it
	s = withProject(s, w.Project.Root)
	if s.Sandbox = sandbox; s.Command == "" {
		return s
	}
	if sandbox != nil && s.Cwd == "" {
		// It starts in its private cache, as any sandboxed server does. Its relative paths still mean the project's.
		s.Sandbox = ReplaceTexts(sandbox, func(path string) string {
			if filepath.IsAbs(home.Absolute(path, "")) || strings.HasPrefix(path, ProjectVariable) {
				return path
			}
			return ProjectVariable + "/" + path
		})
		if strings.ContainsAny(s.Command, `/\`) {
			s.Command = home.Absolute(s.Command, w.Project.Root)
		}
	} else if s.Cwd != ClientFolder {
		s.Cwd = home.Absolute(s.Cwd, w.Project.Root)
	}
	isPath := func(name string) bool { return IsSameVariable(name, "PATH") }
	if w.SearchPath != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(s.Env)), isPath) {
		s.Env = maps.Collect(maps.All(s.Env))
		s.Env["PATH"] = w.SearchPath
	}
	return s
}

// In returns the API as it is used in a worktree: with ${project} filled in, and a relative spec starting at the worktree's top.
func (a API) In(w *Worktree) API {
	if w == nil {
		return a
	}
	if a = withProject(a, w.Project.Root); !a.SpecIsURL() {
		a.Spec = home.Absolute(a.Spec, w.Project.Root)
	}
	return a
}

func withProject[Table any](table Table, root string) Table {
	return ReplaceTexts(table, func(text string) string { return strings.ReplaceAll(text, ProjectVariable, root) })
}

// ReplaceTexts returns a copy of a table or a value in which each text, at any depth, has gone through replace.
// The keys of maps stay as they are.
func ReplaceTexts[Value any](value Value, replace func(string) string) Value {
	return replaceTexts(reflect.ValueOf(&value).Elem(), replace).Interface().(Value)
}

func replaceTexts(value reflect.Value, replace func(string) string) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	if copied.Set(value); value.IsZero() {
		return copied
	}
	switch value.Kind() {
	case reflect.String:
		copied.SetString(replace(value.String()))
	case reflect.Interface:
		copied.Set(replaceTexts(value.Elem(), replace))
	case reflect.Pointer:
		copied.Set(replaceTexts(value.Elem(), replace).Addr())
	case reflect.Struct:
		for field, member := range copied.Fields() {
			if field.IsExported() {
				member.Set(replaceTexts(member, replace))
			}
		}
	case reflect.Slice:
		copied.Set(reflect.MakeSlice(value.Type(), value.Len(), value.Len()))
		for i := range value.Len() {
			copied.Index(i).Set(replaceTexts(value.Index(i), replace))
		}
	case reflect.Map:
		copied.Set(reflect.MakeMap(value.Type()))
		for key, member := range value.Seq2() {
			copied.SetMapIndex(key, replaceTexts(member, replace))
		}
	}
	return copied
}
