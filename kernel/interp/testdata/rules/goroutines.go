package main

import (
	"fmt"
	"sync"
)

type worker struct{ results chan string }

func (w worker) work(id int, names ...string) { w.results <- fmt.Sprint(id, names) }

func main() {
	w, id := worker{make(chan string)}, 1
	var viaInterface interface{ work(int, ...string) } = w
	go viaInterface.work(id, "a", "b")
	id++
	fmt.Println(<-w.results)
	go close(w.results)
	fmt.Println(<-w.results == "")

	var mutex sync.RWMutex
	var group sync.WaitGroup
	total := 0
	for i := range 8 {
		group.Add(1)
		go func(n int) {
			defer group.Done()
			for range 50 {
				mutex.Lock()
				total += n
				mutex.Unlock()
			}
		}(i)
	}
	group.Wait()
	fmt.Println(total)
}
