package gcs

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"google.golang.org/api/storage/v1"
)

// findCredentials is replaced by tests, which must not probe for a metadata server.
var findCredentials = credentials.DetectDefault

// authorise returns a transport that sends the credentials, if there are any.
func (s *store) authorise() (http.RoundTripper, error) {
	if s.emulated {
		return http.DefaultTransport, nil
	}
	file, cure := s.keyFile, "set GOOGLE_APPLICATION_CREDENTIALS to a valid key file, or unset it"
	if file == "" {
		file, cure = loginFile(), "run gcloud auth application-default login again, or remove the file"
	}
	if file != "" {
		// Google's library passes over a login that it cannot read, and goes on as someone else.
		if _, err := os.ReadFile(file); err != nil && looksLikeKey(file) {
			return nil, errors.New("GOOGLE_APPLICATION_CREDENTIALS must be the path of a key file, not its contents")
		} else if err != nil {
			return nil, fmt.Errorf("%w; %s", err, cure)
		}
	}
	found, err := findCredentials(&credentials.DetectOptions{Scopes: []string{storage.DevstorageReadWriteScope}})
	if err != nil && file != "" {
		return nil, fmt.Errorf("%s is not valid: %w; %s", file, err, cure)
	} else if err != nil {
		s.anonymous = true
		return http.DefaultTransport, nil
	}
	client, err := httptransport.NewClient(&httptransport.Options{Credentials: found, DisableTelemetry: true})
	if err != nil {
		return nil, err
	}
	return client.Transport, nil
}

// loginFile returns the file that gcloud auth application-default login wrote, or "" if there is none.
func loginFile() string {
	folder := os.Getenv("APPDATA")
	if runtime.GOOS != "windows" {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		folder = filepath.Join(home, ".config")
	}
	file := filepath.Join(folder, "gcloud", "application_default_credentials.json")
	if _, err := os.Lstat(file); err != nil {
		return ""
	}
	return file
}

// looksLikeKey reports whether a path may be a key itself, in JSON or base64, which no error may quote.
func looksLikeKey(path string) bool { return strings.Contains(path, "{") || len(path) > 255 }
