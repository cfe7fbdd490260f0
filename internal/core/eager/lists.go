package eager

import (
	"slices"
	"sync"
)

// A List has the ids of the variables that one call of nn.Params or its kin has given to a user.
type List []uint64

var listing sync.Mutex

// NoteList has each of some variables remember that they were listed together. It keeps its latest few lists.
func NoteList(variables []*Tensor) {
	const kept = 16
	list := make(List, len(variables))
	for i, t := range variables {
		list[i] = t.variable.id
	}
	listing.Lock()
	defer listing.Unlock()
	var known *List // an equal one, which spares the other variables a comparison
	for _, t := range variables {
		old := t.variable.Lists()
		if i := slices.IndexFunc(old, func(l *List) bool { return l == known || slices.Equal(*l, list) }); i >= 0 {
			known = old[i]
			continue
		}
		t.variable.lists.Store(new(append([]*List{&list}, old[:min(len(old), kept-1)]...)))
	}
}

// Lists returns those that the variable has been in. They must not be modified.
func (v *Variable) Lists() []*List {
	if lists := v.lists.Load(); lists != nil {
		return *lists
	}
	return nil
}
