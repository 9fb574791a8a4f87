package main

import "github.com/vantage-mcp/vantage-mcp/internal/testkit"

func (r *run) basicMemory(p *testkit.Product, notes map[string]string) noteSearch { return nil }
