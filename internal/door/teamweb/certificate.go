package teamweb

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

const rereadEvery = time.Second

// certificateFiles follows a certificate that is renewed. While the files do not make a pair, the last pair stays in use.
type certificateFiles struct {
	files config.TLS

	mu      sync.Mutex
	pair    *tls.Certificate
	read    time.Time
	failing bool
}

func (c *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < rereadEvery {
		return c.pair, nil
	}
	pair, err := tls.LoadX509KeyPair(c.files.Certificate, c.files.Key)
	switch {
	case err == nil:
		c.pair = &pair
	case c.pair == nil:
		return nil, err
	case !c.failing:
		slog.Warn("the files under [team.tls] cannot be used, so the last certificate stays", "error", err)
	}
	c.read, c.failing = time.Now(), err != nil
	return c.pair, nil
}
