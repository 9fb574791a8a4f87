//go:build !embed_model

package meaning

var embedded []byte
