package loops

import (
	"errors"
	"sync"
)

type account struct {
	mutex   sync.Mutex
	balance int
}

var errOverdrawn = errors.New("overdrawn")

func (a *account) change(amount int) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.balance+amount < 0 {
		return errOverdrawn
	}
	a.balance += amount
	return nil
}

// Accounts makes transfers under locks, with deferred calls and errors.
func Accounts() int {
	g, refused := generator{8}, 0
	accounts := make([]*account, 100)
	for i := range accounts {
		accounts[i] = &account{balance: 500}
	}
	for range 100000 {
		from, to, amount := accounts[g.below(100)], accounts[g.below(100)], g.below(100)
		if from.change(-amount) != nil || to.change(amount) != nil {
			refused++
		}
	}
	return refused
}
