package status

import "testing"

func TestErrorsHideCredentialsInURLs(t *testing.T) {
	for message, want := range map[string]string{
		"postgres://ada:hunter2@db:5432/main: no such scheme":   "postgres://<hidden>@db:5432/main: no such scheme",
		"https://ghp_token@example.com/a@b":                     "https://<hidden>@example.com/a@b",
		"ftp://ada:p@ss@example.com/x":                          "ftp://<hidden>@example.com/x",
		"s3://KEY:ab/cd+e@bucket/x":                             "s3://<hidden>@bucket/x",
		"https://example.com/x.csv?sv=1&sig=abc%3D: not found":  "https://example.com/x.csv?<hidden>: not found",
		`Put "https://example.com/o?upload_id=abc": it is down`: `Put "https://example.com/o?<hidden>": it is down`,
		"gs://bucket/day=1/part-?.csv, gs://bucket/ada@home":    "",
		"http://localhost:8080/a@b is not ada@example.com's?":   "",
		"file:///home/ada@work/x":                               "",
	} {
		if want == "" {
			want = message
		}
		// An error that quotes another hides nothing twice.
		if got := Errorf(NotFound, "", "%w", Errorf(NotFound, "", "%s", message)).Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
