// Package child starts processes that, with all their descendants, end when this process does,
// however it ends; and the opposite, a process that outlives this one.
package child
