// Package scene is the built-in source that lets agents drive a live 3D application.
//
// The work is done by a driver: [bridgeDriver] for hosts that speak the bridge protocol, such as Blender with
// our add-on, or [chaosDriver] for Chaos Vantage's own HTTP server. Nothing runs while no host is open.
package scene

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/render"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// Name is the source's name.
const Name = "scene"

// Options configures a Source.
type Options struct {
	Home  home.Dir
	Spool *spool.Dir // needed only to call tools
	// ResultBytes returns how much of an answer an agent gets at once. A larger member is stored by itself.
	ResultBytes func() int
	Settings    config.Scene
	// Changed is called when a host has been found or has ended.
	Changed  func()
	Timeouts bridge.Timeouts
}

// A driver is what differs between kinds of host.
type driver interface {
	// describe fills in the tools and the texts for agents.
	describe(*catalog.Listing)
	ping(context.Context) (any, error)
	ready(context.Context) error
	report(context.Context, *catalog.Caller) any
	diagnose(context.Context) any
	close()
}

// A Source offers the scene tools.
type Source struct {
	driver  driver
	counter *hostCounter
	jobs    *render.Jobs
	listing func() catalog.Listing
}

// A hostCounter counts the hosts that a driver has seen open and close.
type hostCounter struct {
	opened, closed atomic.Int64
	changed        func() // may be nil
}

func (c *hostCounter) noteOpened() { c.add(&c.opened) }
func (c *hostCounter) noteClosed() { c.add(&c.closed) }

func (c *hostCounter) add(count *atomic.Int64) {
	count.Add(1)
	if c.changed != nil {
		c.changed()
	}
}

// New returns the source. It touches neither the disk nor a host.
func New(options Options) *Source {
	options.Settings.Host = cmp.Or(options.Settings.Host, config.Blender)
	s := &Source{counter: &hostCounter{changed: options.Changed}, jobs: &render.Jobs{Folder: options.Home.Path("renders")}}
	if options.Settings.Host == config.Chaos {
		s.driver = newChaosDriver(options, s.counter)
	} else {
		s.driver = newBridgeDriver(options, s.counter, s.jobs)
	}
	s.listing = sync.OnceValue(func() catalog.Listing {
		listing := catalog.Listing{Name: Name, Builtin: true, ReachesFiles: true, Identity: fmt.Sprint(options.Settings)}
		s.driver.describe(&listing)
		return listing
	})
	return s
}

// Listing offers the same tools whether or not a host is open, so that vantage_start can be found.
func (s *Source) Listing() catalog.Listing {
	listing := s.listing()
	listing.SessionsEnded = int(s.counter.closed.Load())
	if listing.State = catalog.Idle; int(s.counter.opened.Load()) > listing.SessionsEnded {
		listing.State = catalog.Running
	}
	return listing
}

// Ping returns nil if some host's bridge answers, with what it said.
func (s *Source) Ping(ctx context.Context) (any, error) { return s.driver.ping(ctx) }

// Ready returns nil if some host runs, has announced itself, answers a ping and can run scripts.
func (s *Source) Ready(ctx context.Context) error { return s.driver.ready(ctx) }

// Report is the scene's part of vantage_status.
func (s *Source) Report(ctx context.Context, caller *catalog.Caller) any {
	return s.driver.report(ctx, caller)
}

// Diagnose returns the outcome of each of Ready's checks for each host. It changes nothing.
func (s *Source) Diagnose(ctx context.Context) any { return s.driver.diagnose(ctx) }

// Close disconnects from the hosts. They go on running, since they may hold unsaved work.
func (s *Source) Close() error {
	s.driver.close()
	return nil
}
