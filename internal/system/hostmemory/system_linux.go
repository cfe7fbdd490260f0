package hostmemory

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

func systemCapacity() func() capacity { return linuxCapacity(os.DirFS("/")) }

// linuxCapacity reads the least that the machine and the process's control groups
// allow. Linux grants more than that, and kills the process when it is written.
func linuxCapacity(root fs.FS) func() capacity {
	physical := machineCapacity(root).total
	groups := slices.DeleteFunc(controlGroups(root), func(g controlGroup) bool { return g.limit(root) >= physical })
	return func() capacity {
		least := machineCapacity(root)
		for _, g := range groups {
			limit := g.limit(root)
			least = capacity{min(least.total, limit), min(least.available, limit-g.held(root))}
		}
		return least
	}
}

func machineCapacity(root fs.FS) capacity {
	kibibytes := readCounters(root, "proc/meminfo")
	available, ok := kibibytes["MemAvailable:"]
	if !ok {
		return capacity{unknown, unknown}
	}
	return capacity{(kibibytes["MemTotal:"] + kibibytes["SwapTotal:"]) << 10, (available + kibibytes["SwapFree:"]) << 10}
}

// A controlGroup is the folder of one cgroup, and its version's names.
type controlGroup struct {
	folder               string
	limitFile, usageFile string
	// caches are the counters in memory.stat of what the system frees before it kills.
	caches []string
}

func (g controlGroup) limit(root fs.FS) int {
	limit, err := strconv.Atoi(readText(root, path.Join(g.folder, g.limitFile)))
	if err != nil { // it is "max", or the group does not control memory
		return unknown
	}
	return limit
}

func (g controlGroup) held(root fs.FS) int {
	bytes, _ := strconv.Atoi(readText(root, path.Join(g.folder, g.usageFile)))
	counters := readCounters(root, path.Join(g.folder, "memory.stat"))
	for _, name := range g.caches {
		bytes -= counters[name]
	}
	return max(bytes, 0)
}

// controlGroups returns the process's groups and those that enclose them, since
// Slurm and systemd set the limit on an outer one.
func controlGroups(root fs.FS) (groups []controlGroup) {
	var version1, version2 string
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(fields) < 3:
		case fields[1] == "":
			version2 = fields[2]
		case listsMemory(fields[1]):
			version1 = fields[2]
		}
	}
	for line := range strings.Lines(readText(root, "proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, filesystem := strings.Fields(before), strings.Fields(after)
		var group controlGroup
		var own string
		switch {
		case len(mount) < 5 || len(filesystem) < 3:
			continue
		case filesystem[0] == "cgroup2":
			own, group = version2, controlGroup{"", "memory.max", "memory.current", []string{"active_file", "inactive_file", "slab_reclaimable"}}
		case filesystem[0] == "cgroup" && listsMemory(filesystem[2]):
			own, group = version1, controlGroup{"", "memory.limit_in_bytes", "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}}
		default:
			continue
		}
		// A container mounts only its own part of the hierarchy.
		mountedPart, mountPoint := mount[3], strings.TrimPrefix(mount[4], "/")
		for inner := path.Join("/", strings.TrimPrefix(own, mountedPart)); ; inner = path.Dir(inner) {
			group.folder = path.Join(mountPoint, inner)
			if groups = append(groups, group); inner == "/" {
				break
			}
		}
	}
	return groups
}

func listsMemory(controllers string) bool {
	return slices.Contains(strings.Split(controllers, ","), "memory")
}

// readText returns nothing for a file that this system lacks.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(text))
}

// readCounters reads a file whose lines start with a name and a number.
func readCounters(root fs.FS, name string) map[string]int {
	counters := map[string]int{}
	for line := range strings.Lines(readText(root, name)) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			counters[fields[0]], _ = strconv.Atoi(fields[1])
		}
	}
	return counters
}
