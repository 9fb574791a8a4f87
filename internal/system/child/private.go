package child

import (
	"os"
	"slices"
	"strings"
)

// Withhold keeps the variables whose names have one of the prefixes from every program that this process starts from now on.
func Withhold(prefixes ...string) error {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			os.Unsetenv(name)
		}
	}
	return refuseInspection()
}
