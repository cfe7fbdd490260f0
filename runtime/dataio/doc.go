// Package dataio reads and writes tensors and tables, and feeds them to a model.
//
//	x, err := dataio.Load("images.npy")
//	for batch := range dataio.Batches(64, x, labels) { ... }
//
// [Load] and [Save] handle one tensor: npy, IDX, CSV, TSV and images. [LoadAll] and [SaveAll] handle
// named tensors: safetensors and npz. Any file may be compressed with gzip. Every path is a URI of package
// vfs, and every save is atomic.
//
// [LoadTable] reads CSV, TSV, Parquet and JSON as a [Table], which filters, sorts, groups and joins its rows,
// and gives them to a model as [Table.Features] and [Table.Labels].
//
// [Batches], [Chunks] and [Split] cut up tensors. A [Dataset] prefetches batches from tensors, a folder of
// images or shards, and has a position that a checkpoint restores.
package dataio
