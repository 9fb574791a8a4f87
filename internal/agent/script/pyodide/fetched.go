//go:build !embed_pyodide

package pyodide

var embedded []byte
