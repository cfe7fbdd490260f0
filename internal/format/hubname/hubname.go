// Package hubname helps a user who names a model as transformers does, with no hf:// before it.
package hubname

import (
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

var bareName = lazyregexp.New(`^(\w[\w.-]*/)?\w[\w.-]*$`)

// Suggest adds the likely URI to the error of loading a model, if nothing is at a path that looks like a name on the Hub.
func Suggest(uri string, err error) error {
	if status.CodeOf(err) != status.NotFound || !bareName().MatchString(uri) || strings.HasSuffix(uri, ".json") {
		return err
	}
	if _, absence := vfs.Stat(uri); absence == nil {
		return err
	}
	if !strings.Contains(uri, "/") {
		uri = "OWNER/" + uri
	}
	return fmt.Errorf("%w; for a model on the Hugging Face Hub, write hf://%s", err, uri)
}
