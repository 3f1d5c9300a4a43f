package host

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"joiner.dev/joiner/internal/host"
)

// progress shows each host's step: on a terminal as one line that changes, and elsewhere as a line for each step.
type progress struct {
	mu    sync.Mutex
	out   io.Writer
	names []string
	width int
	live  bool
}

func newProgress(out io.Writer, specs []host.Spec) *progress {
	p := &progress{out: out}
	for _, spec := range specs {
		p.names = append(p.names, spec.Target.String())
		p.width = max(p.width, len(spec.Target.String()))
	}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		const longestStep = 24
		columns, rows, err := term.GetSize(int(file.Fd()))
		p.live = err == nil && len(specs) < rows && p.width+longestStep < columns
	}
	for _, name := range p.names {
		if p.live {
			fmt.Fprintf(out, "%-*s  waiting\n", p.width, name)
		}
	}
	return p
}

func (p *progress) set(index int, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if up := len(p.names) - index; p.live {
		// Go up to the host's line, replace it, and come back.
		fmt.Fprintf(p.out, "\x1b[%dF\x1b[2K%-*s  %s\x1b[%dE", up, p.width, p.names[index], step, up)
	} else {
		fmt.Fprintf(p.out, "%-*s  %s\n", p.width, p.names[index], step)
	}
}

// end clears the live lines, which the results replace.
func (p *progress) end() {
	if p.live {
		fmt.Fprintf(p.out, "\x1b[%dF\x1b[J", len(p.names))
	}
}
