package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/scanner"

	"github.com/gonabla/gonabla/runtime/status"
)

// A ServerDef describes a cluster, and this process's place in it. Its text form is TensorFlow's.
type ServerDef struct {
	Jobs []Job
	// JobName and TaskIndex name this process, if JobName is not empty. Names under that
	// task then mean the process's own devices, and its address is not dialled.
	JobName   string
	TaskIndex int
	// Protocol is "grpc", or empty for the same.
	Protocol string
	// Port, if it is not 0, is where "gonabla worker" listens in place of its address's port.
	Port int
}

// A Job is a group of tasks.
type Job struct {
	Name string
	// Tasks holds each task's address, as host:port, by its index.
	Tasks map[int]string
}

// Workers returns a cluster of one job, "worker", whose tasks 0, 1 and so on are at the addresses.
func Workers(addresses ...string) ServerDef {
	return ServerDef{Jobs: []Job{{"worker", maps.Collect(slices.All(addresses))}}}
}

// String returns the text form, as TensorFlow prints it. [ParseServerDef] reads it back.
func (def ServerDef) String() string {
	var text strings.Builder
	if len(def.Jobs) > 0 {
		text.WriteString("cluster {\n")
		for _, job := range def.Jobs {
			text.WriteString("  job {\n")
			if job.Name != "" {
				fmt.Fprintf(&text, "    name: %q\n", job.Name)
			}
			for _, index := range slices.Sorted(maps.Keys(job.Tasks)) {
				fmt.Fprintf(&text, "    tasks {\n      key: %d\n      value: %q\n    }\n", index, job.Tasks[index])
			}
			text.WriteString("  }\n")
		}
		text.WriteString("}\n")
	}
	if def.JobName != "" {
		fmt.Fprintf(&text, "job_name: %q\n", def.JobName)
	}
	if def.TaskIndex != 0 {
		fmt.Fprintf(&text, "task_index: %d\n", def.TaskIndex)
	}
	if def.Protocol != "" {
		fmt.Fprintf(&text, "protocol: %q\n", def.Protocol)
	}
	if def.Port != 0 {
		fmt.Fprintf(&text, "port: %d\n", def.Port)
	}
	return text.String()
}

// ParseServerDef reads the text form of TensorFlow's message of that name. Text that
// is malformed, or has fields that a [ServerDef] lacks, is refused with the code Internal, as it is there.
func ParseServerDef(text string) (_ ServerDef, err error) {
	defer status.Catch(&err)
	var def ServerDef
	p := newParser(text)
	p.fields(scanner.EOF, map[string]func(){
		"cluster": func() {
			p.message(map[string]func(){"job": p.repeated(func() { def.Jobs = append(def.Jobs, p.job()) })})
		},
		"job_name":   func() { def.JobName = p.text() },
		"task_index": func() { def.TaskIndex = p.number() },
		"protocol":   func() { def.Protocol = p.text() },
		"port":       func() { def.Port = p.number() },
	})
	return def, nil
}

func (p *parser) job() Job {
	job := Job{Tasks: map[int]string{}}
	p.message(map[string]func(){
		"name": func() { job.Name = p.text() },
		"tasks": p.repeated(func() {
			index, address := 0, ""
			p.message(map[string]func(){"key": func() { index = p.number() }, "value": func() { address = p.text() }})
			if _, twice := job.Tasks[index]; twice {
				p.fail("task %d is given twice", index)
			}
			job.Tasks[index] = address
		}),
	})
	return job
}
