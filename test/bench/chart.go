package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's measures, in pixels.
const (
	panelWidth = 470
	labelWidth = 125
	barLength  = 270
	barHeight  = 11
	rowHeight  = 44
	headHeight = 72
)

// The colours differ in lightness too, for readers who cannot tell hues apart.
const (
	joinerColour       = "#0b62a4"
	karpenterColour    = "#c9ced6"
	consolidatedColour = "#868e9a"
)

// bar has a length from 0 to 1.
type bar struct {
	colour, text string
	length       float64
}

// chart draws cost and planning time side by side, each for the size at which it is judged.
func (r report) chart() string {
	var body strings.Builder
	costs, times := r.upTo(costPods), r.upTo(speedPods)
	panel(&body, 0, "Fleet cost, Karpenter's = 100%", costs, costBars)
	panel(&body, panelWidth, "Planning time, log scale", times, timeBars)
	for i, key := range []bar{{joinerColour, "Joiner", 0}, {consolidatedColour, "Karpenter, consolidated", 0}, {karpenterColour, "Karpenter", 0}} {
		x := []int{12, 90, 262}[i]
		fmt.Fprintf(&body, `<rect x="%d" y="12" width="11" height="11" fill="%s"/><text x="%d" y="22">%s</text>`+"\n", x, key.colour, x+16, key.text)
	}
	height := headHeight + rowHeight*max(len(costs), len(times))
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Fleet cost and planning time of Joiner and Karpenter</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, 2*panelWidth, height, &body)
}

// upTo returns the cases of the largest size that does not exceed this one.
func (r report) upTo(pods int) []comparison {
	var cases []comparison
	for _, c := range r.comparisons {
		switch {
		case c.spec.Pods > pods:
		case len(cases) == 0 || c.spec.Pods > cases[0].spec.Pods:
			cases = []comparison{c}
		case c.spec.Pods == cases[0].spec.Pods:
			cases = append(cases, c)
		}
	}
	return cases
}

func panel(out *strings.Builder, left int, title string, cases []comparison, bars func(comparison) []bar) {
	if len(cases) == 0 {
		return
	}
	fmt.Fprintf(out, `<text x="%d" y="54" font-size="14" font-weight="bold">%s (%d pods)</text>`+"\n", left+12, title, cases[0].spec.Pods)
	for i, c := range cases {
		top, label := headHeight+i*rowHeight, c.spec.Kind
		if c.spec.Restricted {
			label += ", restricted"
		}
		fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left+labelWidth-8, top+barHeight+4, label)
		for j, b := range bars(c) {
			y, width := top+j*(barHeight+1), int(barLength*min(1, max(0.005, b.length)))
			fmt.Fprintf(out, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/><text x="%d" y="%d" font-size="10">%s</text>`+"\n",
				left+labelWidth, y, width, barHeight, b.colour, left+labelWidth+width+4, y+barHeight-2, b.text)
		}
	}
}

func costBars(c comparison) []bar {
	var bars []bar
	for _, b := range []bar{{joinerColour, "", c.joiner.cost}, {consolidatedColour, "", c.consolidated}, {karpenterColour, "", c.karpenter.cost}} {
		if c.finished && b.length > 0 {
			share := b.length / c.karpenter.cost
			bars = append(bars, bar{b.colour, fmt.Sprintf("%.0f%%", 100*share), share})
		}
	}
	return bars
}

// timeBars run from one millisecond to a thousand seconds.
func timeBars(c comparison) []bar {
	length := func(seconds float64) float64 { return (math.Log10(seconds) + 3) / 6 }
	return []bar{
		{joinerColour, duration(c.joiner.seconds), length(c.joiner.seconds)},
		{karpenterColour, html.EscapeString(c.over()) + duration(c.karpenter.seconds), length(c.karpenter.seconds)},
	}
}
