//go:build !linux

package child

func refuseInspection() error { return nil }
