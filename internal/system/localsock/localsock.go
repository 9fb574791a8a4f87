// Package localsock connects processes of one user, over a Unix socket or a Windows named pipe.
//
// Both ends name the same path in an owner-only folder. On Unix the socket is at that path, however
// long it is. On Windows the file at that path holds the name of the pipe.
package localsock
