package script

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

const (
	outputInMemory = 256 << 10
	tailSize       = 4 << 10
)

// An output collects a script's result or what it prints: in memory while it is small, then on disk.
type output struct {
	dir  *spool.Dir
	kind spool.Kind
	held []byte // all of it, or only its tail once there is a file
	file *spool.Writer
}

func (o *output) write(data []byte) (err error) {
	o.held = append(o.held, data...)
	if o.file == nil {
		if len(o.held) <= outputInMemory {
			return nil
		}
		if o.file, err = o.dir.Create(o.kind); err != nil {
			return err
		}
		data = o.held
	}
	_, err = o.file.Write(data)
	o.held = append(o.held[:0], o.held[len(o.held)-tailSize-1:]...)
	return err
}

// finish returns the output as JSON, or else adds its file to the result.
func (o *output) finish(member string, result *catalog.Result) (jsontext.Value, error) {
	switch {
	case o.file == nil && o.kind == spool.JSON:
		return o.held, nil
	case o.file == nil:
		return rawjson.Marshal(string(o.held))
	}
	file, err := o.file.Finish()
	if err != nil {
		return nil, err
	}
	if result.Files == nil {
		result.Files = map[string]*spool.File{}
	}
	result.Files[member] = file
	return nil, nil
}

func (o *output) discard() {
	if o.file != nil {
		o.file.Abort()
	}
}

func (o *output) tail() string {
	if len(o.held) <= tailSize {
		return string(o.held)
	}
	return "…" + strings.ToValidUTF8(string(o.held[len(o.held)-tailSize:]), "")
}
