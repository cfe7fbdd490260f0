package gcs

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// settings are all that a store depends on. Those that TensorFlow has too keep
// its names and defaults.
type settings struct {
	endpoint  string // the API's URL, or empty for Google's
	emulated  bool   // there are no credentials to send
	keyFile   string // of credentials
	payer     string // the project to bill, or empty for the bucket's own
	compose   bool
	chunkSize int           // of a resumable upload; anything smaller is one request
	stall     time.Duration // how long a request may move no byte

	blockSize, cacheSize int64
	blockAge, statAge    time.Duration
	statEntries          int64

	firstDelay, longestDelay time.Duration
	retries                  int64
}

const megabyte = 1 << 20

func settingsFromEnvironment() settings {
	s := settings{
		keyFile:      os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"),
		payer:        strings.TrimSpace(os.Getenv("GCS_USER_PROJECT")),
		compose:      os.Getenv("GCS_APPEND_MODE") == "compose",
		chunkSize:    16 * megabyte,
		stall:        time.Minute,
		blockSize:    number("GCS_READ_CACHE_BLOCK_SIZE_MB", 64) * megabyte,
		cacheSize:    number("GCS_READ_CACHE_MAX_SIZE_MB", 0) * megabyte,
		blockAge:     time.Duration(number("GCS_READ_CACHE_MAX_STALENESS", 0)) * time.Second,
		statAge:      time.Duration(number("GCS_STAT_CACHE_MAX_AGE", 5)) * time.Second,
		statEntries:  number("GCS_STAT_CACHE_MAX_ENTRIES", 1024),
		firstDelay:   time.Duration(number("GCS_RETRY_CONFIG_INIT_DELAY_TIME_US", 1e6)) * time.Microsecond,
		longestDelay: time.Duration(number("GCS_RETRY_CONFIG_MAX_DELAY_TIME_US", 32e6)) * time.Microsecond,
		retries:      number("GCS_RETRY_CONFIG_MAX_RETRIES", 10),
	}
	if host := os.Getenv("STORAGE_EMULATOR_HOST"); host != "" {
		if !strings.Contains(host, "://") {
			host = "http://" + host
		}
		s.endpoint = strings.TrimSuffix(strings.TrimRight(host, "/"), "/storage/v1") + "/storage/v1/"
		s.emulated = true
	}
	return s
}

// number returns a variable's value, or fallback unless it is a whole number
// that fits 32 bits, so that no unit can make it overflow.
func number(variable string, fallback int64) int64 {
	if n, err := strconv.ParseUint(strings.TrimSpace(os.Getenv(variable)), 10, 32); err == nil {
		return int64(n)
	}
	return fallback
}
