// Package manual has only tests, which hold README.md and docs/ to the product.
//
// Each page runs as a notebook, in an empty folder. Its cells are its go blocks, and
// the code in each table column that is headed "Go". A sample fails by an error, by
// a warning, or by assigning an error to err. A comment after a call of fmt.Print,
// Printf or Println is text that the call must print.
//
// What a page takes for granted is in testdata/PAGE.txtar, whose first part is a
// cell that runs before all others. The part "before HEADING" is a cell that runs
// before the samples under that heading, and "after HEADING" one that runs after
// them, and may call expect(got, want). Any other part is a file for the folder.
//
// No address in a sample is dialled. A string such as "localhost:2222" is passed
// through the page's function standIn, which gives the address of a server of its
// own, and gs:// leads to a server that fails the test. GPU:0 is a second CPU.
package manual
