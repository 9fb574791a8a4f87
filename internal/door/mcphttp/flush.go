package mcphttp

import (
	"bytes"
	"net/http"
)

// A lastEventHolder serves a request with one answer. It lets that go out together with the end of the
// response, which follows at once: flushed by itself, it costs a second system call and wakes the client twice.
type lastEventHolder struct {
	http.ResponseWriter
	answered bool
}

func (w *lastEventHolder) Write(event []byte) (int, error) {
	before, _, isResult := bytes.Cut(event[:min(len(event), 128)], []byte(`,"result":`))
	w.answered = isResult && !bytes.Contains(before, []byte(`"method":`))
	return w.ResponseWriter.Write(event)
}

func (w *lastEventHolder) Flush() {
	if !w.answered {
		http.NewResponseController(w.ResponseWriter).Flush()
	}
}
