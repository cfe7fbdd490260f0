package hf

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

// A repository is a model, a data set or a space, at a revision.
type repository struct {
	settings
	kind     string // "models", "datasets" or "spaces"
	id       string // OWNER/NAME
	revision string // a branch, a tag or a commit
}

var (
	// uriPath has the kind, the id, the revision and the file. The Hub's own refs hold slashes; others write them %2F.
	uriPath    = lazyregexp.New(`^/(?:(models|datasets|spaces)/)?([\w.-]+/[\w.-]+)(?:@(refs/(?:pr|convert)/[^/]+|[^/]+))?(?:/(.*))?$`)
	commitHash = lazyregexp.New(`^[0-9a-f]{40}$`)
)

// parse returns the repository that a path names, and the name of a file or folder in it, which is "" for its root.
func parse(path string) (r repository, name string, err error) {
	match := uriPath().FindStringSubmatch(path)
	if match == nil || strings.Contains(match[2], "--") { // the cache writes a slash as "--"
		return r, "", status.Errorf(status.InvalidArgument, "", "write hf://OWNER/NAME[@REVISION]/PATH, as in hf://openai-community/gpt2/config.json")
	}
	r, name = repository{kind: "models", id: match[2], revision: "main"}, match[4]
	if match[1] != "" {
		r.kind = match[1]
	}
	if match[3] != "" {
		if r.revision, err = url.PathUnescape(match[3]); err != nil || !isLocal(r.revision) {
			return r, "", status.Errorf(status.InvalidArgument, "", "%q is not the name of a revision", match[3])
		}
	}
	if name != "" && !isLocal(name) {
		return r, "", status.Errorf(status.InvalidArgument, "", "the cache cannot hold a file named %q", name)
	}
	r.settings, err = readSettings()
	return r, name, err
}

// isLocal reports whether a name stays within the folder of the cache that it is joined to.
func isLocal(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "."
}

// String returns the repository as messages name it.
func (r repository) String() string {
	return map[string]string{"models": "model ", "datasets": "data set ", "spaces": "space "}[r.kind] + r.id
}

// page returns the URL of the repository's web page.
func (r repository) page() string {
	if r.kind == "models" {
		return r.endpoint + "/" + r.id
	}
	return r.endpoint + "/" + r.kind + "/" + r.id
}

// locate returns the end of a URL for a file or folder at a commit or, if that is "", at the revision.
func (r repository) locate(commit, name string) string {
	if commit == "" {
		commit = url.PathEscape(r.revision)
	}
	return strings.TrimSuffix(commit+"/"+(&url.URL{Path: name}).EscapedPath(), "/")
}

// pinTime is how long a branch is taken to stay at its commit. The files of one load then belong
// together, and those in the cache need no request.
const pinTime = time.Minute

type pinKey struct{ endpoint, cache, kind, id, revision string }

type pin struct {
	commit string
	until  time.Time
}

var pins sync.Map // from pinKey to pin

func (r repository) pinKey() pinKey { return pinKey{r.endpoint, r.cache, r.kind, r.id, r.revision} }

func (r repository) pin(commit string) { pins.Store(r.pinKey(), pin{commit, time.Now().Add(pinTime)}) }

// pinnedCommit returns the revision's commit, or "" if the Hub must be asked.
func (r repository) pinnedCommit() string {
	if commitHash().MatchString(r.revision) {
		return r.revision
	}
	if p, ok := pins.Load(r.pinKey()); ok && time.Now().Before(p.(pin).until) {
		return p.(pin).commit
	}
	return ""
}

// An entry is a file or a folder at a commit.
type entry struct {
	commit        string
	size          int64
	isDir, cached bool
	// etag names a file's content, and is set unless that is cached.
	etag string
}

// find describes a file or a folder. It asks the Hub unless the cache is sure to know, and
// falls back on the cache if the Hub does not answer, or no longer shows the repository.
func (r repository) find(name string) (entry, error) {
	pinned := r.pinnedCommit()
	commit := pinned
	if commit == "" || r.offline {
		commit = r.recordedCommit()
	}
	old, known, absence := r.findCached(commit, name)
	switch {
	case known && (pinned != "" || r.offline):
		return old, absence
	case r.offline:
		return entry{}, r.notCached()
	case known:
		r.api.Policy.Retries = 0
	}
	e, err := r.ask(pinned, name)
	switch code := status.CodeOf(err); {
	case err == nil:
		return e, nil
	case known && code != status.Cancelled && (code != status.NotFound || errors.Is(err, errNoRepository)):
		r.pin(commit)
		return old, absence
	case code == status.Unavailable && commit != "":
		return e, status.Errorf(code, "", "%w; to use only what is in the cache, set HF_HUB_OFFLINE=1", err)
	}
	return e, err
}

// ask has the Hub describe a file or a folder.
func (r repository) ask(commit, name string) (entry, error) {
	if name == "" {
		_, err := r.list(commit, "")
		return entry{isDir: true}, err
	}
	e, err := r.head(commit, name)
	if err == nil {
		if commit == "" {
			r.pin(e.commit)
		}
		if cached, known, absence := r.findCached(e.commit, name); known && absence == nil {
			return cached, nil
		}
		return e, nil
	}
	refusal := fetch.RefusalOf(err)
	reason := refusal.Header.Get("X-Error-Code")
	if refusal.Status != http.StatusNotFound || reason != "" && reason != "EntryNotFound" {
		return e, r.explain(err)
	}
	if told := refusal.Header.Get("X-Repo-Commit"); commit == "" && commitHash().MatchString(told) {
		commit = told
		r.pin(commit)
	}
	// The Hub answers alike for a folder and for nothing, and a mirror may do so for a missing model too.
	parent, base := path.Split(name)
	siblings, err := r.list(commit, parent)
	switch {
	case slices.ContainsFunc(siblings, func(info vfs.Info) bool { return info.IsDir && info.Name == base }):
		return entry{isDir: true}, nil
	case status.CodeOf(err) == status.NotFound && parent == "" && reason == "" && commit == "":
		return e, err
	case err != nil && status.CodeOf(err) != status.NotFound:
		return e, err
	}
	r.recordAbsence(commit, name)
	return e, r.noSuchFile()
}

func (r repository) noSuchFile() error {
	return status.Errorf(status.NotFound, "", "the %v has no such file at revision %s", r, r.revision)
}

func (r repository) notCached() error {
	return status.Errorf(status.NotFound, "", "it is not in the cache at %s, and HF_HUB_OFFLINE forbids a download", r.cache)
}
