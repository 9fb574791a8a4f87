package protocol

// The fixed limits of one script. docs/code-mode.md lists them.
const (
	// MaxCalls are in flight at once, with MaxArguments bytes of arguments between them. More calls wait.
	MaxCalls     = 64
	MaxArguments = 64 << 20
	MaxName      = 1024
	// MaxOutput bounds the result, and also what a script prints.
	MaxOutput = 256 << 20
	// MaxWorkerFrame is the longest payload that a worker sends.
	MaxWorkerFrame = MaxName + 1 + MaxArguments
)
