// Package figures puts what a benchmark measured into the manual.
package figures

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
)

// Machine describes the hardware and toolchain that a figure was measured with.
func Machine() string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if name := regexp.MustCompile(`(?m)^model name\s*:\s*(.+)$`).FindSubmatch(info); name != nil {
		processor = string(name[1])
	}
	return fmt.Sprintf("%s, %d cores, %s, %s", processor, runtime.NumCPU(), runtime.GOOS, runtime.Version())
}

// Markers returns the lines between which a page holds one benchmark's figures.
func Markers(section string) (begin, end string) {
	return fmt.Sprintf("<!-- begin %s figures: written by make bench -->\n", section), fmt.Sprintf("<!-- end %s figures -->\n", section)
}

// Replace rewrites one benchmark's figures in a page, and keeps the rest.
func Replace(path, section, figures string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := Markers(section)
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the markers around its %s figures", path, section)
	}
	return os.WriteFile(path, []byte(before+begin+figures+end+after), 0o644)
}
