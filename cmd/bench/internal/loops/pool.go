package loops

import "sync"

type job struct{ id, start int }

func collatzSteps(n int) (steps int) {
	for ; n != 1; steps++ {
		if n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return steps
}

// Pool sends small jobs to four workers, and collects their results.
func Pool() int {
	jobs, results := make(chan job, 16), make(chan int, 16)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for j := range jobs {
				results <- j.id + collatzSteps(j.start)
			}
		})
	}
	go func() {
		for id := range 20000 {
			jobs <- job{id, 1 + id%50}
		}
		close(jobs)
		workers.Wait()
		close(results)
	}()
	total := 0
	for result := range results {
		total += result
	}
	return total
}
