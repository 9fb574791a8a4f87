package catalog

import (
	"maps"
	"slices"
)

// Observe has the catalog tell observer of each list of tools that a source reports. It is called before there are sources.
func (c *Catalog) Observe(observer func(ToolList)) { c.observers = append(c.observers, observer) }

// A ToolList is a list of tools as a source got it, whether for all agents or from one agent's own process.
type ToolList struct {
	Source   string // its SourceKey
	Identity string
	Tools    []*Tool
	// Person is set for a list that a server gave to one person's login. It says nothing of the tools that others have.
	Person string
	// Cached means that the list comes from an earlier hub, and may be older than one that was reported since.
	Cached bool
}

// ReportTools passes a list to the observers. A source calls it, holding no lock, before it publishes the tools.
// Observers therefore see every list, and act on it before any of its tools can be called.
func (c *Catalog) ReportTools(list ToolList) {
	for _, observer := range c.observers {
		observer(list)
	}
}

// PastCategories has, by a tool's own name, each category that its source has given it since the owner last looked.
type PastCategories map[string][]Category

// SetPastCategories makes the entries of a source count as those categories too. The map must not change afterwards.
func (c *Catalog) SetPastCategories(source string, past PastCategories) {
	c.Publish(func() {
		if maps.EqualFunc(past, c.past[source], slices.Equal) {
			return
		}
		all := map[string]PastCategories{}
		maps.Copy(all, c.past)
		all[source] = past
		c.past = all
	})
}

// Strictest returns the category that stands last in [Categories].
func Strictest(categories ...Category) Category {
	return slices.MaxFunc(categories, func(a, b Category) int { return slices.Index(Categories, a) - slices.Index(Categories, b) })
}

// hold keeps the entry in the categories that the tool has had, unless the owner has given it one.
func (e *Entry) hold(past []Category) {
	if !e.CategoryIsOwners && slices.ContainsFunc(past, func(category Category) bool { return category != e.Tool.Category }) {
		e.HeldCategories = append(slices.Clone(past), e.Tool.Category)
		e.Category = Strictest(e.HeldCategories...)
	}
}
