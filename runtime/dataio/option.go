package dataio

import (
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/dataio/internal/delimited"
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Option adjusts how a file is read. One that a function never uses is an error,
// and one that is meant for another format than the file's does nothing.
type Option option.Setter[settings]

type settings struct {
	maxBytes         int64
	dtype            tensor.DType
	encoding         encoding.Encoding
	table            delimited.Options
	image            pixels.Form
	classes, columns []string
	skipBad          bool
}

// The names of the options that several functions take.
const (
	fileOptions  = "MaxBytes As "
	tableOptions = "Separator Decimal Header SkipRows MaxRows Names Text Missing Encoding DayFirst KeepEmptyRows "
	imageOptions = "Resize Channels PaletteIndices "
	loadOptions  = fileOptions + tableOptions + imageOptions
)

// settingsOf applies options, whose names must be among the words of accepted.
func settingsOf(op string, options []Option, accepted string) (s settings, err error) {
	defer status.Catch(&err)
	s.encoding = encoding.Nop
	option.Apply(op, &s, options, strings.Fields(accepted)...)
	return s, nil
}

// MaxBytes sets the most bytes that a file's content may take. Without it, compressed
// data may expand to 8 GiB, and the rest is bounded only by the file's own size.
func MaxBytes(n int64) Option {
	if n <= 0 {
		raw.Failf("MaxBytes", "the limit is %d, but must be positive", n)
	}
	return option.New("MaxBytes", func(s *settings) { s.maxBytes = n })
}

// As sets the dtype of what [Load] and [Table.Features] return. Numbers in text are
// read straight into it: a float dtype allows rounding, and an integer dtype refuses what it cannot hold.
func As(dtype tensor.DType) Option {
	if dtype.Kind() == 0 {
		raw.Failf("As", "%v is not a dtype", dtype)
	}
	return option.New("As", func(s *settings) { s.dtype = dtype })
}

// Separator sets what parts a table's cells. Without it the file shows whether that
// is a comma, a semicolon, a tab, a bar or spaces. A space stands for any run of spaces and tabs.
func Separator(separator rune) Option {
	if (separator < ' ' || separator > '~' || separator == '"') && separator != '\t' {
		raw.Failf("Separator", "%q cannot separate cells; use a tab, or an ASCII character other than a quote", separator)
	}
	return option.New("Separator", func(s *settings) { s.table.Separator = byte(separator) })
}

// Decimal sets a table's decimal mark, '.' or ','. The other one then groups thousands.
func Decimal(mark rune) Option {
	if !strings.ContainsRune(".,", mark) {
		raw.Failf("Decimal", "the mark is '.' or ',', not %q", mark)
	}
	return option.New("Decimal", func(s *settings) { s.table.Decimal = byte(mark) })
}

// Header says whether a table's first row, below any title, names its columns.
func Header(present bool) Option {
	return option.New("Header", func(s *settings) { s.table.Header = &present })
}

// DayFirst says whether a table's 01/02/2024 is the first of February, where no other date in its column shows that.
func DayFirst(yes bool) Option {
	return option.New("DayFirst", func(s *settings) { s.table.DayFirst = &yes })
}

// KeepEmptyRows says whether a table's line of nothing but separators is a row of missing values, or a gap to pass over.
func KeepEmptyRows(yes bool) Option {
	return option.New("KeepEmptyRows", func(s *settings) { s.table.KeepEmptyRows = &yes })
}

// SkipRows passes over the first n lines of a table's file, empty ones included.
func SkipRows(n int) Option {
	if n < 0 {
		raw.Failf("SkipRows", "the count is %d, but cannot be negative", n)
	}
	return option.New("SkipRows", func(s *settings) { s.table.SkipRows = n })
}

// MaxRows reads at most n rows of a table, not counting its header or empty rows.
func MaxRows(n int) Option {
	if n <= 0 {
		raw.Failf("MaxRows", "the count is %d, but must be positive", n)
	}
	return option.New("MaxRows", func(s *settings) { s.table.MaxRows = n })
}

// Names names all of a table's columns, in place of its header if it has one.
func Names(names ...string) Option {
	names = slices.Clone(names)
	return option.New("Names", func(s *settings) { s.table.Names = names })
}

// Text keeps the named columns of a table as text, even where they look like numbers, Booleans or dates.
func Text(columns ...string) Option {
	columns = slices.Clone(columns)
	return option.New("Text", func(s *settings) { s.table.Text = append(s.table.Text, columns...) })
}

// Missing adds spellings of a missing value in a table, such as "-" or "-999". That matches -999.0 too.
func Missing(spellings ...string) Option {
	spellings = slices.Clone(spellings)
	return option.New("Missing", func(s *settings) { s.table.Missing = append(s.table.Missing, spellings...) })
}

// Encoding names the encoding of a table that is not UTF-8 and has no byte-order
// mark, such as "windows-1252" or "shift_jis". The names are those that browsers know.
func Encoding(name string) Option {
	found, err := htmlindex.Get(name)
	if err != nil {
		raw.Failf("Encoding", `%q is not an encoding; some are "windows-1252", "utf-16le" and "shift_jis"`, name)
	}
	return option.New("Encoding", func(s *settings) { s.encoding = found })
}

// Resize stretches images to a size, with a bilinear filter that averages as it shrinks.
func Resize(height, width int) Option {
	if height <= 0 || width <= 0 || height > pixels.MaxPixels/width {
		raw.Failf("Resize", "an image has from 1 to %d pixels, not %d by %d", pixels.MaxPixels, height, width)
	}
	return option.New("Resize", func(s *settings) { s.image.Height, s.image.Width = height, width })
}

// Channels converts images to grey (1), RGB (3) or RGBA (4). The first two drop any alpha.
func Channels(n int) Option {
	if n != 1 && n != 3 && n != 4 {
		raw.Failf("Channels", "an image has 1, 3 or 4 channels, not %d", n)
	}
	return option.New("Channels", func(s *settings) { s.image.Channels = n })
}

// PaletteIndices loads an image with a palette as its indices, [height, width, 1], which in a segmentation mask are
// the classes. A grey image gives its values. [Resize] then takes the nearest pixel, so that it makes no new class.
func PaletteIndices() Option {
	return option.New("PaletteIndices", func(s *settings) { s.image.Indices = true })
}

// SkipBad makes [ImageFolder] decode every image at once, and leave out those that it cannot. [Dataset.Skipped] lists them.
func SkipBad() Option { return option.New("SkipBad", func(s *settings) { s.skipBad = true }) }

// Classes gives [ImageFolder] its classes, in order, so that a test set is numbered as its training set is.
func Classes(names ...string) Option {
	names = slices.Clone(names)
	return option.New("Classes", func(s *settings) { s.classes = names })
}

// Columns picks the columns that [LoadTable] reads, or the columns or tensors that [Shards] takes from each file, and their order.
func Columns(names ...string) Option {
	names = slices.Clone(names)
	return option.New("Columns", func(s *settings) { s.columns = names })
}
