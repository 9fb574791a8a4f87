package child

import "golang.org/x/sys/unix"

// refuseInspection keeps the user's other processes out of this one's memory, and out of its file in /proc that still
// shows the variables with which it started. It does not stop root.
func refuseInspection() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
