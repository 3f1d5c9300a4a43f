package bundle

import (
	"context"
	"debug/buildinfo"
	"os/exec"
	"regexp"
	"runtime"
	"time"
)

var (
	stampedVersion = regexp.MustCompile(`gitVersion=(v\d+\.\d+\.\d+)`)
	printedVersion = regexp.MustCompile(`Kubernetes (v\d+\.\d+\.\d+)`)
)

// kubeletVersion reads the version from the build's flags. A build that hides them is asked, if it can run here.
func kubeletVersion(file, arch string) string {
	if info, err := buildinfo.ReadFile(file); err == nil {
		if match := stampedVersion.FindStringSubmatch(info.String()); match != nil {
			return match[1]
		}
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != arch {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// A failure leaves the output empty, and the version unknown.
	out, _ := exec.CommandContext(ctx, file, "--version").Output()
	if match := printedVersion.FindSubmatch(out); match != nil {
		return string(match[1])
	}
	return ""
}
