package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// trace samples a run until the returned function is called, which writes trace.csv. It shows why a target was missed.
func (l *lane) trace() (stop func() error) {
	stopping, written := make(chan struct{}), make(chan error)
	go func() {
		rows := bytes.NewBufferString("second,dollars_per_hour,instances,running_pods,waiting_pods,cpu_seconds,heap_mib,program_mib\n")
		for began, tick := time.Now(), time.Tick(2*time.Second); ; {
			select {
			case <-stopping:
				written <- os.WriteFile(filepath.Join(l.Dir, "trace.csv"), rows.Bytes(), 0o600)
				return
			case <-tick:
			}
			// A controller that has ended fails the run by itself.
			if p, err := readProcess(l.controller.PID()); err == nil {
				fmt.Fprintf(rows, "%.0f,%.2f,%d,%d,%d,%.2f,%d,%d\n", time.Since(began).Seconds(), l.Cloud.HourlyCost(), l.instancesAlive(),
					l.pods.running(), l.pods.pending(), p.cpu, p.RssAnon>>20, p.RssFile>>20)
			}
		}
	}()
	return func() error {
		close(stopping)
		return <-written
	}
}
