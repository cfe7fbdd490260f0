package main

import (
	"errors"
	"fmt"
	"runtime"
)

type loud struct{}

func (loud) Error() string { fmt.Println("Error called"); return "loud" }

type guard struct{}

func (guard) catch() { fmt.Println("method recovered", recover()) }

func double() (n int, err error) {
	defer func() { n *= 2 }()
	defer func() { err, _ = recover().(error) }()
	n = 21
	panic(errors.ErrUnsupported)
}

func twice(yield func() bool) { _ = yield() && yield() }

func inLoop() (n int) {
	for range twice {
		defer func() { n++ }()
	}
	return 10
}

func nested() {
	defer func() { fmt.Println("outer", recover()) }()
	defer func() {
		func() { fmt.Println("too deep", recover()) }()
		defer func() { fmt.Println("inner", recover()) }()
		panic("second")
	}()
	for i := range 2 {
		defer fmt.Println("argument", i)
	}
	panic("first")
}

func main() {
	fmt.Println(double())
	fmt.Println(inLoop())
	nested()
	func() {
		var g interface{ catch() } = &guard{}
		defer g.catch()
		panic(3)
	}()
	func() {
		defer func() { fmt.Printf("%T\n", recover()) }()
		func() { func() { panic(loud{}) }() }()
	}()
	func() {
		defer func() { fmt.Printf("%T\n", recover()) }()
		panic(nil)
	}()
	done := make(chan bool)
	go func() {
		defer close(done)
		defer func() { fmt.Println("exiting", recover()) }()
		runtime.Goexit()
	}()
	<-done
}
