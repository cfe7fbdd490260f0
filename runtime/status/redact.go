package status

import (
	"strings"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
)

var (
	// userInfo is what stands before a URL's host: a token, or a name and a password. The
	// password may hold a slash, as AWS keys do, but then it does not look like a port.
	userInfo = lazyregexp.New(`://(?:[^/\s"]+|[^/\s":@]*:\d*[^\d/\s"][^\s"@]*)@`)
	// query is a URL's parameters, which is where a signed URL has its signature.
	query = lazyregexp.New(`(://[^\s"?]*\?)[\w.-]+=[^\s"]*[^\s":,;]`)
)

// redact hides the credentials in a message's URLs. Those often come from the
// environment, and an error is saved with its notebook.
func redact(message string) string {
	if !strings.Contains(message, "://") {
		return message
	}
	message = query().ReplaceAllString(message, "$1<hidden>")
	return userInfo().ReplaceAllString(message, "://<hidden>@")
}
