package hostmemory

import (
	"testing"
	"testing/fstest"
)

func TestLinuxCapacity(t *testing.T) {
	const (
		meminfo  = "MemTotal: 8000 kB\nMemFree: 1 kB\nMemAvailable: 5000 kB\nSwapTotal: 2000 kB\nSwapFree: 1000 kB\n"
		version2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	)
	for name, test := range map[string]struct {
		files map[string]string
		want  capacity
	}{
		"no limit": {map[string]string{
			"proc/self/cgroup": "0::/user\n", "proc/self/mountinfo": version2, "sys/fs/cgroup/user/memory.max": "max\n",
		}, capacity{10000 << 10, 6000 << 10}},

		"a container, whose cache is free": {map[string]string{
			"proc/self/cgroup": "0::/\n", "proc/self/mountinfo": version2,
			"sys/fs/cgroup/memory.max": "1000\n", "sys/fs/cgroup/memory.current": "900\n",
			"sys/fs/cgroup/memory.stat": "anon 300\nfile 650\nshmem 100\nactive_file 200\ninactive_file 350\nslab_reclaimable 50\n",
		}, capacity{1000, 700}},

		"a batch job, limited further out": {map[string]string{
			"proc/self/cgroup": "0::/job/step/task\n", "proc/self/mountinfo": version2,
			"sys/fs/cgroup/job/step/task/memory.max": "max\n",
			"sys/fs/cgroup/job/step/memory.max":      "2000\n", "sys/fs/cgroup/job/step/memory.current": "100\n",
			"sys/fs/cgroup/job/memory.max": "3000\n", "sys/fs/cgroup/job/memory.current": "2500\n",
		}, capacity{2000, 500}},

		"version 1, with part of the hierarchy mounted": {map[string]string{
			"proc/self/cgroup":                                 "5:cpu,cpuacct:/other\n4:memory:/docker/a/inner\n0::/\n",
			"proc/self/mountinfo":                              "40 36 0:36 /docker/a /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":       "9223372036854771712\n",
			"sys/fs/cgroup/memory/inner/memory.limit_in_bytes": "1000\n",
			"sys/fs/cgroup/memory/inner/memory.usage_in_bytes": "600\n",
			"sys/fs/cgroup/memory/inner/memory.stat":           "inactive_file 1\ntotal_inactive_file 200\n",
		}, capacity{1000, 600}},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte(meminfo)}}
		for path, text := range test.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := linuxCapacity(root)(); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
