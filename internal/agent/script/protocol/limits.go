package protocol

// The fixed limits of one script. docs/code-mode.md lists them.
const (
	// MaxCalls are in flight at once, with MaxArguments bytes of arguments between them. More calls wait.
	MaxCalls     = 64
	MaxArguments = 64 << 20
	MaxName      = 1024
	// MaxOutput bounds the result, and also what a script prints.
	MaxOutput = 256 << 20
	// MaxPictures are in one answer, which is as many as clients take in a message. MaxPictureBytes is their size before they are shrunk.
	MaxPictures     = 20
	MaxPictureBytes = 64 << 20
	// MaxWorkerFrame is the longest payload that a worker sends.
	MaxWorkerFrame = MaxName + 1 + MaxArguments
)

// A PictureTally counts what a script has shown.
type PictureTally struct{ Count, Bytes int }

// Add counts a picture, or reports false if it would pass a limit.
func (t *PictureTally) Add(picture []byte) bool {
	if t.Count == MaxPictures || t.Bytes+len(picture) > MaxPictureBytes {
		return false
	}
	t.Count, t.Bytes = t.Count+1, t.Bytes+len(picture)
	return true
}
