package session

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
)

func self() *mcp.Implementation {
	return &mcp.Implementation{Name: buildinfo.Name, Version: buildinfo.Version()}
}

// ownMeta is the _meta by which a stateless server names itself in each result.
var ownMeta = sync.OnceValue(func() jsontext.Value {
	meta, _ := rawjson.Marshal(map[string]any{mcp.MetaKeyServerInfo: map[string]string{"name": self().Name, "version": self().Version}})
	return meta
})

// A rawResult passes through the SDK as it is.
type rawResult struct {
	mcp.ResultBase
	json       jsontext.Value
	stateless  string // members that only the stateless revision has
	resultType string // its resultType there, unless that is "complete"
}

// MarshalJSON knows the stateless revision by Meta, which the SDK sets for it alone.
func (r *rawResult) MarshalJSON() ([]byte, error) {
	if r.Meta == nil {
		return r.json, nil
	}
	return r.asStateless(), nil
}

// asStateless adds what each result has in the stateless revision.
func (r *rawResult) asStateless() jsontext.Value {
	more, meta := r.stateless, ownMeta()
	if theirs := gjson.GetBytes(r.json, "_meta"); theirs.IsObject() {
		meta = rawjson.SetMember(jsontext.Value(theirs.Raw), mcp.MetaKeyServerInfo, jsontext.Value(gjson.GetBytes(meta, "*").Raw))
	}
	result := rawjson.DropMembers(r.json, func(name string) bool { return name == "_meta" || name == "resultType" })
	members := bytes.TrimSpace(result[1:])
	if len(members) > 1 {
		more += ","
	}
	return slices.Concat([]byte(`{"resultType":"`), []byte(cmp.Or(r.resultType, "complete")), []byte(`","_meta":`), meta, []byte(more), members)
}
