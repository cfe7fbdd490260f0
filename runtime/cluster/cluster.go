// Package cluster makes the devices of other processes and machines available by name.
//
// Start "gonabla worker" on each machine, and give their addresses to [Connect].
// A name such as "/job:worker/task:1/device:GPU:0" then works wherever a
// tensor.Device does. Ops are queued with no round trip, tensors and variables stay
// on their worker until they are read, and a tensor goes straight from one worker
// to another.
//
// A process has one cluster. When a worker dies, hangs or restarts, whatever
// needs it fails with an error that names it, and everything else goes on.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/cluster/internal/remote"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var (
	// current is nil until the first Connect.
	current atomic.Pointer[membership]

	mu sync.Mutex
	// known holds every task that the cluster has had, since devices outlive their workers.
	known = map[string]*remote.Task{}
)

// A membership is an immutable snapshot of the cluster's tasks.
type membership struct {
	// own is this process's name, or "".
	own   string
	names []string // in order, with this process's if a job lists it
	tasks map[string]*remote.Task
}

// Connect makes the tasks of def the process's cluster. Call it again to add, replace or
// remove tasks: those whose worker is still the same keep their tensors. If any worker
// cannot be reached it changes nothing, and the error names each such one.
//
// It takes [Token], [TLS], [Insecure] and [Timeout].
func Connect(def ServerDef, options ...Option) error {
	const op = "Connect"
	s, err := settingsOf(op, options, "Timeout")
	if err != nil {
		return err
	}
	next, addresses, err := def.membership(op)
	if err != nil {
		return err
	}
	if len(addresses) > 0 {
		if err := s.security.FindToken(false); err != nil {
			return named(op, err)
		}
	}
	mu.Lock()
	for name := range addresses {
		if known[name] == nil {
			known[name] = &remote.Task{Name: name}
		}
		next.tasks[name] = known[name]
	}
	mu.Unlock()
	sessions, err := dialAll(next, func(name string) remote.Route {
		return remote.Route{Address: addresses[name], Security: s.security, Timeout: s.timeout}
	})
	if err != nil {
		scope.ExitIfCancelled()
		return named(op, err)
	}
	install(next, sessions)
	return nil
}

// dialAll connects to all the workers at once, and returns a session with each or with none.
func dialAll(m *membership, routeOf func(string) remote.Route) (map[string]*remote.Session, error) {
	ctx, stop := context.WithCancel(scope.Context())
	defer stop()
	var group sync.WaitGroup
	dialed, failures := make([]*remote.Session, len(m.names)), make([]error, len(m.names))
	for i, name := range m.names {
		if task := m.tasks[name]; task != nil {
			group.Go(func() {
				scope.Set(scope.State{}) // the session outlives the cell
				dialed[i], failures[i] = task.Dial(ctx, routeOf(name))
			})
		}
	}
	group.Wait()
	sessions, err := map[string]*remote.Session{}, errors.Join(failures...)
	for i, s := range dialed {
		if sessions[m.names[i]] = s; s != nil && err != nil {
			s.Close("")
		}
	}
	return sessions, err
}

func install(next *membership, sessions map[string]*remote.Session) {
	mu.Lock()
	defer mu.Unlock()
	for name, task := range known {
		task.Adopt(sessions[name])
	}
	current.Store(next)
}

// Disconnect leaves the cluster. The workers free this process's tensors, and calls that wait for them fail.
func Disconnect() { install(nil, nil) }

// named gives an error the name of the call that it comes from.
func named(op string, err error) error {
	if err == nil {
		return nil
	}
	return status.Errorf(status.CodeOf(err), op, "%w", err)
}

// A Task is the state of one of the cluster's workers.
type Task struct {
	// Name is such as "/job:worker/task:1".
	Name    string
	Address string
	Devices []tensor.Device
	// Incarnation is a random number that the worker takes each time that it starts.
	Incarnation uint64
	// MemoryInUse is the bytes that all its clients held a moment ago, out of MemoryLimit.
	MemoryInUse, MemoryLimit int64
	// Err is set if the worker is silent, or was lost and has not been used since.
	Err error
}

// Tasks lists the cluster's workers, job by job. It waits for none of them.
func Tasks() []Task {
	var tasks []Task
	m := cmp.Or(current.Load(), new(membership))
	for _, name := range m.names {
		if s := m.session(name); s != nil {
			task := Task{name, s.Address(), nil, s.Incarnation, s.MemoryInUse.Load(), int64(s.MemoryLimit), s.Err()}
			for _, local := range s.Devices {
				task.Devices = append(task.Devices, tensor.Device(name+"/device:"+local))
			}
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func (m *membership) session(name string) *remote.Session {
	if task := m.tasks[name]; task != nil {
		return task.Session()
	}
	return nil
}

// membership checks the def, and returns its tasks' names with the addresses of all but this process.
func (def ServerDef) membership(op string) (m *membership, addresses map[string]string, err error) {
	refuse := func(format string, args ...any) (*membership, map[string]string, error) {
		return nil, nil, status.Errorf(status.InvalidArgument, op, format, args...)
	}
	if def.Protocol != "" && def.Protocol != "grpc" {
		return refuse("the protocol must be grpc, not %q", def.Protocol)
	}
	m, addresses = &membership{tasks: map[string]*remote.Task{}}, map[string]string{}
	if def.JobName != "" {
		if !isJobName(def.JobName) || def.TaskIndex < 0 {
			return refuse("this process cannot be task %d of job %q", def.TaskIndex, def.JobName)
		}
		m.own = taskName(def.JobName, def.TaskIndex)
	}
	for i, job := range def.Jobs {
		if !isJobName(job.Name) {
			return refuse("a job's name is a letter followed by letters, digits and underscores, not %q", job.Name)
		}
		if slices.ContainsFunc(def.Jobs[:i], func(other Job) bool { return other.Name == job.Name }) {
			return refuse("there are two jobs named %q", job.Name)
		}
		for _, index := range slices.Sorted(maps.Keys(job.Tasks)) {
			if index < 0 {
				return refuse("job %q cannot have a task %d", job.Name, index)
			}
			name := taskName(job.Name, index)
			if m.names = append(m.names, name); name != m.own {
				addresses[name] = job.Tasks[index]
			}
		}
	}
	return m, addresses, nil
}
