// Package kernel is gonabla's Jupyter kernel. It speaks version 5.4 of the
// messaging protocol over ZeroMQ, on tcp or ipc.
//
// [Install] registers the kernel, and [Serve] is what Jupyter then starts.
//
// Requests on the shell channel are handled one at a time, in order. Control
// and heartbeat have goroutines of their own, so they answer while a cell runs.
package kernel
