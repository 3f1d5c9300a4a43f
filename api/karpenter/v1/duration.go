package v1

import (
	"regexp"
	"strings"
	"time"
)

// Duration is a length of time such as "1h30m", kept as it was written. Some fields also take Never.
type Duration string

// Never is the duration that does not elapse.
const Never Duration = "Never"

var durationPattern = regexp.MustCompile(`^([0-9]+[smh])+$`)

// NewDuration writes a length of time in the form that the API accepts, rounded down to seconds.
func NewDuration(d time.Duration) Duration {
	s := max(d, 0).Truncate(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return Duration(s)
}

// Get returns the length of time. It reports false if d is unset, Never, malformed, or
// beyond the 292 years that a time.Duration holds.
func (d Duration) Get() (time.Duration, bool) {
	if d == "" || d == Never {
		return 0, false
	}
	v, err := time.ParseDuration(string(d))
	return v, err == nil
}
