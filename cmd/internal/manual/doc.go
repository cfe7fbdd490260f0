// Package manual has only tests, which check README.md and docs/ against the product:
// links resolve, names and flags exist, and samples run. With -short, only the checks
// that do not start gonabla are made. To run the samples of one page:
//
//	go test ./cmd/internal/manual -run Samples/tensors
//
// Each page runs as a notebook, in an empty folder. Its cells are its go blocks, and
// the code in each table column that is headed "Go". A sample fails if it gives an
// error or a warning, or assigns an error to err. A comment after a call of fmt.Print,
// Printf or Println is the expected output:
//
//	fmt.Println(tensor.Arange(3)) // [0 1 2]
//
// A page's fixture, testdata/PAGE.txtar, defines what its samples use and do not show:
//
//	x := tensor.Ones(2)    // the first cell of the page
//	-- before HEADING --   // a cell that runs before the samples under that heading
//	-- after HEADING --    // one that runs after them, and may call expect(got, want)
//	-- train.csv --        // any other part is a file in the folder
//
// No address in a sample is dialled. A string such as "localhost:2222" is passed
// through the fixture's function standIn, which starts a server and returns its address.
// A request to gs:// goes to a local server, and fails the test. GPU:0 is a second CPU.
// A model at hf:// is the real one, from the user's cache, and its page is skipped without the Hub.
package manual
