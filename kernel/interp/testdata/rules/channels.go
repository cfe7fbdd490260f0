package main

import (
	"fmt"
	"runtime"
	"time"
)

func try(f func()) {
	defer func() {
		r := recover()
		_, isRuntime := r.(runtime.Error)
		fmt.Println(isRuntime, r)
	}()
	f()
}

type point struct{ x, y int }

func main() {
	points, done := make(chan point), make(chan struct{})
	go func() {
		defer close(done)
		for p := range points {
			fmt.Println(p)
		}
	}()
	points <- point{1, 2}
	close(points)
	<-done

	var never chan int
	errors := make(chan error, 1)
	for range 3 {
		select {
		case errors <- fmt.Errorf("sent"):
			fmt.Println("sent")
		case never <- 1:
		case <-never:
		default:
			fmt.Println(<-errors)
		}
	}
	select {
	case p, ok := <-points:
		fmt.Println(p, ok)
	case <-time.After(time.Minute):
	}
	try(func() { points <- point{} })
	try(func() { close(points) })
	try(func() { close(never) })
}
