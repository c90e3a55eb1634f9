package results

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strconv"
)

// A Chart is a picture of a case's figures. It is drawn here, because a plotting library
// would bring fonts and image codecs into the module for only two kinds of drawing.
type Chart struct {
	Name string // of its file, without the extension
	Drawing
}

// A Drawing is [Bars] or [Panels].
type Drawing interface{ SVG() []byte }

const (
	chartWidth = 760.0
	ink, faint = "#1f2328", "#d8dee4"
)

// colours can be told apart by colour-blind readers. The first is stockshard's.
var colours = []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7"}

// Bars compares values. The first bar is highlighted.
type Bars struct {
	Title string
	Bars  []Bar
}

// A Bar is one value.
type Bar struct {
	Label string
	Value float64
}

// SVG implements [Drawing].
func (b Bars) SVG() []byte {
	const top, pitch, left, longest = 48.0, 32.0, 400.0, 290.0
	c := newCanvas(top + pitch*float64(len(b.Bars)) + 8)
	c.title(16, b.Title)
	most := 1.0
	for _, bar := range b.Bars {
		most = max(most, drawable(bar.Value))
	}
	for i, bar := range b.Bars {
		y, length, colour := top+pitch*float64(i), longest*drawable(bar.Value)/most, "#8c959f"
		if i == 0 {
			colour = colours[0]
		}
		c.text(left-10, y+16, "end", bar.Label)
		c.element(`<rect x="%.1f" y="%.1f" width="%.1f" height="22" fill="%s"/>`, left, y, length, colour)
		c.text(left+length+6, y+16, "start", thousands(drawable(bar.Value)))
	}
	return c.close()
}

// Panels are line charts side by side. All have the same lines, so they share a legend.
type Panels []Panel

// A Panel plots lines over evenly spaced labels, from zero up.
type Panel struct {
	Title, XLabel string
	X             []string
	Lines         []Line
}

// A Line has a value for each label of its panel.
type Line struct {
	Label  string
	Values []float64
}

// SVG implements [Drawing].
func (ps Panels) SVG() []byte {
	const legend, pitch = 306.0, 20.0
	c := newCanvas(legend + pitch*float64(len(ps[0].Lines)))
	width := chartWidth / float64(len(ps))
	for i, p := range ps {
		p.draw(c, width*float64(i)+64, width*float64(i+1)-28)
	}
	for i, line := range ps[0].Lines {
		y := legend + pitch*float64(i)
		c.line(64, y-4, 88, y-4, colours[i], 3)
		c.text(96, y, "start", line.Label)
	}
	return c.close()
}

func (p Panel) draw(c *canvas, left, right float64) {
	const top, bottom = 48.0, 244.0
	most := 1.0
	for _, line := range p.Lines {
		most = max(most, drawable(slices.Max(line.Values)))
	}
	step := gridStep(most)
	most = step * math.Ceil(most/step)
	x := func(i int) float64 { return left + (right-left)*float64(i)/float64(len(p.X)-1) }
	y := func(v float64) float64 { return bottom - (bottom-top)*drawable(v)/most }

	c.title(left, p.Title)
	for v := 0.0; v <= most; v += step {
		c.line(left, y(v), right, y(v), faint, 1)
		c.text(left-8, y(v)+4, "end", thousands(v))
	}
	for i, label := range p.X {
		c.text(x(i), bottom+18, "middle", label)
	}
	c.text((left+right)/2, bottom+36, "middle", p.XLabel)
	for n, line := range p.Lines {
		for i, v := range line.Values {
			if i > 0 {
				c.line(x(i-1), y(line.Values[i-1]), x(i), y(v), colours[n], 2)
			}
			c.element(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, x(i), y(v), colours[n])
		}
	}
}

// gridStep returns the smallest round step with which six grid lines reach most.
func gridStep(most float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if 6*step >= most {
				return step
			}
		}
	}
}

// drawable returns zero for a value that could not be measured.
func drawable(v float64) float64 {
	if !Value(v).known() {
		return 0
	}
	return v
}

func thousands(v float64) string {
	text := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

type canvas struct{ svg bytes.Buffer }

// newCanvas paints a background, so that the chart also reads on a dark page.
func newCanvas(height float64) *canvas {
	c := new(canvas)
	c.element(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" viewBox="0 0 %.0f %.0f" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`, chartWidth, chartWidth, height, ink)
	c.element(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	return c
}

func (c *canvas) element(format string, args ...any) { fmt.Fprintf(&c.svg, format+"\n", args...) }

func (c *canvas) title(x float64, text string) {
	c.element(`<text x="%.1f" y="28" font-size="15" font-weight="bold">%s</text>`, x, html.EscapeString(text))
}

func (c *canvas) text(x, y float64, anchor, text string) {
	c.element(`<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(text))
}

func (c *canvas) line(x1, y1, x2, y2 float64, colour string, width int) {
	c.element(`<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-width="%d"/>`, x1, y1, x2, y2, colour, width)
}

func (c *canvas) close() []byte {
	c.element("</svg>")
	return c.svg.Bytes()
}
