// Package vfs reads and writes files wherever they are. A URI's scheme chooses
// the filesystem:
//
//	data/x.npy, C:\x.npy, file:///data/x.npy   local files
//	mem://data/x.npy                           the memory of this process
//	gs://bucket/x.npy                          Google Cloud Storage, once vfs/gcs is imported
//	hf://owner/model/config.json               the Hugging Face Hub, once vfs/hf is imported
//	https://example.com/x.npy                  a web server, once vfs/web is imported
//
// [Register] adds others. Build URIs with [Join] and [Dir], since path/filepath
// would spoil the two slashes.
//
// Errors are [*status.Error] values that name the URI. They match fs.ErrNotExist,
// fs.ErrExist, fs.ErrPermission, fs.ErrInvalid and errors.ErrUnsupported under
// [errors.Is]. A folder where a file is needed, the reverse, and a path that
// leads through a file have the code FailedPrecondition.
package vfs
