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
	exitPatience = 750 * time.Millisecond
	// Past this many useless lines a second, reading slows down, and with it the server.
	junkPerSecond = 20_000
)

// A process is the link to a stdio server.
type process struct {
	writer *wire.Writer
	stdin  io.Closer
	pipes  []io.Closer
	group  *child.Group
	exited chan struct{}
}

func (s *Server) launch(live *session) (link, error) {
	command, err := s.command()
	if err != nil {
		return nil, err
	}
	// Not the command's own pipes: Wait would close them before their last lines are read.
	stdin, toServer, inErr := os.Pipe()
	fromServer, stdout, outErr := os.Pipe()
	complaints, stderr, errErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	p := &process{stdin: toServer, pipes: []io.Closer{fromServer, complaints}, exited: make(chan struct{})}
	if err = errors.Join(inErr, outErr, errErr); err == nil {
		command.Stdin, command.Stdout, command.Stderr = stdin, stdout, stderr
		p.group, err = child.Start(command)
	}
	if err != nil {
		closeAll(toServer, fromServer, complaints)
		return nil, err
	}
	p.writer = wire.NewWriter(toServer)

	log := s.openLog()
	read, logged := make(chan struct{}), make(chan struct{})
	go live.guard(func() {
		defer close(read)
		readMessages(fromServer, live, log)
	})()
	go live.guard(func() {
		defer close(logged)
		log.copyLines(complaints)
	})()
	go func() {
		defer close(p.exited)
		command.Wait() //nolint:errcheck // watch reads the state
	}()
	go live.guard(func() {
		p.watch(live, command, log, read, logged)
		<-read
		<-logged
		log.close()
	})()
	return p, nil
}

func closeAll(files ...io.Closer) {
	for _, file := range files {
		file.Close()
	}
}

// watch ends the session when the process exits or closes its output, with what it said about that.
func (p *process) watch(live *session, command *exec.Cmd, log *serverLog, read, logged <-chan struct{}) {
	select {
	case <-read:
	case <-p.exited:
	}
	// These follow at once, unless a descendant holds the pipes.
	patience, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	for _, event := range []<-chan struct{}{read, logged, p.exited} {
		select {
		case <-event:
		case <-patience.Done():
		}
	}
	cause := "it closed its output"
	select {
	case <-p.exited:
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
			err = live.receive(line)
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

func (p *process) send(ctx context.Context, message wire.Message, _ http.Header) error {
	return p.writer.Send(ctx, message)
}

func (p *process) close() {
	happens(p.writer.Close(), 100*time.Millisecond)
	p.stdin.Close()
	if !happens(p.exited, exitPatience) {
		p.group.Terminate()
		happens(p.exited, exitPatience)
	}
	p.group.Kill()
	happens(p.exited, exitPatience)
	closeAll(p.pipes...)
}

func happens(event <-chan struct{}, patience time.Duration) bool {
	select {
	case <-event:
		return true
	case <-time.After(patience):
		return false
	}
}
