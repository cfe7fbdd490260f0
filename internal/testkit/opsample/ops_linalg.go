package opsample

func init() {
	for _, batch := range []int{2, 0} {
		add("Solve", values(batch, 3, 3).dominant(), values(batch, 3, 2))
		add("Cholesky", values(batch, 3, 3).dominant())
		for _, op := range []string{"Det", "Cofactors", "Eigh"} {
			add(op, between(-1, 1, batch, 3, 3))
		}
	}
	for _, op := range []string{"QR", "SVD"} {
		add(op, values(2, 3, 3))
		add(op, values(4, 2))
		add(op, values(2, 4))
		add(op, values(0, 2))
	}
}
