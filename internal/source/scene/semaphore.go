package scene

import "context"

// A semaphore is a lock with as many places as its capacity, whose wait can be cancelled.
type semaphore chan struct{}

func (s semaphore) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
