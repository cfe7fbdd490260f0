package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/big"
	"os"
	"strings"
	"time"
)

type stamp time.Time

type counted struct {
	strings.Builder
	io.Reader
}

func main() {
	day := time.Date(2020, 2, 28, 0, 0, 0, 0, time.UTC)
	add, format := day.Add, time.Time.Format
	fmt.Println(format(add(36*time.Hour), time.DateOnly), time.Time(stamp(day)).Year())

	var buffer bytes.Buffer
	order := binary.BigEndian
	fmt.Println(binary.Write(&buffer, order, struct{ A, B uint16 }{1, 2}), buffer.Bytes(), order.Uint16([]byte{1, 0}))

	c := &counted{Reader: strings.NewReader("copied")}
	fmt.Println(io.Copy(c, c))
	fmt.Fprintln(os.Stdout, c.String(), new(big.Int).Lsh(big.NewInt(1), 70), io.EOF == io.ErrUnexpectedEOF)
}
