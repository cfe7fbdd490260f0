package hf

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

// settings are what huggingface_hub's environment variables say.
type settings struct {
	endpoint, cache string
	offline, quiet  bool
	// api asks about files, and files downloads them.
	api, files fetch.Client
}

func readSettings() (settings, error) {
	s := settings{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		offline:  isSet("HF_HUB_OFFLINE") || isSet("TRANSFORMERS_OFFLINE"),
		quiet:    isSet("HF_HUB_DISABLE_PROGRESS_BARS"),
	}
	origin, err := url.Parse(s.endpoint)
	if err != nil || origin.Host == "" || origin.Scheme != "https" && origin.Scheme != "http" {
		return s, status.Errorf(status.InvalidArgument, "", "HF_ENDPOINT must be a URL, such as https://huggingface.co")
	}
	home := folder("HF_HOME", below(folder("XDG_CACHE_HOME", expand("~/.cache")), "huggingface"))
	if s.cache = folder("HF_HUB_CACHE", folder("HUGGINGFACE_HUB_CACHE", below(home, "hub"))); s.cache == "" {
		return s, status.Errorf(status.FailedPrecondition, "", "there is no home folder for the cache; set HF_HOME")
	}
	var token string
	if !s.offline && !isSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		if token, err = readToken(folder("HF_TOKEN_PATH", below(home, "token"))); err != nil {
			return s, err
		}
	}
	s.api = fetch.Client{Policy: fetch.Retries, Stall: timeout("HF_HUB_ETAG_TIMEOUT"), Token: token, Origin: origin}
	s.files = s.api
	s.files.Stall = timeout("HF_HUB_DOWNLOAD_TIMEOUT")
	return s, nil
}

// readToken returns the token of the environment, or else the one that "hf auth login" has stored.
func readToken(file string) (string, error) {
	token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")))
	if token == "" {
		data, err := os.ReadFile(file)
		// In a shared HF_HOME the token may be somebody else's.
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return "", status.Errorf(status.FailedPrecondition, "", "reading the Hub's token: %v", err)
		}
		token = strings.TrimSpace(string(data))
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", status.Errorf(status.Unauthenticated, "", "the token in HF_TOKEN or %s has a space or a character that no token has", file)
	}
	return token, nil
}

func isSet(variable string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(variable)))
}

func timeout(variable string) time.Duration {
	seconds, _ := strconv.ParseUint(os.Getenv(variable), 10, 31)
	return time.Duration(cmp.Or(seconds, 10)) * time.Second
}

func folder(variable, otherwise string) string {
	return cmp.Or(expand(os.Getenv(variable)), otherwise)
}

// expand replaces a leading ~ and variables, as Python does. It returns "" if it needs a home folder and there is none.
func expand(path string) string {
	path = os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, _ := os.UserHomeDir()
		return below(home, rest)
	}
	return path
}

// below joins a name to a folder, unless that is unknown.
func below(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}
