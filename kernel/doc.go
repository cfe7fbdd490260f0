// Package kernel is gonabla's Jupyter kernel. [Install] registers it with Jupyter, which then starts
// "gonabla kernel CONNECTION_FILE" for each notebook, and that calls [Serve].
//
// This package only speaks the messaging protocol, version 5.4, over ZeroMQ on tcp or ipc. The cells are
// run by the engine in kernel/interp. Each shell, the main one or a subshell, runs its cells one at a time,
// in order. Help, widgets, control and heartbeat have goroutines of their own, so they answer while a cell runs.
package kernel
