//go:build unix

package script

import "os/exec"

func hideWindow(*exec.Cmd) {}
