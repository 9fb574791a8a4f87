package config

import (
	"maps"
	"runtime"
	"slices"
	"strings"
)

// AllVariables, in a server's client_env, stands for all of a client's variables, except ours and those that env sets.
const AllVariables = "*"

// VariablesFrom picks what client_env names from a client's environment. An item NAME=OTHER gives its OTHER as NAME,
// and wins over any other way to NAME.
func (s Server) VariablesFrom(environment []string) map[string]string {
	variables, renamed := map[string]string{}, map[string]string{}
	takesAll, own := slices.Contains(s.ClientEnv, AllVariables), slices.Collect(maps.Keys(s.Env))
	for _, variable := range environment {
		key, value, _ := strings.Cut(variable, "=")
		isKey := func(name string) bool { return IsSameVariable(name, key) }
		if slices.ContainsFunc(s.ClientEnv, isKey) || takesAll && key != "" && !strings.HasPrefix(key, "VANTAGE_") && !slices.ContainsFunc(own, isKey) {
			variables[key] = value
		}
		for _, item := range s.ClientEnv {
			if name, other, renames := strings.Cut(item, "="); renames && isKey(other) {
				renamed[name] = value
			}
		}
	}
	for name, value := range renamed {
		maps.DeleteFunc(variables, func(key, _ string) bool { return IsSameVariable(name, key) })
		variables[name] = value
	}
	return variables
}

// IsSameVariable compares the names of two variables as this system does.
func IsSameVariable(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

func isMalformedVariable(item string) bool {
	return item != AllVariables && slices.ContainsFunc(strings.SplitN(item, "=", 2), func(name string) bool {
		return name == "" || strings.ContainsAny(name, "=$* ")
	})
}
