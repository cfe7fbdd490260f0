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
	"github.com/gonabla/gonabla/runtime/dataio/internal/pixels"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// unreadImages are the extensions of images that must not be left out in silence.
var unreadImages = []string{".avif", ".bmp", ".gif", ".heic", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}

// maxFolderDepth stops the walk of a folder that links to itself.
const maxFolderDepth = 16

// ImageFolder returns the PNG and JPEG files below a folder as a Dataset. Each folder
// directly in it is a class, numbered in order of name unless [Classes] lists them. A batch
// is Uint8 images, [rows, height, width, 3], and their Int64 labels.
//
// Images of different sizes need [Resize], and [Channels] makes them grey. Hidden
// files and folders, and files that are not images, are passed over.
func ImageFolder(uri string, options ...Option) (*Dataset, error) {
	s, err := settingsOf("ImageFolder", options, fileOptions+imageOptions+"Classes")
	if err != nil {
		return nil, err
	}
	f := &imageFolder{settings: s}
	f.image.Channels, f.image.Narrow = cmp.Or(f.image.Channels, 3), true
	if err := f.list(uri); err != nil {
		return nil, describe("ImageFolder", uri, status.Unknown, err)
	}
	return newDataset(len(f.files), f.classes, func() (*block, error) { return &block{rows: len(f.files), take: f.take}, nil }), nil
}

type imageFolder struct {
	settings
	schemaCheck
	files  []string
	labels []int64
}

func isHidden(info vfs.Info) bool {
	return strings.HasPrefix(info.Name, ".") || info.Name == "__MACOSX"
}

func isImage(name string) bool {
	f := formatByName(name)
	return f == pngFormat || f == jpegFormat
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
		} else if isImage(info.Name) {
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
	if len(f.files) == 0 {
		return status.Errorf(status.NotFound, "", "no folder in it holds a PNG or JPEG file")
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
		case isImage(info.Name):
			f.files, f.labels = append(f.files, uri), append(f.labels, label)
		case slices.Contains(unreadImages, strings.ToLower(path.Ext(info.Name))):
			return status.Errorf(status.Unimplemented, "", "%s cannot be read; convert it to PNG or JPEG, or move it away", uri)
		}
	}
	return nil
}

// take decodes some images, on all cores.
func (f *imageFolder) take(rows []int) ([]*tensor.Tensor, error) {
	images, errs := make([]*tensor.Tensor, len(rows)), make([]error, len(rows))
	defer raw.Release(images...)
	var workers sync.WaitGroup
	stride := min(runtime.GOMAXPROCS(0), len(rows))
	for first := range stride {
		workers.Go(func() {
			for k := first; k < len(rows); k += stride {
				images[k], errs[k] = f.decode(f.files[rows[k]])
			}
		})
	}
	workers.Wait()
	scope.ExitIfCancelled() // which has ended the workers too
	for k, img := range images {
		if errs[k] != nil {
			return nil, errs[k]
		}
		uri, size := f.files[rows[k]], fmt.Sprintf("%d high and %d wide", img.Dim(0), img.Dim(1))
		if first := f.differs(uri, size); first != nil {
			return nil, status.Errorf(status.InvalidArgument, "ImageFolder", "%s is %s, but %s is %s; give them one size with dataio.Resize", uri, size, first.uri, first.description)
		}
	}
	stacked := converted(tensor.Stack(0, images...), cmp.Or(f.dtype, tensor.Uint8))
	return []*tensor.Tensor{stacked, onHost(tensor.Int64, tensor.Shape{len(rows)}, gather(f.labels, rows))}, nil
}

func (f *imageFolder) decode(uri string) (x *tensor.Tensor, err error) {
	defer recoverAsError(&err)
	err = readFile("ImageFolder", uri, f.settings, func(in input) (err error) {
		x, err = pixels.Read(in.Stream, f.image)
		return err
	})
	return x, err
}
