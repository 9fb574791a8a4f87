package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"time"

	"golang.org/x/time/rate"

	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
)

const (
	// How long a server gets to exit after its input ends, and again after SIGTERM.
	exitTimeout = 750 * time.Millisecond
	// Past this many useless lines a second, reading slows down, and with it the server.
	junkPerSecond = 20_000
)

// A stdioTransport speaks to a process through its standard input and output.
type stdioTransport struct {
	writer *wire.Writer
	stdin  io.Closer
	pipes  []io.Closer
	group  *child.Group
	exited chan struct{}
}

func (inst *instance) launch(live *session) (transport, error) {
	command, err := inst.command()
	if err != nil {
		return nil, err
	}
	// The command's own pipes are not used, because Wait would close them before their last lines are read.
	stdin, toServer, inErr := os.Pipe()
	fromServer, stdout, outErr := os.Pipe()
	fromStderr, stderr, errErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	t := &stdioTransport{stdin: toServer, pipes: []io.Closer{fromServer, fromStderr}, exited: make(chan struct{})}
	if err = errors.Join(inErr, outErr, errErr); err == nil {
		command.Stdin, command.Stdout, command.Stderr = stdin, stdout, stderr
		t.group, err = child.Start(command)
	}
	if err != nil {
		closeAll(toServer, fromServer, fromStderr)
		return nil, err
	}
	t.writer = wire.NewWriter(toServer)

	log := inst.openLog()
	read, logged := make(chan struct{}), make(chan struct{})
	go live.guard(func() {
		defer close(read)
		readMessages(fromServer, live, log)
	})()
	go live.guard(func() {
		defer close(logged)
		log.copyLines(fromStderr)
	})()
	go func() {
		defer close(t.exited)
		command.Wait() //nolint:errcheck // endSessionOnExit reads the state
	}()
	go live.guard(func() {
		t.endSessionOnExit(live, command, log, read, logged)
		<-read
		<-logged
		log.close()
	})()
	return t, nil
}

func closeAll(files ...io.Closer) {
	for _, file := range files {
		file.Close()
	}
}

// endSessionOnExit ends the session when the process exits or closes its output, with what it said about that.
func (t *stdioTransport) endSessionOnExit(live *session, command *exec.Cmd, log *serverLog, read, logged <-chan struct{}) {
	select {
	case <-read:
	case <-t.exited:
	}
	// After one of these events the others follow at once, unless a descendant holds the pipes.
	timeout, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	for _, event := range []<-chan struct{}{read, logged, t.exited} {
		select {
		case <-event:
		case <-timeout.Done():
		}
	}
	cause := "it closed its output"
	select {
	case <-t.exited:
		cause = "its process ended (" + command.ProcessState.String() + ")"
	default:
	}
	if said := log.summary(); said != "" {
		cause += " after saying: " + said
	}
	live.end(errors.New(cause))
}

func readMessages(output io.Reader, live *session, log *serverLog) {
	lines := wire.NewReader(output, maxInMemory)
	junk := rate.NewLimiter(junkPerSecond, junkPerSecond)
	for {
		line, long, err := lines.NextMessage()
		if err != nil {
			return
		}
		if long != nil {
			err = live.receiveLong(long)
		} else {
			err = live.receive(line, nil)
		}
		if err == nil {
			continue
		}
		if errors.Is(err, wire.ErrSyntax) { // other lines may hold a result, which is not for the log
			log.add(cmp.Or(string(line), "a long line that is not JSON"))
		} else {
			log.add(fmt.Sprint("skipped a message: ", err))
		}
		if !junk.Allow() {
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func (t *stdioTransport) send(ctx context.Context, message wire.Message, _ http.Header) error {
	return t.writer.Send(ctx, message)
}

func (t *stdioTransport) close() {
	waitFor(t.writer.Close(), 100*time.Millisecond)
	t.stdin.Close()
	if !waitFor(t.exited, exitTimeout) {
		t.group.Terminate()
		waitFor(t.exited, exitTimeout)
	}
	t.group.Kill()
	waitFor(t.exited, exitTimeout)
	closeAll(t.pipes...)
}

func waitFor(event <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-event:
		return true
	case <-time.After(timeout):
		return false
	}
}
