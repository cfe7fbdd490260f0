package kernel

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// userDataDir returns what `jupyter --data-dir` would on a system, with no need for Jupyter.
func userDataDir(goos string) (string, error) {
	if dir := os.Getenv("JUPYTER_DATA_DIR"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	xdg, platformDirs := os.Getenv("XDG_DATA_HOME"), usesPlatformDirs()
	if platformDirs && !filepath.IsAbs(xdg) {
		xdg = ""
	}
	switch {
	case goos == "windows" && platformDirs:
		return belowVariable("LOCALAPPDATA", "Jupyter")
	case goos == "windows":
		return belowVariable("APPDATA", "jupyter")
	case goos == "darwin" && !platformDirs:
		return filepath.Join(home, "Library", "Jupyter"), err
	case goos == "darwin" && xdg != "":
		return filepath.Join(xdg, "Jupyter"), nil
	case goos == "darwin":
		return filepath.Join(home, "Library", "Application Support", "Jupyter"), err
	case xdg != "":
		return filepath.Join(xdg, "jupyter"), nil
	}
	return filepath.Join(home, ".local", "share", "jupyter"), err
}

// usesPlatformDirs reads JUPYTER_PLATFORM_DIRS as Jupyter does, for which even "" is true.
func usesPlatformDirs() bool {
	value, set := os.LookupEnv("JUPYTER_PLATFORM_DIRS")
	return set && !slices.Contains([]string{"no", "n", "false", "off", "0", "0.0"}, strings.ToLower(value))
}

func belowVariable(variable, name string) (string, error) {
	dir := os.Getenv(variable)
	if dir == "" {
		return "", fmt.Errorf("%s is not set; name Jupyter's folder with JUPYTER_DATA_DIR", variable)
	}
	return filepath.Join(dir, name), nil
}
