package vant

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// SettingsFile is Vant's name for its settings.
const SettingsFile = "config.ini"

// Settings are what config.ini and the environment say, with defaults filled in.
type Settings struct {
	Port int
	Key  string // if empty, the hub's token is the key
	Open bool   // no key is needed

	Timeout       time.Duration
	MaxInputBytes int
	MaxConcurrent int

	BreakerThreshold int
	BreakerWindow    time.Duration

	// Calls per agent; 0 for no limit.
	PerSecond, PerMinute, PerHour int
}

// A setting is a value with the place where it was written.
type setting struct{ value, place string }

// LoadSettings reads a config.ini, which may be missing, and the environment.
func LoadSettings(path string, getenv func(string) string) (Settings, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Settings{}, err
	}
	return parseSettings(path, notes.Text(content), getenv)
}

func parseSettings(path, text string, getenv func(string) string) (Settings, error) {
	ini := parseINI(path, text, getenv)
	env := func(name string) setting {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return setting{value, name}
		}
		return setting{}
	}
	var problems []error
	number := func(usual, least, most int, sources ...setting) int {
		given := cmp.Or(sources...)
		if given.value == "" {
			return usual
		}
		value, err := strconv.Atoi(bare(given.value))
		if err != nil || value < least || value > most {
			problems = append(problems, fmt.Errorf("%s must be a whole number from %d to %d, not %q", given.place, least, most, given.value))
		}
		return value
	}
	// Vant lets the unprefixed key beat the variable, and documents the prefixed one.
	limit := func(name string, usual, least, most int) int {
		return number(usual, least, most, ini[name], env("MCP_"+name), ini["MCP_"+name])
	}
	rate := func(name string, usual int) int { return number(usual, 0, math.MaxInt32, env(name), ini[name]) }
	s := Settings{
		Port:             number(3456, 0, math.MaxUint16, env("VANT_MCP_PORT"), env("MCP_PORT"), ini["MCP_PORT"]),
		Key:              cmp.Or(env("VANT_MCP_API_KEY"), env("MCP_API_KEY"), ini["MCP_API_KEY"]).value,
		Timeout:          time.Duration(limit("TIMEOUT", 30_000, 1, math.MaxInt32)) * time.Millisecond,
		MaxInputBytes:    limit("MAX_INPUT_SIZE", 1<<20, 1, wire.MaxMessage/2),
		MaxConcurrent:    limit("MAX_CONCURRENT", 3, 1, 10_000),
		BreakerThreshold: limit("CIRCUIT_BREAK_THRESHOLD", 5, 1, math.MaxInt32),
		BreakerWindow:    time.Duration(limit("CIRCUIT_BREAK_WINDOW", 60_000, 1, math.MaxInt32)) * time.Millisecond,
		PerSecond:        rate("MAX_BURST", 0),
		PerMinute:        rate("MAX_REQUESTS_PER_MINUTE", 60_000),
		PerHour:          rate("MAX_REQUESTS_PER_HOUR", 0),
	}
	switch required := cmp.Or(env("VANT_MCP_REQUIRE_API_KEY"), env("MCP_REQUIRE_API_KEY"), ini["MCP_REQUIRE_API_KEY"]); strings.ToLower(bare(required.value)) {
	case "false":
		s.Open = s.Key == ""
	case "true", "":
	default:
		problems = append(problems, fmt.Errorf("%s must be true or false, not %q", required.place, required.value))
	}
	return s, errors.Join(problems...)
}

// parseINI reads KEY=value lines as Vant does: there are no sections, and any other line is skipped.
func parseINI(path, text string, getenv func(string) string) map[string]setting {
	values, number := map[string]setting{}, 0
	text = strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(text)
	for line := range strings.Lines(text) {
		number++
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.ToUpper(strings.TrimSpace(key)), strings.TrimSpace(value)
		if name, ok := strings.CutPrefix(value, "${"); ok && strings.HasSuffix(name, "}") {
			value = getenv(strings.TrimSuffix(name, "}"))
		}
		// Empty quotes or a lone comment must not become a key that anyone can guess.
		if bare(value) != "" && !strings.HasPrefix(value+" ", "# ") && !strings.HasPrefix(value+" ", "; ") {
			values[key] = setting{value, fmt.Sprintf("%s:%d: %s", path, number, key)}
		}
	}
	return values
}

// bare returns a value without the quotes around it or a comment after a space.
func bare(value string) string {
	for _, mark := range []string{" #", "\t#", " ;", "\t;"} {
		value, _, _ = strings.Cut(value, mark)
	}
	value = strings.TrimSpace(value)
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}
