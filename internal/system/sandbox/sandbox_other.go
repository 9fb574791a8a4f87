//go:build !linux

package sandbox

import "fmt"

// Check returns nil if this machine can enforce a policy.
func Check() error { return fmt.Errorf("%w: it needs Linux", ErrUnavailable) }

// Restrict confines all threads of this process, for good.
func Restrict(Policy) error { return Check() }

func become(Policy, string, []string) error { return Check() }
