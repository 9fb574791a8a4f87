package sandbox

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// maxHops bounds the links and interpreters behind one program.
const maxHops = 16

// systemPaths have the system's programs and their settings. Every wrapped command may read them.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/etc", "/nix/store", "/home/linuxbrew/.linuxbrew", "/var/cache/fontconfig",
	"/etc/resolv.conf", "/var/lib/ca-certificates", // these are often links that lead out of /etc
}

// besideBin is what a program in PREFIX/bin needs of its prefix. The rest stays closed, because
// a prefix such as ~/.local or ~/.cargo also holds the user's data and credentials.
var besideBin = []string{"bin", "lib", "lib64", "libexec", "include", "ssl", "share/zoneinfo", "pyvenv.cfg"}

// Installation returns what must be readable for a program to run that is installed outside the system's folders, as by nvm, pipx or
// a Python environment. It follows links, and a script's interpreter, which it may look up in searchPath.
func Installation(program, searchPath string) (paths []string) {
	for hops := 0; program != "" && hops < maxHops; hops++ {
		folder := Resolve(filepath.Dir(program))
		program = filepath.Join(folder, filepath.Base(program))
		if _, err := exec.LookPath(program); err != nil {
			break
		}
		if modules := NodeModules(folder); modules != "" {
			paths = append(paths, modules)
		} else if filepath.Base(folder) == "bin" {
			for _, name := range besideBin {
				// A link is not followed, or whoever can write the prefix could have any folder granted.
				path := filepath.Join(folder, "..", name)
				if resolved, _ := filepath.EvalSymlinks(path); resolved == path {
					paths = append(paths, path)
				}
			}
		}
		if target, err := os.Readlink(program); err != nil {
			paths, program = append(paths, program), interpreterOf(program, searchPath)
		} else if program = target; !filepath.IsAbs(target) {
			program = filepath.Join(folder, target)
		}
	}
	return paths
}

// NodeModules returns the outermost node_modules folder that a path is in, if there is one.
func NodeModules(path string) string {
	const name = "/node_modules/"
	if before, _, ok := strings.Cut(Resolve(path)+"/", name); ok {
		return filepath.Clean(before + name)
	}
	return ""
}

// interpreterOf returns the program that a script's first line names, and nothing for any other file.
func interpreterOf(script, searchPath string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	first, _, _ := bufio.NewReaderSize(file, 256).ReadLine()
	line, isScript := strings.CutPrefix(string(first), "#!")
	words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return strings.HasPrefix(word, "-") })
	if !isScript || len(words) == 0 {
		return ""
	} else if filepath.Base(words[0]) != "env" || len(words) == 1 {
		return words[0]
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if program, err := exec.LookPath(filepath.Join(folder, words[1])); err == nil {
			return program
		}
	}
	return ""
}

// Reads reports whether a wrapped command may read a path, leaving aside what is hidden.
func (p Policy) Reads(path string) bool {
	path = Resolve(path)
	return slices.ContainsFunc(slices.Concat(systemPaths, p.Read, p.Write), func(granted string) bool { return Contains(Resolve(granted), path) })
}
