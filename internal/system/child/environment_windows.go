package child

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/windows"
)

var baseVariables = []string{
	"ALLUSERSPROFILE", "APPDATA", "COMMONPROGRAMFILES", "COMPUTERNAME", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "NUMBER_OF_PROCESSORS",
	"OS", "PATH", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMW6432", "PSMODULEPATH",
	"PUBLIC", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERDOMAIN", "USERNAME", "USERPROFILE", "WINDIR",
}

// BaseEnvironment returns the variables that Windows programs need, under names in upper case. The values are those
// that the system gives a new login, because some clients, such as Claude Desktop, start this process without them.
func BaseEnvironment() map[string]string {
	var fromSystem []string
	var token windows.Token
	if windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_QUERY|windows.TOKEN_DUPLICATE|windows.TOKEN_IMPERSONATE, &token) == nil {
		defer token.Close()
		fromSystem, _ = token.Environ(false) // without them, this process's own are the best there are
	}
	environment := map[string]string{}
	for _, variable := range append(os.Environ(), fromSystem...) {
		if name, value, _ := strings.Cut(variable, "="); value != "" && slices.Contains(baseVariables, strings.ToUpper(name)) {
			environment[strings.ToUpper(name)] = value
		}
	}
	return environment
}
