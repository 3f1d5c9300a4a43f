package v1

import (
	"testing"
	"time"
)

func TestNewDurationWritesWhatTheCRDAccepts(t *testing.T) {
	for length, want := range map[time.Duration]Duration{
		0: "0s", 10 * time.Minute: "10m", 720 * time.Hour: "720h", 90 * time.Minute: "1h30m",
		time.Hour + 10*time.Second: "1h0m10s", 1500 * time.Millisecond: "1s",
	} {
		got := NewDuration(length)
		if back, ok := got.Get(); got != want || !durationPattern.MatchString(string(got)) || !ok || back != length.Truncate(time.Second) {
			t.Errorf("%v: got %q, which reads back as %v; want %q", length, got, back, want)
		}
	}
	if _, elapses := Never.Get(); elapses {
		t.Error("Never has a length")
	}
}
