//go:build !amd64

package main

func fmaLoop() (loop func(), flops float64) { return nil, 0 }
