package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() { backend.RegisterDriver("cluster", driver{}) }

// Device returns the name of a task's device, such as "GPU:0".
func Device(job string, task int, device tensor.Device) tensor.Device {
	return tensor.Device(taskName(job, task)+"/device:") + device
}

func taskName(job string, index int) string { return "/job:" + job + "/task:" + strconv.Itoa(index) }

func isJobName(name string) bool {
	for i, r := range name {
		if isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'; !isLetter && (i == 0 || r != '_' && (r < '0' || r > '9')) {
			return false
		}
	}
	return name != "" && len(name) <= 128
}

// split takes a full name apart. As in TensorFlow, it may say "/replica:0". With no device it means the CPU.
func split(name string) (task, local string) {
	task, local, named := strings.Cut(strings.Replace(name, "/replica:0/", "/", 1), "/device:")
	if !named {
		local = devices.Host.Name()
	}
	return task, local
}

// Resolve returns the one name by which a device is opened: the short one, if it is this process's.
func (driver) Resolve(name string) (string, error) {
	if !strings.HasPrefix(name, "/job:") {
		return name, nil
	}
	m := cmp.Or(current.Load(), new(membership))
	task, local := split(name)
	s := m.session(task)
	switch {
	case s != nil && (slices.Contains(s.Devices, local) || devices.IsExtraCPU(local)):
		return task + "/device:" + local, nil
	case s != nil:
		return "", status.Errorf(status.NotFound, "", "there is no device %q; the worker at %s has %v", name, s.Address(), s.Devices)
	case (task == m.own || task == taskName("localhost", 0)) && devices.IsLocalName(local):
		return local, nil
	case len(m.names) == 0:
		return "", status.Errorf(status.NotFound, "", "there is no device %q, and no cluster; call cluster.Connect", name)
	}
	return "", status.Errorf(status.NotFound, "", "there is no device %q; the cluster's tasks are %v", name, m.names)
}

// driver opens the names that Resolve gives.
type driver struct{}

func (driver) Devices() (names []string) {
	for _, task := range Tasks() {
		for _, device := range task.Devices {
			names = append(names, string(device))
		}
	}
	return names
}

func (driver) Open(name string) (backend.Backend, error) {
	task, local := split(name)
	mu.Lock()
	defer mu.Unlock()
	if known[task] == nil {
		return nil, nil
	}
	return known[task].Device(local), nil
}
