package hf

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

// blobName is what an ETag must look like, since it names a file of the cache.
var blobName = lazyregexp.New(`^\w[\w-]{0,127}$`)

func (r repository) fileURL(commit, name string) string {
	return r.page() + "/resolve/" + r.locate(commit, name)
}

// head asks for a file's commit, size and ETag. The Hub gives those of a large file with its
// redirect to a content network, whose own ETag is of another kind.
func (r repository) head(commit, name string) (e entry, err error) {
	client := r.api
	client.StopAt = func(response *http.Response) bool { return response.Header.Get("X-Linked-Size") != "" }
	err = client.Do(http.MethodHead, r.fileURL(commit, name), nil, func(response *http.Response) error {
		told := func(header string) (value string) { // by the first answer of the redirects that has it
			for earlier := response; earlier != nil; earlier = earlier.Request.Response {
				value = cmp.Or(earlier.Header.Get(header), value)
			}
			return value
		}
		e.commit = cmp.Or(commit, told("X-Repo-Commit"))
		e.etag = strings.Trim(strings.TrimPrefix(cmp.Or(told("X-Linked-Etag"), response.Header.Get("ETag")), "W/"), `"`)
		size, err := strconv.ParseUint(cmp.Or(told("X-Linked-Size"), response.Header.Get("Content-Length")), 10, 63)
		if e.size = int64(size); err != nil || !commitHash().MatchString(e.commit) || !blobName().MatchString(e.etag) {
			return r.notTheHub("gave no commit, size or ETag for the file")
		}
		return nil
	})
	return e, err
}

func (r repository) notTheHub(symptom string) error {
	return status.Errorf(status.Unavailable, "", "%s %s, as the Hub would; check HF_ENDPOINT and any proxy", r.endpoint, symptom)
}

var nextPage = lazyregexp.New(`<([^>]+)>\s*;\s*rel="?next"?`)

// maxPageSize is far above the thousand entries that the Hub puts on a page.
const maxPageSize = 64 << 20

// list asks what a folder holds.
func (r repository) list(commit, folder string) (infos []vfs.Info, err error) {
	address := r.endpoint + "/api/" + r.kind + "/" + r.id + "/tree/" + r.locate(commit, folder)
	for seen := map[string]bool{}; !seen[address] && err == nil; {
		seen[address] = true
		err = r.api.Do(http.MethodGet, address, nil, func(response *http.Response) error {
			data, err := io.ReadAll(io.LimitReader(response.Body, maxPageSize))
			if err != nil {
				return err
			}
			var page []struct {
				Type, Path string
				Size       int64
			}
			if json.Unmarshal(data, &page) != nil {
				return r.notTheHub("gave no list of files")
			}
			for _, item := range page {
				infos = append(infos, vfs.Info{Name: path.Base(item.Path), Size: item.Size, IsDir: item.Type == "directory"})
			}
			if link := nextPage().FindStringSubmatch(strings.Join(response.Header.Values("Link"), ",")); link != nil {
				next, err := response.Request.URL.Parse(link[1])
				if err != nil {
					return r.notTheHub("gave no address for the rest of a list")
				}
				address = next.String()
			}
			return nil
		})
	}
	if err != nil {
		return nil, r.explain(err)
	}
	return infos, nil
}

var errNoRepository = errors.New("the Hub has no")

// explain says what a refusal by the Hub means, and what to do about it.
func (r repository) explain(err error) error {
	refusal := fetch.RefusalOf(err)
	reason, message := refusal.Header.Get("X-Error-Code"), refusal.Header.Get("X-Error-Message")
	login := "set HF_TOKEN to a token from " + r.endpoint + "/settings/tokens"
	if r.api.Token != "" {
		login = "check that the token in HF_TOKEN, or from hf auth login, may read it"
		message = strings.ReplaceAll(message, r.api.Token, "<hidden>")
	}
	switch {
	case reason == "GatedRepo":
		return status.Errorf(status.PermissionDenied, "", "the %v is gated: ask for access at %s, and %s", r, r.page(), login)
	case reason == "RevisionNotFound":
		return status.Errorf(status.NotFound, "", "the %v has no revision %s", r, r.revision)
	case reason == "EntryNotFound":
		return r.noSuchFile()
	case refusal.Status == http.StatusUnauthorized && r.api.Token != "" && reason != "RepoNotFound":
		return status.Errorf(status.Unauthenticated, "", "the Hub does not accept the token in HF_TOKEN, or from hf auth login; make another at %s/settings/tokens", r.endpoint)
	case refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusNotFound:
		// To a stranger, the Hub does not tell a private repository from a missing one.
		return status.Errorf(status.NotFound, "", "%w %v; if it is private, %s", errNoRepository, r, login)
	case message != "":
		return status.Errorf(status.CodeOf(err), "", "%w: %q", err, message)
	case refusal.Status == http.StatusForbidden:
		return status.Errorf(status.PermissionDenied, "", "%w: the %v is missing, private or not served there; if it is private, %s", err, r, login)
	}
	return err
}
