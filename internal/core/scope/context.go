package scope

import "context"

// Context returns a context that is done when the calling goroutine's cell is interrupted.
func Context() context.Context { return taskContext{context.Background(), Current().Task} }

type taskContext struct {
	context.Context
	task *Task
}

func (c taskContext) Done() <-chan struct{} { return c.task.Done() }

func (c taskContext) Err() error {
	select {
	case <-c.Done():
		return context.Canceled
	default:
		return nil
	}
}
