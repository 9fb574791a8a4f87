package script

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

// Check compiles a script and runs none of it. It fails as Run would if the script is not valid Python.
func (p *Pool) Check(ctx context.Context, code string, limits Limits) error {
	compile := "from codemode import source\nsource.compile_script(" + string(wire.Quote(code)) + ")\nNone"
	result, err := p.Run(ctx, compile, limits, func(context.Context, string, jsontext.Value) (*catalog.Result, error) {
		return nil, failure.New(failure.InvalidArguments, "a script that is only compiled makes no calls")
	})
	result.Release()
	return err
}
