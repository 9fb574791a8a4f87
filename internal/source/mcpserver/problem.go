package mcpserver

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

var errTooSlow = errors.New("it did not list its tools")

// A problem is why a server failed, and what its owner can do about it. The zero value means that it has not failed.
type problem struct {
	cause, next string
	needsLogin  bool
}

func (inst *instance) describe(err error) problem {
	p := problem{cause: display.Shorten(inst.Secrets.Redact(err.Error()), 2000), needsLogin: errors.Is(err, oauth.ErrLoginNeeded)}
	table := fmt.Sprintf("[servers.%s] in %s", inst.name, inst.SettingsFile())
	_, unreachable := errors.AsType[*net.OpError](err)
	switch sharing := inst.sharingAdvice(p.cause); {
	case p.needsLogin:
		p.next = inst.account().Advice()
	case sharing != "":
		p.next = sharing
	case webclient.Advice(err) != "":
		p.next = webclient.Advice(err)
	case inst.settings.Sandbox != nil && !errors.Is(err, errTooSlow):
		p.next = sandboxAdvice(err, inst.settings.Sandbox, table)
	case errors.Is(err, errTooSlow):
		p.next = "Check that it is an MCP server and waits for no input. If it is only slow, raise start_timeout under " + table + "."
	case unreachable:
		p.next = "Start the server, or check the network and the url under " + table + "."
	case inst.settings.URL != "":
		p.next = "Check the url and the headers under " + table + "."
	default:
		p.next = "Read its log or run its command in a terminal, then mend the cause or " + table + "."
	}
	return p
}

// unavailable is the failure of a call that could not be sent.
func (inst *instance) unavailable(p problem, pause time.Duration) *failure.Error {
	if at := strings.Index(p.cause, oauth.ErrLoginNeeded.Error()); at >= 0 {
		return inst.loginRefusal(inst.account(), errors.New(p.cause[at:]))
	}
	refusal, wait := failure.New(failure.SourceUnavailable, "the server %s is not available: %s", inst.name, p.cause), max(pause, time.Second).Round(time.Second)
	if inst.Logins != nil { // a member can neither read the replica's files nor mend them
		return refusal.WithNext("It can be tried again in %v. If it keeps failing, the user should tell the hub's operator.", wait)
	}
	return refusal.WithNext("It can be tried again in %v. If it keeps failing, tell the user: %s", wait, p.next).
		WithEvidence(struct {
			Command string `json:"command"`
			Log     string `json:"log,omitzero"`
		}{inst.baseListing.Command, inst.baseListing.LogFile})
}

// commandLine shows the owner how the server is reached. Secrets stand in it by their names.
func commandLine(settings config.Server) string {
	words := []string{cmp.Or(settings.URL, settings.Command)}
	for _, argument := range settings.Args {
		if argument == "" || strings.ContainsAny(argument, " \t\n\"'") {
			argument = strconv.Quote(argument)
		}
		words = append(words, argument)
	}
	return strings.Join(words, " ")
}

// contention matches what programs say when another process holds their port, file, database or profile.
var contention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)already (in use|running|locked|open|allocated)|EADDRINUSE|SQLITE_BUSY|Singleton|(is|are) locked|` +
		`(could not|couldn't|cannot|can't|unable to|failed to) (\w+ ){0,4}lock\b|lock ?file|conflicting lock|` +
		`another (\w+ )?(process|instance)|only one (instance|usage)`)
})

// sharingAdvice is empty unless a complaint suggests that two agents' processes get in each other's way.
func (inst *instance) sharingAdvice(complaint string) string {
	alone := inst.group == nil || inst.group.size.Load() == 0 || inst.group.size.Load() == 1 && !inst.isProbe()
	if alone || inst.settings.URL != "" || !contention().MatchString(complaint) {
		return ""
	}
	if inst.Logins != nil {
		return fmt.Sprintf(`Each agent has its own process of %s, and another one seems to hold the same file, port or profile. The hub's operator can mend that.`, inst.name)
	}
	return fmt.Sprintf("Each agent has its own process of %s, and another one seems to hold the same file, port or profile. "+
		"To let all agents use one process, and so see each other's state, add the server with `vantage-mcp add --shared`, "+
		`or set scope = "shared" under [servers.%[1]s] in %[2]s. Or give each process its own, if the server has an option for that.`, inst.name, inst.SettingsFile())
}

// advise adds to a tool's own error what the hub knows of its likely cause.
func (inst *instance) advise(result *catalog.Result) {
	if !result.IsError {
		return
	}
	complaint := display.Shorten(gjson.GetBytes(result.Wire, "content.0.text").Str, 4000)
	if advice := cmp.Or(inst.sharingAdvice(complaint), inst.refusalAdvice(complaint)); advice != "" {
		if advised, err := sjson.SetBytes(result.Wire, "content.-1", map[string]string{"type": "text", "text": "Tell the user: " + advice}); err == nil {
			result.Wire = advised
		}
	}
}
