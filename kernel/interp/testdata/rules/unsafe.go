package main

import (
	"fmt"
	"unsafe"
)

type header struct {
	flag bool
	size int32
	data [2]uint16
}

func size[T any](v T) uintptr { return unsafe.Sizeof(v) + unsafe.Alignof(v) }

func main() {
	h := header{size: 1, data: [2]uint16{2, 3}}
	data := (*uint16)(unsafe.Add(unsafe.Pointer(&h), unsafe.Offsetof(h.data)))
	bytes := []byte("text")
	fmt.Println(size(h), unsafe.Slice(data, 2), unsafe.String(unsafe.SliceData(bytes), 2), *unsafe.StringData("a"))
	fmt.Println(unsafe.Pointer(uintptr(0)) == nil, uintptr(unsafe.Pointer(&h.size))-uintptr(unsafe.Pointer(&h)))
}
