package kernel

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// dataDirs prints the folder that jupyter_core gives for each line of its input,
// which is a system and some variables.
const dataDirs = `
import importlib, os, sys
import jupyter_core.paths as paths, platformdirs, platformdirs.macos, platformdirs.unix, platformdirs.windows
platformdirs.windows.get_win_folder = platformdirs.windows.get_win_folder_from_env_vars
systems = {
    "linux": ("linux", platformdirs.unix.Unix),
    "darwin": ("darwin", platformdirs.macos.MacOS),
    "windows": ("win32", platformdirs.windows.Windows),
}
for line in sys.stdin:
    system, *variables = line.rstrip("\n").split("\t")
    os.environ.clear()
    os.environ.update((variable.split("=", 1) for variable in variables), ALLUSERSPROFILE="/all")
    sys.platform, platformdirs.PlatformDirs = systems[system]
    print(importlib.reload(paths).jupyter_data_dir())
`

func TestDataDirIsJupyters(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Jupyter is made to act as on each system, which is tried only on Linux")
	}
	oracle := exec.Command(peer.Python(t, "jupyter_core", "platformdirs"), "-c", dataDirs)
	oracle.Env = os.Environ()
	home := t.TempDir()
	common := []string{"HOME=" + home, "APPDATA=" + filepath.Join(home, "Roaming"), "LOCALAPPDATA=" + filepath.Join(home, "Local")}
	var cases, ours []string
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, variables := range []string{
			"", "XDG_DATA_HOME=/xdg", "XDG_DATA_HOME=relative", "JUPYTER_PLATFORM_DIRS=Off", "JUPYTER_PLATFORM_DIRS=1", "JUPYTER_PLATFORM_DIRS=",
			"JUPYTER_PLATFORM_DIRS=1 XDG_DATA_HOME=/xdg", "JUPYTER_PLATFORM_DIRS=1 XDG_DATA_HOME=relative", "JUPYTER_PLATFORM_DIRS=1 JUPYTER_DATA_DIR=/data",
		} {
			for _, name := range []string{"XDG_DATA_HOME", "JUPYTER_PLATFORM_DIRS", "JUPYTER_DATA_DIR"} {
				t.Setenv(name, "") // which restores it afterwards
				os.Unsetenv(name)
			}
			entries := append(strings.Fields(variables), common...)
			for _, entry := range entries {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			dir, err := userDataDir(system)
			if err != nil {
				t.Fatal(err)
			}
			cases, ours = append(cases, system+"\t"+strings.Join(entries, "\t")), append(ours, dir)
		}
	}
	oracle.Stdin = strings.NewReader(strings.Join(cases, "\n"))
	out, err := oracle.CombinedOutput()
	theirs := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(theirs) != len(cases) {
		t.Fatalf("%v\n%s", err, out)
	}
	for i := range cases {
		if ours[i] != theirs[i] {
			t.Errorf("%s: got %s, but Jupyter has %s", cases[i], ours[i], theirs[i])
		}
	}
}
