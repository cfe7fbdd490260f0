package loops

// Tree allocates a binary tree and walks it.
func Tree() int { return grow(17).size() }

type tree struct{ l, r *tree }

func grow(d int) *tree {
	if d == 0 {
		return &tree{}
	}
	return &tree{grow(d - 1), grow(d - 1)}
}

func (t *tree) size() int {
	if t.l == nil {
		return 1
	}
	return 1 + t.l.size() + t.r.size()
}
