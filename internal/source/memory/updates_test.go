package memory

import (
	"testing"
)

func TestAnAppendIsKeptOnceByTheNextWrite(t *testing.T) {
	for _, start := range []string{"", "one\n", "one"} {
		for sent, want := range map[string]string{"X\n": "B\nX\n", "X\nY\n": "B\nX\nY\n", "x\n": "B\nx\n"} {
			m, read := newMachine(t, Settings{}), ""
			if start != "" {
				m.set("b", "n", start)
				read = "one\n"
			}
			m.get("a", "n")
			m.call("b", "set_memory", args{"file": "n", "content": "B\n", "append": true})
			m.call("a", "set_memory", args{"file": "n", "content": "X\n", "append": true})
			m.restart()
			m.set("a", "n", read+sent)
			m.equal(m.get("b", "n"), read+want)
		}
	}
}

func TestANameIsFoundHoweverItsAccentsAreEncoded(t *testing.T) {
	const typed, saved = "r\u00e9sum\u00e9", "re\u0301sume\u0301"
	for _, branch := range []string{"main", "other"} {
		m := newMachine(t, Settings{})
		m.byHand(saved+".md", "My "+saved+"\n")
		m.byHand(saved+"/"+typed+".txt", "inner\n")
		m.call("a", "commit", args{"message": "Start"})
		m.call("a", "switch_branch", args{"name": branch})
		m.equal(m.get("a", typed), "My "+saved+"\n")
		m.equal(m.get("a", typed+"/"+saved), "inner\n")
		m.equal(m.call("a", "search", args{"query": typed}).Get("results.#").Raw, "2")
		m.equal(m.set("a", typed, "second\n").Get("file").Str, "models/public/"+saved+".md")
		m.equal(m.set("a", typed+"/"+typed+".txt", "changed\n").Get("file").Str, "models/public/"+saved+"/"+typed+".txt")
		m.equal(m.set("a", typed+"/new", "new\n").Get("file").Str, "models/public/"+saved+"/new.md")
		m.call("a", "delete_memory", args{"file": typed})
		m.equal(m.call("a", "history", args{"file": typed}).Get("revisions.#").Raw, "3")
		m.equal(m.call("a", "restore", args{"file": typed}).Get("file").Str, "models/public/"+saved+".md")
		m.equal(m.get("a", typed), "second\n")
		m.equal(m.call("a", "diff", args{"file": typed, "from": "HEAD"}).Get("files.#").Raw, "1")
	}
}
