package mcpserver

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

const (
	maxLogLine     = 8 << 10
	linesPerSecond = 200
	linesKept      = 200
	linesShown     = 6
)

// A serverLog takes what a server says besides MCP, without secrets and within bounds.
type serverLog struct {
	redact  func(string) string
	file    *lumberjack.Logger
	limiter *rate.Limiter

	mu   sync.Mutex
	last []string
}

func (inst *instance) openLog() *serverLog {
	return &serverLog{redact: inst.Secrets.Redact, file: inst.logFile, limiter: rate.NewLimiter(linesPerSecond, 10*linesPerSecond)}
}

func (l *serverLog) add(line string) (logged bool) {
	if strings.TrimSpace(line) == "" || !l.limiter.Allow() {
		return false
	}
	line = display.Shorten(l.redact(line), maxLogLine)
	fmt.Fprintln(l.file, time.Now().Format(time.DateTime), line)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = append(l.last[max(0, len(l.last)+1-linesKept):], display.Shorten(strings.TrimSpace(line), 300))
	return true
}

func (l *serverLog) copyLines(from io.Reader) {
	lines := wire.NewReader(from, maxInMemory)
	for dropped := 0; ; {
		line, _, err := lines.Next()
		if err != nil {
			return
		}
		if !l.add(string(line)) {
			if dropped++; dropped%10_000 == 0 {
				time.Sleep(10 * time.Millisecond) // a flood must not take a core
			}
		}
	}
}

// summary returns the few lines that most likely say why the server ended.
func (l *serverLog) summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return summarize(l.last)
}

var (
	// stackLine matches the frames and the punctuation of a stack trace of Node, Python, Java, Go or Rust.
	stackLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(at |File "|Traceback |goroutine \d|created by |node:|throw |raise |Node\.js v|\.\.\. \d+ |\d+: \S+$|\S+\.go:\d+|[\w./*()]+\(.*\)$|[^\pL]*$)`)
	})
	errorLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(error|exception|fatal|panic)\w*\b[: \]]|cannot|can't|could not|not found|no such|denied|failed|missing|required|invalid`)
	})
)

// summarize leaves out stack traces. Node names the cause before its trace, and Python after it, so the
// lines that sound like an error are preferred wherever they stand, and the last line is always kept.
func summarize(lines []string) string {
	lines = slices.Compact(slices.DeleteFunc(slices.Clone(lines), stackLine().MatchString))
	shown := make([]bool, len(lines))
	left := linesShown
	for _, wanted := range []func(int) bool{
		func(i int) bool { return i == len(lines)-1 || errorLine().MatchString(lines[i]) },
		func(int) bool { return true },
	} {
		for i := len(lines) - 1; i >= 0 && left > 0; i-- {
			if !shown[i] && wanted(i) {
				shown[i], left = true, left-1
			}
		}
	}
	var kept []string
	for i, line := range lines {
		if shown[i] {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, " | ")
}

func (l *serverLog) close() { l.file.Close() }
