package bridge

import (
	"os/user"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
)

func requireOwnerOnly(t *testing.T, name string) {
	conn, err := localsock.Dial(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	handle := windows.Handle(conn.(interface{ Fd() uintptr }).Fd())
	security, err := windows.GetSecurityInfo(handle, windows.SE_KERNEL_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		t.Fatal(err)
	}
	owner, err := user.Current()
	if access := security.String(); err != nil || strings.Count(access, "(") != 1 || !strings.Contains(access, owner.Uid) {
		t.Errorf("the pipe's access list is %s (%v)", access, err)
	}
}
