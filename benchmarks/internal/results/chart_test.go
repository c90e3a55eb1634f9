package results

import (
	"encoding/xml"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type picture struct {
	Texts []string `xml:"text"`
	Rects []struct {
		Width string `xml:"width,attr"`
	} `xml:"rect"`
	Dots []struct {
		Y float64 `xml:"cy,attr"`
	} `xml:"circle"`
}

func parse(t *testing.T, d Drawing) (p picture) {
	t.Helper()
	require.NoError(t, xml.Unmarshal(d.SVG(), &p))
	return p
}

func TestBarsAreInProportion(t *testing.T) {
	p := parse(t, Bars{Title: "a < b", Bars: []Bar{{"ours", 12000}, {"theirs", 3000}, {"unmeasured", math.NaN()}}})
	assert.Equal(t, []string{"a < b", "ours", "12,000", "theirs", "3,000", "unmeasured", "0"}, p.Texts)
	require.Len(t, p.Rects, 4)
	assert.Equal(t, []string{"290.0", "72.5", "0.0"}, []string{p.Rects[1].Width, p.Rects[2].Width, p.Rects[3].Width})
}

func TestLinesRiseFromZero(t *testing.T) {
	p := parse(t, Panels{{X: []string{"a", "b", "c"}, Lines: []Line{{"ours", []float64{0, 1100, 4400}}}}})
	assert.Subset(t, p.Texts, []string{"0", "1,000", "5,000", "ours"})
	require.Len(t, p.Dots, 3)
	assert.InDelta(t, 4, (p.Dots[0].Y-p.Dots[2].Y)/(p.Dots[0].Y-p.Dots[1].Y), 0.01)
}
