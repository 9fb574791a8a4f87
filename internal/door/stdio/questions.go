package stdio

import (
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// questions are the hub's requests that the client has not answered. Each hub counts its ids from 1, so
// the client gets ids of the forwarder's: a late answer to one hub is never taken for an answer to the next.
type questions struct {
	count int
	open  map[string]jsontext.Value // the hub's id, by the client's
}

// passOn gives the client a request or a notification of the hub's.
func (f *forwarder) passOn(message wire.Message) {
	switch q := &f.questions; {
	case message.ID != nil:
		f.mu.Lock()
		if q.count++; q.open == nil {
			q.open = map[string]jsontext.Value{}
		}
		id := strconv.Itoa(q.count)
		q.open[id], message.ID = message.ID.Clone(), jsontext.Value(id)
		f.mu.Unlock()
	case message.Method == "notifications/cancelled":
		withdrawn := gjson.GetBytes(message.Params, "requestId").Raw
		for _, id := range f.withdrawQuestions(func(hubID jsontext.Value) bool { return string(hubID) == withdrawn }) {
			message.Params = rawjson.SetMember(message.Params, "requestId", jsontext.Value(id))
			f.client.send(message, nil)
		}
		return
	}
	f.client.send(message, nil)
}

// hubsID returns the id under which the hub awaits an answer, or nil if it does not.
func (f *forwarder) hubsID(id jsontext.Value) jsontext.Value {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.questions.open, string(id))
	return f.questions.open[string(id)]
}

func (f *forwarder) withdrawQuestions(withdrawn func(hubID jsontext.Value) bool) (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, hubID := range f.questions.open {
		if withdrawn(hubID) {
			delete(f.questions.open, id)
			ids = append(ids, id)
		}
	}
	return ids
}

// dropQuestions tells the client to close what it shows for a hub that has ended.
func (f *forwarder) dropQuestions() {
	for _, id := range f.withdrawQuestions(func(jsontext.Value) bool { return true }) {
		f.client.send(wire.Message{Method: "notifications/cancelled", Params: fmt.Appendf(nil, `{"requestId":%s,"reason":"the hub ended"}`, id)}, nil)
	}
}
