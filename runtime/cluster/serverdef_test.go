package cluster_test

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gonabla/gonabla/runtime/cluster"
	"github.com/gonabla/gonabla/runtime/status"
)

const canonicalText = `cluster {
  job {
    name: "worker"
    tasks {
      key: 0
      value: "localhost:2222"
    }
    tasks {
      key: 3
      value: "[::1]:2223"
    }
  }
  job {
    name: "ps"
  }
}
job_name: "worker"
task_index: 3
protocol: "grpc"
`

func TestServerDefText(t *testing.T) {
	terse := `# a comment with a ' in it
		protocol: 'gr' "p\143"; task_index: 0x3, job_name: "worker"
		cluster: < job: [{tasks [{value: "[::1]:2223" key: 3}, {value: 'localhost:2222'}] name: "worker"}] job {name: "ps"} >`
	for _, text := range []string{canonicalText, terse, "\ufeff" + strings.ReplaceAll(canonicalText, "\n", "\r\n")} {
		def, err := cluster.ParseServerDef(text)
		if must(t, err); def.String() != canonicalText {
			t.Errorf("%s\ncomes back as\n%v", text, def)
		}
	}
}

func TestMalformedServerDefs(t *testing.T) {
	for text, words := range map[string]string{
		"cluster {":                        "the text ends",
		"\n\nclusters {}":                  `line 3: expected one of the fields cluster, job_name, port, protocol, task_index, not "clusters"`,
		"}":                                `"}"`,
		"cluster: 1":                       "expected {",
		"job_name: worker":                 "a quoted string",
		`job_name "worker"`:                "expected :",
		`job_name: "worker`:                "not closed",
		`job_name: "\q"`:                   "bad escape",
		`port: 1 port: 2`:                  "port is given twice",
		`cluster { job {} } cluster {}`:    "cluster is given twice",
		"task_index: 4294967296":           "32-bit",
		"cluster {job [{} {}]}":            ", or ]",
		"cluster {job {tasks {} tasks{}}}": "task 0 is given twice",
		"\xff\x00":                         "UTF-8",
	} {
		_, err := cluster.ParseServerDef(text)
		expectError(t, err, status.Internal, words)
	}
}

func TestServerDefsRoundTrip(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	number := rapid.Map(rapid.Int32(), func(n int32) int { return int(n) })
	rapid.Check(t, func(t *rapid.T) {
		def := cluster.ServerDef{JobName: text.Draw(t, "job"), TaskIndex: number.Draw(t, "task"), Protocol: text.Draw(t, "protocol"), Port: number.Draw(t, "port")}
		for range rapid.IntRange(0, 3).Draw(t, "jobs") {
			def.Jobs = append(def.Jobs, cluster.Job{Name: text.Draw(t, "name"), Tasks: rapid.MapOf(number, text).Draw(t, "tasks")})
		}
		if got, err := cluster.ParseServerDef(def.String()); err != nil || !reflect.DeepEqual(got, def) {
			t.Fatalf("%v\ncomes back as\n%v, %v", def, got, err)
		}
	})
}
