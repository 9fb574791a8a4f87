// Package rawio reads and writes pipes and sockets without telling Go's scheduler, on Linux.
//
// A relay sleeps between messages, and the first ordinary system call after each sleep wakes the
// runtime's monitor thread, which then polls for a while. That costs more than relaying the message.
// A descriptor that never blocks has no need of the monitor.
package rawio
