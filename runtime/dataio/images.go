package dataio

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// unreadImages are the extensions of more images, which are bad files in a folder, and not other files.
var unreadImages = []string{".avif", ".heic", ".heif", ".jxl", ".jp2", ".svg", ".ico", ".tga", ".pbm", ".pnm", ".dcm"}

// maxFolderDepth stops the walk of a folder that links to itself.
const maxFolderDepth = 16

// ImageFolder returns the images below a folder as a Dataset. Each folder directly in it is a class, numbered in order
// of name unless [Classes] lists them. A batch is Uint8 images, [rows, height, width, 3], and their Int64 labels.
//
// Images of different sizes need [Resize], and [Channels] makes them grey. A file is an image if its name or its
// content says so. One that cannot be decoded is an error that names it, when its batch is read, unless [SkipBad]
// is given. Hidden files and folders, and files that are not images, are passed over.
func ImageFolder(uri string, options ...Option) (*Dataset, error) {
	s, err := settingsOf("ImageFolder", options, fileOptions+imageOptions+"Classes SkipBad")
	if err != nil {
		return nil, err
	}
	f := &imageFolder{settings: s}
	f.image.Channels, f.image.Narrow = cmp.Or(f.image.Channels, 3), true
	if err := f.list(uri); err != nil {
		return nil, describe("ImageFolder", uri, status.Unknown, err)
	}
	d := newDataset(len(f.files), f.classes, func() (*block, error) { return &block{rows: len(f.files), take: f.take}, nil })
	d.skipped = f.skipped
	return d, nil
}

// Skipped returns an error for each file that [SkipBad] left out of an [ImageFolder], which names it and the cause.
func (d *Dataset) Skipped() []error { return slices.Clone(d.need("Skipped").skipped) }

type imageFolder struct {
	settings
	schemaCheck
	files   []string
	labels  []int64
	skipped []error
}

func isHidden(info vfs.Info) bool {
	return strings.HasPrefix(info.Name, ".") || info.Name == "__MACOSX"
}

// isImage looks inside a file whose name is not an image's. One that cannot be opened counts, so that it is reported.
func isImage(uri string) (is bool) {
	if formatByName(uri).isImage() || slices.Contains(unreadImages, path.Ext(plainName(uri))) {
		return true
	}
	err := readFile("", uri, settings{}, func(in input) error {
		head, _ := in.Peek(pixels.HeadLength)
		is = pixels.IsImage(head)
		return nil
	})
	return is || err != nil
}

func (f *imageFolder) list(root string) error {
	entries, err := vfs.List(root)
	if err != nil {
		return err
	}
	var folders []string
	for _, info := range slices.DeleteFunc(entries, isHidden) {
		if info.IsDir {
			folders = append(folders, info.Name)
		} else if isImage(vfs.Join(root, info.Name)) {
			return refuse("the image %q has no class; put each image in a folder that is named for its class", info.Name)
		}
	}
	if f.classes == nil {
		f.classes = folders
	}
	labels := indexClasses("ImageFolder", f.classes)
	for _, class := range folders {
		label, known := labels[class]
		if !known {
			return refuse("the folder %q is not one of the classes %s", class, listed(f.classes))
		}
		if err := f.walk(vfs.Join(root, class), label, 1); err != nil {
			return err
		}
	}
	if f.skipBad {
		f.dropBad()
	}
	if len(f.files) == 0 && len(f.skipped) > 0 {
		return fmt.Errorf("none of its %d images can be read: %w", len(f.skipped), f.skipped[0])
	} else if len(f.files) == 0 {
		return status.Errorf(status.NotFound, "", "no folder in it holds an image")
	}
	return nil
}

func (f *imageFolder) walk(folder string, label int64, depth int) error {
	scope.ExitIfCancelled()
	entries, err := vfs.List(folder)
	if err != nil {
		return err
	}
	for _, info := range slices.DeleteFunc(entries, isHidden) {
		switch uri := vfs.Join(folder, info.Name); {
		case info.IsDir && depth == maxFolderDepth:
			return refuse("%s lies more than %d folders deep", uri, maxFolderDepth)
		case info.IsDir:
			if err := f.walk(uri, label, depth+1); err != nil {
				return err
			}
		case !f.skipBad && slices.Contains(unreadImages, path.Ext(plainName(uri))):
			if err := f.check(uri); err != nil { // some sites give a JPEG any name
				return withAdviceToSkip(err)
			}
			fallthrough
		case isImage(uri):
			f.files, f.labels = append(f.files, uri), append(f.labels, label)
		}
	}
	return nil
}

// onAllCores calls f with each number below n.
func onAllCores(n int, f func(k int)) {
	var workers sync.WaitGroup
	stride := min(runtime.GOMAXPROCS(0), n)
	for first := range stride {
		workers.Go(func() {
			for k := first; k < n; k += stride {
				f(k)
			}
		})
	}
	workers.Wait()
	scope.ExitIfCancelled() // which has ended the workers too
}

// dropBad leaves out the files that cannot be decoded. It does so before any batch, so that Len and a checkpoint's position hold.
func (f *imageFolder) dropBad() {
	errs := make([]error, len(f.files))
	onAllCores(len(errs), func(k int) { errs[k] = f.check(f.files[k]) })
	var good []int32
	for k, err := range errs {
		if err != nil {
			f.skipped = append(f.skipped, err)
		} else {
			good = append(good, int32(k))
		}
	}
	f.files, f.labels = column.Gather(f.files, good), column.Gather(f.labels, good)
}

func (f *imageFolder) check(uri string) error {
	x, err := f.decode(uri)
	raw.Release(x)
	return err
}

func withAdviceToSkip(err error) error {
	return status.Errorf(status.CodeOf(err), "", "%w; dataio.SkipBad leaves such files out", err)
}

// take decodes some images.
func (f *imageFolder) take(rows []int) ([]*tensor.Tensor, error) {
	images, errs := make([]*tensor.Tensor, len(rows)), make([]error, len(rows))
	defer raw.Release(images...)
	onAllCores(len(rows), func(k int) { images[k], errs[k] = f.decode(f.files[rows[k]]) })
	for k, img := range images {
		if errs[k] != nil {
			return nil, withAdviceToSkip(errs[k])
		}
		uri, size := f.files[rows[k]], fmt.Sprintf("%d high and %d wide", img.Dim(0), img.Dim(1))
		if first := f.differs(uri, size); first != nil {
			return nil, status.Errorf(status.InvalidArgument, "ImageFolder", "%s is %s, but %s is %s; give them one size with dataio.Resize", uri, size, first.uri, first.description)
		}
	}
	stacked := converted(tensor.Stack(0, images...), cmp.Or(f.dtype, tensor.Uint8))
	return []*tensor.Tensor{stacked, onHost(tensor.Int64, tensor.Shape{len(rows)}, column.Gather(f.labels, rows))}, nil
}

func (f *imageFolder) decode(uri string) (x *tensor.Tensor, err error) {
	defer recoverAsError(&err)
	err = readFile("ImageFolder", uri, f.settings, func(in input) (err error) {
		x, err = pixels.Read(in.Stream, f.image)
		return err
	})
	return x, err
}
