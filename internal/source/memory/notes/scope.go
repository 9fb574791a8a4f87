package notes

import (
	"regexp"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// ProjectsFolder holds a folder of notes for each project. Every other note is shared. It is inside the
// folder of notes, so that the owner's editor, ignore rules and filters cover it too.
const ProjectsFolder = "vantage-projects/"

// The words for where a note belongs.
const (
	ProjectScope = "project"
	SharedScope  = "shared"
)

// ProjectFolder returns the folder of a project's notes. Every project's name is fit to be a folder's on all systems.
func ProjectFolder(project string) string { return ProjectsFolder + project + "/" }

// Split returns the project's folder that a path is in, which is empty for a shared note, and the rest of the path.
func Split(file string) (folder, rest string) {
	first, inside, nested := strings.Cut(file, "/")
	if !nested {
		return "", file
	}
	// macOS and Windows reach the folder by other spellings too, and Windows also by a short name such as VANTAG~1.
	spelling := Fold(gitSpelling(first))
	isShortName := len(spelling) == 8 && strings.HasPrefix(spelling, "va") && spelling[6] == '~'
	if spelling+"/" != ProjectsFolder && !isShortName {
		return "", file
	}
	rest = inside[strings.IndexByte(inside, '/')+1:]
	return strings.TrimSuffix(file, rest), rest
}

// A Scope is the notes that one call can reach. The zero value reaches only the shared ones.
type Scope struct {
	// Project is the folder of the caller's project, if it has one. A name means the note there first, and new notes go there.
	Project string
	// NoProject and NoShared leave out one of the two, for a call that wants only the other.
	NoProject, NoShared bool
	// AllProjects reaches the notes of every project, which are then named by their whole paths.
	AllProjects bool
	// Chosen means that the caller named the scope, and did not leave it to what exists.
	Chosen bool
	// Off means that the caller knows of no scopes, so that answers mention none.
	Off bool
}

// Everything is the scope of work that no agent asked for.
var Everything = Scope{AllProjects: true}

// Folders returns the folders in which a name is looked up, in that order. The empty one holds the shared notes.
func (s Scope) Folders() []string {
	switch {
	case s.Project == "" || s.NoProject:
		return []string{""}
	case s.NoShared:
		return []string{s.Project}
	}
	return []string{s.Project, ""}
}

// Reaches reports whether a file is in the scope.
func (s Scope) Reaches(file string) bool {
	folder, _ := Split(file)
	if folder == "" {
		return !s.NoShared
	}
	return !s.NoProject && (s.AllProjects || folder == s.Project)
}

// Hides reports whether a file is another project's, which no choice of scope lets the caller reach.
func (s Scope) Hides(file string) bool {
	s.NoProject, s.NoShared = false, false
	return !s.Reaches(file)
}

// Shorten takes the folder of the caller's project out of the names in a message.
func (s Scope) Shorten(message string) string { return strings.ReplaceAll(message, s.Project, "") }

// ReachesPath is Reaches for a path of the repository. A file outside the folder of notes counts as shared.
func (s Scope) ReachesPath(path string) bool { return s.Reaches(strings.TrimPrefix(path, Prefix)) }

// Name returns what the caller calls the note in a file.
func (s Scope) Name(file string) string { return Name(strings.TrimPrefix(file, s.Project)) }

// Of tells the caller where a note belongs.
func (s Scope) Of(file string) string {
	if folder, _ := Split(file); s.Off {
		return ""
	} else if folder != "" {
		return ProjectScope
	}
	return SharedScope
}

// Candidates returns the files that a name may mean, the preferred one first.
func (s Scope) Candidates(name string) (files []string, err error) {
	name = strings.TrimPrefix(name, Prefix)
	if err := CheckName(name); err != nil {
		return nil, err
	}
	folders := s.Folders()
	if folder, rest := Split(name); folder != "" {
		if !s.Reaches(name) {
			return nil, failure.New(failure.InvalidArguments, "%.200q is in the folder of the projects' notes, and not in this call's scope", name).
				WithNext("Use a plain name. A project's notes are reached from that project.")
		}
		folders, name = []string{folder}, rest
	}
	for _, folder := range folders {
		if err := CheckName(folder + name); err != nil { // The folder counts towards a name's limits.
			return nil, err
		}
		if ScriptName(name) != "" {
			files = append(files, folder+name)
			continue
		}
		for _, name := range Spellings(name) {
			for _, extension := range Extensions {
				files = append(files, folder+name+extension)
			}
			if IsNote(name) {
				files = append(files, folder+name)
			}
		}
	}
	return files, nil
}

// Redact replaces a message, such as one from git, if it names a note that is out of the scope's reach.
func (s Scope) Redact(message string) string {
	if strings.Contains(message, ProjectsFolder) {
		for _, file := range regexp.MustCompile(ProjectsFolder+`[^/\s]+/`).FindAllString(message, -1) {
			if s.Hides(file) {
				return "a note of another project is in the way; `vantage-mcp status`, run outside any project, tells the owner more"
			}
		}
	}
	return message
}
