package loops

// Fib is nothing but recursive calls.
func Fib() int { return fib(29) }

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}
